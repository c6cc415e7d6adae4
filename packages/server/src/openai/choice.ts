// Reads one choice's draws as reasoning, content and tool calls.
import type { ReplyEvent, ReplyParser, Tokenizer, ToolCall } from "@k3-engine/tokenizer";
import type { Draw, Odds } from "./draw.ts";
import { StopStrings } from "./stop-strings.ts";
import type { Task } from "./task.ts";

export type FinishReason = "stop" | "length" | "tool_calls";

export interface Scored extends Odds {
  readonly token: number;
  /** The characters of the token's channel that came before it. */
  readonly offset: number;
}

export interface Text {
  text: string;
  /** The tokens that spelt the text, if the task asks for log-probabilities. */
  readonly scored: Scored[];
}

/** What one draw adds to a choice. */
export type Piece =
  | ({ readonly type: "reasoning" | "content" } & Text)
  | ({ readonly type: "toolCall"; readonly index: number } & ToolCall);

export class Choice {
  readonly tokens: number[] = [];
  readonly reasoning: Text = { text: "", scored: [] };
  readonly content: Text = { text: "", scored: [] };
  readonly toolCalls: ToolCall[] = [];
  finishReason: FinishReason | undefined;
  cachedTokens = 0;
  readonly #parser: Omit<ReplyParser, "reply">;
  readonly #stops: StopStrings;
  readonly #characters = { reasoning: 0, content: 0 };
  /** Draws that have given no text yet: the start of a character, or a part of the chat format. */
  #silent: Draw[] = [];

  constructor(
    readonly index: number,
    private readonly task: Task,
    private readonly tokenizer: Tokenizer,
  ) {
    this.#parser = task.chat ? tokenizer.replyParser(task.chat) : plainParser(tokenizer);
    this.#stops = new StopStrings(task.stops);
    if (task.maxTokens === 0) this.finishReason = "length";
  }

  push(draw: Draw): Piece[] {
    this.tokens.push(draw.token);
    this.cachedTokens = draw.cachedTokens ?? this.cachedTokens;
    // Models often pad their vocabulary with ids that the tokenizer lacks.
    const spoken = draw.end !== "stop" && draw.token < this.tokenizer.vocabularySize;
    if (spoken && draw.odds) this.#silent.push(draw);
    const events = spoken ? this.#parser.push(draw.token) : [];
    if (draw.end) events.push(...this.#parser.flush());

    const pieces = events.flatMap((event) => (this.#cutShort ? [] : this.#read(event)));
    if (!draw.end && !this.#cutShort) return pieces;
    const held = this.#stops.flush();
    if (held) pieces.push(this.#append("content", held, []));
    const complete = this.#cutShort || draw.end === "stop";
    this.finishReason = !complete ? "length" : this.toolCalls.length > 0 ? "tool_calls" : "stop";
    return pieces;
  }

  get #cutShort(): boolean {
    return this.#stops.stopped || (this.task.oneToolCall === true && this.toolCalls.length > 0);
  }

  #read(event: ReplyEvent): Piece[] {
    if (event.type === "toolCall") {
      this.toolCalls.push({ name: event.name, arguments: event.arguments });
      return [{ ...event, index: this.toolCalls.length - 1 }];
    }
    const offset = this.#characters[event.type];
    this.#characters[event.type] += [...event.text].length;
    const scored = this.#spellersOf(event.text).map(({ token, odds }) => ({ ...(odds as Odds), token, offset }));
    // A stop string is about the answer, and must not end the reasoning before it.
    const text = event.type === "content" ? this.#stops.push(event.text) : event.text;
    return text || scored.length > 0 ? [this.#append(event.type, text, scored)] : [];
  }

  /** The last silent draws that hold as many bytes as the text. Those before them were the chat format's. */
  #spellersOf(text: string): Draw[] {
    let first = this.#silent.length;
    // A replacement character stands for one byte or more.
    for (let missing = Buffer.byteLength(text.replaceAll("\uFFFD", "?")); missing > 0 && first > 0; ) {
      missing -= this.tokenizer.bytes(this.#silent[--first].token).length;
    }
    const spellers = this.#silent.slice(first);
    this.#silent = [];
    return spellers;
  }

  #append(type: "reasoning" | "content", text: string, scored: Scored[]): Piece {
    this[type].text += text;
    this[type].scored.push(...scored);
    return { type, text, scored };
  }
}

function plainParser(tokenizer: Tokenizer): Omit<ReplyParser, "reply"> {
  const decoder = tokenizer.decoder({ continuation: true });
  const content = (text: string): ReplyEvent[] => (text ? [{ type: "content", text }] : []);
  return { push: (id) => content(decoder.push(id)), flush: () => content(decoder.flush()) };
}
