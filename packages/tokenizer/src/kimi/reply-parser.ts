// Inverts the renderer, one id at a time. Structure comes from marker ids and never from text, since the model can
// spell a marker with ordinary tokens. Headers are read as text, since it can also tokenize them in any way.

import { type Argument, joinArguments } from "../arguments.ts";
import type { Reply, ReplyEvent, ReplyParser, StreamDecoder } from "../tokenizer.ts";
import type { Markers } from "./files.ts";

export class KimiReplyParser implements ReplyParser {
  readonly reply: Reply = { reasoning: "", content: "", toolCalls: [], finished: false };
  readonly #decoder: StreamDecoder;
  readonly #markers: Markers;
  /** Where text goes. `beforeResponse` is the gap after the reasoning. */
  #channel: "reasoning" | "beforeResponse" | "content" | undefined;
  /** The tag that is being read, up to its `<|sep|>`. */
  #header: { opens: boolean; text: string } | undefined;
  #call: { name: string; arguments: Argument[]; json?: { text: string } } | undefined;
  /** The call's open `argument` or `json` element. */
  #value: { text: string } | undefined;

  constructor(decoder: StreamDecoder, markers: Markers, thinking: boolean) {
    this.#decoder = decoder;
    this.#markers = markers;
    // The prompt has already opened the first element.
    this.#channel = thinking ? "reasoning" : "content";
  }

  push(id: number): ReplyEvent[] {
    if (this.reply.finished) return [];
    const { open, close, sep, end } = this.#markers;
    if (id !== open && id !== close && id !== sep && id !== end) return this.#text(this.#decoder.push(id));

    const events = this.flush();
    const header = this.#header;
    this.#header = id === open || id === close ? { opens: id === open, text: "" } : undefined;
    if (id === end) this.reply.finished = true;
    if (id === sep && header) {
      const tag = /\S+/.exec(header.text)?.[0] ?? "";
      if (header.opens) this.#open(tag, attributes(header.text));
      else events.push(...this.#close(tag));
    }
    return events;
  }

  flush(): ReplyEvent[] {
    return this.#text(this.#decoder.flush());
  }

  #text(text: string): ReplyEvent[] {
    // An answer whose opening tag is missing is still an answer.
    if (!this.#header && this.#channel === "beforeResponse" && text.trim()) this.#channel = "content";
    const target = this.#header ?? this.#value;
    if (target) target.text += text;
    else if (text && (this.#channel === "reasoning" || this.#channel === "content")) {
      this.reply[this.#channel] += text;
      return [{ type: this.#channel, text }];
    }
    return [];
  }

  #open(tag: string, attributes: Map<string, string>): void {
    this.#value = undefined;
    if (tag === "think") this.#channel = "reasoning";
    else if (tag === "response") this.#channel = "content";
    else if (tag === "tools") this.#channel = undefined;
    else if (tag === "call") {
      const name = attributes.get("tool");
      this.#channel = undefined;
      this.#call = name === undefined ? undefined : { name, arguments: [] };
    } else if (tag === "argument" && this.#call) {
      const argument = { key: attributes.get("key") ?? "", type: attributes.get("type") ?? "string", text: "" };
      this.#call.arguments.push(argument);
      this.#value = argument;
    } else if (tag === "json" && this.#call) {
      this.#call.json = { text: "" };
      this.#value = this.#call.json;
    }
  }

  #close(tag: string): ReplyEvent[] {
    this.#value = undefined;
    if (tag === "think") this.#channel = "beforeResponse";
    else if (tag === "response" || tag === "message") this.#channel = undefined;
    else if (tag === "call" && this.#call) {
      const call = { name: this.#call.name, arguments: this.#call.json?.text ?? joinArguments(this.#call.arguments) };
      this.#call = undefined;
      this.reply.toolCalls.push(call);
      return [{ type: "toolCall", ...call }];
    }
    return [];
  }
}

function attributes(header: string): Map<string, string> {
  const found = new Map<string, string>();
  for (const [, key = "", value = ""] of header.matchAll(/\s(\w+)="([^"]*)"/g)) {
    found.set(key, value.replaceAll("&quot;", '"').replaceAll("&amp;", "&"));
  }
  return found;
}
