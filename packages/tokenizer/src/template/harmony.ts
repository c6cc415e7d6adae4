// gpt-oss's "harmony" format. A reply is a run of messages, each with a header that names its channel and recipient.
import type { ReplyLayout } from "../grammar/layout.ts";
import type { Reply, ReplyEvent, ReplyParser, StreamDecoder } from "../tokenizer.ts";
import type { ToolFormat } from "../tools/formats.ts";
import type { Message } from "./past-calls.ts";

const MARKERS = ["<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"];
const NEXT_MESSAGE = "<|end|><|start|>assistant";

export const HARMONY_STOPS: readonly string[] = ["<|return|>", "<|call|>"];

export const HARMONY_CALL: ToolFormat = {
  start: ["<|channel|>commentary to=functions."],
  body: "{name} <|constrain|>json<|message|>{arguments}",
};

export const HARMONY_LAYOUT: ReplyLayout = {
  openings: ["", `<|channel|>analysis<|message|>{thought}${NEXT_MESSAGE}`],
  answer: "<|channel|>final<|message|>{text}",
  calling: ["{calls}", `<|channel|>commentary<|message|>{text}${NEXT_MESSAGE}{calls}`],
  format: HARMONY_CALL,
  tags: { thought: MARKERS, text: MARKERS, argument: [] },
};

/**
 * The template takes one system message, and one call a message, to which it gives every result that follows. Beside
 * a call it takes one text, as reasoning.
 */
export function harmonyMessages(messages: readonly Message[]): Message[] {
  const turns: Message[] = [];
  let calls: Message[] = [];
  for (const { reasoning_content: thinking, ...message } of messages) {
    const { role, content, tool_calls } = message;
    // A result follows its own call, and calls that have none come before the next turn.
    turns.push(...calls.splice(0, role === "tool" ? 1 : calls.length));
    if (tool_calls) {
      const text = [thinking, content].filter(Boolean).join("\n\n");
      calls = tool_calls.map((call, at) => ({ ...message, content: "", thinking: at ? "" : text, tool_calls: [call] }));
    } else if (role === "system" && turns.length === 1 && turns[0].role === role && !message.name) {
      turns[0] = { ...turns[0], content: `${turns[0].content}\n\n${content}` };
    } else turns.push({ ...message, thinking });
  }
  return [...turns, ...calls];
}

/** The template fails on a tool without a description. */
export function harmonyTool(tool: object): object {
  const { function: declared } = tool as { function?: { description?: unknown } };
  return declared ? { ...tool, function: { ...declared, description: declared.description ?? "" } } : tool;
}

export class HarmonyReplyParser implements ReplyParser {
  readonly reply: Reply = { reasoning: "", content: "", toolCalls: [], finished: false };
  readonly #names: Map<number | undefined, string>;
  /** The prompt ends inside a header. */
  #part: "header" | "reasoning" | "content" | { call: string } = "header";
  /** The header or the call so far. */
  #held = "";
  /** Goes between two messages of one channel. */
  #separator = "";

  constructor(
    private readonly decoder: StreamDecoder,
    markers: ReadonlyMap<string, number>,
    private readonly stopTokens: readonly number[],
  ) {
    this.#names = new Map(MARKERS.map((name) => [markers.get(name), name]));
  }

  push(id: number): ReplyEvent[] {
    if (this.reply.finished) return [];
    const name = this.#names.get(id);
    this.reply.finished = this.stopTokens.includes(id);
    if (!name && !this.reply.finished) return this.#text(this.decoder.push(id));
    const events = this.#text(this.decoder.flush());
    if (this.#part === "header" && name === "<|message|>") this.#open();
    else if (this.#part === "header" && name) this.#held += ` ${name} `;
    else events.push(...this.#close(name ? ` ${name} ` : ""));
    return events;
  }

  flush(): ReplyEvent[] {
    const events = this.#text(this.decoder.flush());
    return this.#part === "header" ? [...events, ...this.#close("")] : events;
  }

  #open(): void {
    const call = / to=(?:functions\.)?(\S+)/.exec(this.#held)?.[1];
    const channel = /<\|channel\|> +analysis/.test(this.#held) ? "reasoning" : "content";
    this.#part = call === undefined ? channel : { call };
    this.#separator = this.reply[channel] && "\n\n";
    this.#held = "";
  }

  #close(nextHeader: string): ReplyEvent[] {
    const [part, text] = [this.#part, this.#held];
    this.#part = "content";
    // An answer whose header is missing is still an answer.
    const events = part === "header" && !/<\|\w+\|>|^ to=/.test(text) ? this.#text(text) : [];
    [this.#part, this.#held] = ["header", nextHeader];
    if (typeof part === "string") return events;
    const call = { name: part.call, arguments: text.trim() || "{}" };
    this.reply.toolCalls.push(call);
    return [{ type: "toolCall", ...call }];
  }

  #text(piece: string): ReplyEvent[] {
    const type = this.#part;
    if (type !== "reasoning" && type !== "content") this.#held += piece;
    else if (piece) {
      const text = this.#separator + piece;
      this.#separator = "";
      this.reply[type] += text;
      return [{ type, text }];
    }
    return [];
  }
}
