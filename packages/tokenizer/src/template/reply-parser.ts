// Reads a reply of the common shape: <think>REASONING</think>, then content and calls in the model's tool format.
// A tag that has an id is known by that id alone. One that the vocabulary lacks is found in the text.

import type { ReplyLayout } from "../grammar/layout.ts";
import { anyOf } from "../text.ts";
import type { Reply, ReplyEvent, ReplyParser, StreamDecoder } from "../tokenizer.ts";
import { type ToolFormat, valueEndOf } from "../tools/formats.ts";
import { type ArgumentTypes, readCalls } from "../tools/read.ts";

export interface Shape {
  markers: ReadonlyMap<string, number>;
  stopTokens: readonly number[];
  thinks: boolean;
  /** Some templates end the prompt with <think>. */
  startsInReasoning: boolean;
  /** Undefined for a request without tools. */
  format: ToolFormat | undefined;
  typesOf: ArgumentTypes;
}

/** The same shape, for the grammar. `firstIndex` counts the chat's earlier calls. */
export function taggedLayout({ markers, thinks, startsInReasoning, format }: Shape, firstIndex: number): ReplyLayout {
  const closed = "{thought}</think>{breaks}";
  const isWholeReply = format?.start.includes("");
  const end = format?.end && !markers.has(format.end) ? format.end : undefined;
  const present = (...tags: (string | readonly string[] | undefined)[]): string[] =>
    tags.flat().filter((tag) => tag) as string[];
  return {
    openings: startsInReasoning ? [closed] : thinks ? ["", `{breaks}<think>${closed}`] : [""],
    answer: "{text}",
    calling: [isWholeReply ? "{calls}" : "{text}{calls}"],
    ...{ format, firstIndex, gap: isWholeReply ? "" : "{breaks}" },
    tags: {
      thought: ["</think>"],
      text: present(thinks ? "<think>" : "", format?.start, format?.section),
      argument: present(end, format && valueEndOf(format)),
    },
  };
}

export class TaggedReplyParser implements ReplyParser {
  readonly reply: Reply = { reasoning: "", content: "", toolCalls: [], finished: false };
  readonly #decoder: StreamDecoder;
  readonly #shape: Shape;
  readonly #tagsById = new Map<number | undefined, string>();
  readonly #spelledTags: string[];
  readonly #spelledTag: RegExp;
  #channel: "reasoning" | "content" | "call";
  #events: ReplyEvent[] = [];
  /** Text that may turn out to begin a tag. */
  #undecided = "";
  /** Line breaks beside a tag are layout, so they wait here until text follows. */
  #breaks = "";
  #afterTag: boolean;
  #mayThink = true;
  #hasContent = false;
  #call = "";
  /** The tag that opened the call. */
  #callStart = "";

  constructor(decoder: StreamDecoder, shape: Shape) {
    const { markers, thinks, startsInReasoning, format } = shape;
    const tags = [thinks ? ["<think>", "</think>"] : [], format?.start, format?.end, format?.section]
      .flat()
      .flatMap((tag) => tag || []);
    this.#decoder = decoder;
    this.#shape = shape;
    for (const tag of tags) if (markers.has(tag)) this.#tagsById.set(markers.get(tag), tag);
    this.#spelledTags = tags.filter((tag) => !markers.has(tag));
    this.#spelledTag = new RegExp(`(${anyOf(this.#spelledTags)})`);
    this.#channel = startsInReasoning ? "reasoning" : "content";
    this.#afterTag = startsInReasoning;
  }

  push(id: number): ReplyEvent[] {
    if (this.reply.finished) return [];
    if (this.#shape.stopTokens.includes(id)) {
      this.reply.finished = true;
      return this.flush();
    }
    const tag = this.#tagsById.get(id);
    if (tag) {
      this.#settle();
      this.#tag(tag);
    } else this.#scan(this.#decoder.push(id));
    return this.#events.splice(0);
  }

  flush(): ReplyEvent[] {
    this.#settle();
    if (this.#channel === "call" && this.reply.finished) this.#endCall("");
    // A cut-off call is dropped, but without a tag it may have been an answer in JSON.
    else if (this.#channel === "call" && this.#callStart === "") this.#notACall("");
    this.#emit(this.#breaks);
    this.#breaks = "";
    return this.#events.splice(0);
  }

  #scan(text: string): void {
    // Splitting on a capturing group leaves the tags at the odd positions.
    const parts = (this.#undecided + text).split(this.#spelledTag);
    const last = parts.pop() as string;
    for (const [at, part] of parts.entries()) {
      if (at % 2 === 1) this.#tag(part);
      else this.#text(part);
    }
    const tail = last.slice(Math.max(0, last.lastIndexOf("<")));
    this.#undecided = this.#spelledTags.some((tag) => tag.startsWith(tail)) ? tail : "";
    this.#text(last.slice(0, last.length - this.#undecided.length));
  }

  #settle(): void {
    this.#text(this.#undecided + this.#decoder.flush());
    this.#undecided = "";
  }

  #tag(tag: string): void {
    const { format } = this.#shape;
    const channel = this.#channel;
    if (tag === "<think>" && channel === "content" && this.#mayThink) this.#enter("reasoning");
    else if (tag === "</think>" && channel === "reasoning") this.#enter("content");
    else if (channel === "content" && format?.start.includes(tag)) this.#startCall(tag);
    else if (channel === "content" && format?.section?.includes(tag)) this.#enter("content");
    else if (channel === "call" && tag === format?.end) this.#endCall(tag);
    else this.#text(tag);
  }

  #enter(channel: "reasoning" | "content" | "call"): void {
    this.#channel = channel;
    this.#breaks = "";
    this.#call = "";
    this.#afterTag = true;
    this.#mayThink = false;
  }

  #startCall(tag: string): void {
    this.#enter("call");
    this.#callStart = tag;
  }

  #endCall(tag: string): void {
    const calls = readCalls(this.#shape.format as ToolFormat, this.#call, this.#shape.typesOf);
    if (!calls) {
      this.#notACall(tag);
      return;
    }
    this.#enter("content");
    for (const call of calls) {
      this.reply.toolCalls.push(call);
      this.#events.push({ type: "toolCall", ...call });
    }
  }

  #notACall(tag: string): void {
    const source = this.#callStart + this.#call + tag;
    this.#enter("content");
    this.#prose(source);
  }

  #text(text: string): void {
    const mayBeCall = this.#channel === "content" && !this.#hasContent && this.#shape.format?.start.includes("");
    if (mayBeCall && /^[ \t\r\n]*\{/.test(text)) this.#startCall("");
    if (this.#channel === "call") this.#call += text;
    else this.#prose(text);
  }

  #prose(text: string): void {
    const body = this.#afterTag ? text.replace(/^\n+/, "") : text;
    // The look-behind keeps this linear in a long run of line breaks.
    const end = body.search(/(?<!\n)\n*$/);
    if (end > 0) {
      this.#emit(this.#breaks + body.slice(0, end));
      this.#breaks = "";
      this.#afterTag = false;
      this.#hasContent ||= this.#channel === "content" && /[^ \t\r\n]/.test(body);
      this.#mayThink &&= body.trim() === "";
    }
    this.#breaks += body.slice(end);
  }

  #emit(text: string): void {
    if (text === "" || this.#channel === "call") return;
    this.reply[this.#channel] += text;
    this.#events.push({ type: this.#channel, text });
  }
}
