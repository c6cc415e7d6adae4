// Reads a reply of the common shape: <think>REASONING</think>CONTENT<tool_call>{"name", "arguments"}</tool_call>.
// A tag that has an id is known by that id alone. One that the vocabulary lacks is found in the text.
import { splitArguments } from "../arguments.ts";
import { anyOf, wellFormed } from "../text.ts";
import type { Reply, ReplyEvent, ReplyParser, StreamDecoder, ToolCall } from "../tokenizer.ts";

export type Tag = "<think>" | "</think>" | "<tool_call>" | "</tool_call>";

interface Shape {
  tags: readonly Tag[];
  markers: ReadonlyMap<string, number>;
  stopTokens: readonly number[];
  /** Some templates end the prompt with <think>. */
  startsInReasoning: boolean;
}

export class TaggedReplyParser implements ReplyParser {
  readonly reply: Reply = { reasoning: "", content: "", toolCalls: [], finished: false };
  readonly #decoder: StreamDecoder;
  readonly #stopTokens: readonly number[];
  readonly #tagsById = new Map<number | undefined, Tag>();
  readonly #spelledTags: Tag[];
  readonly #spelledTag: RegExp;
  #channel: "reasoning" | "content" | "call";
  #events: ReplyEvent[] = [];
  /** Text that may turn out to begin a tag. */
  #undecided = "";
  /** Line breaks beside a tag are layout, so they wait here until text follows. */
  #breaks = "";
  #afterTag: boolean;
  #mayThink = true;
  #call = "";

  constructor(decoder: StreamDecoder, { tags, markers, stopTokens, startsInReasoning }: Shape) {
    this.#decoder = decoder;
    this.#stopTokens = stopTokens;
    for (const tag of tags) if (markers.has(tag)) this.#tagsById.set(markers.get(tag), tag);
    this.#spelledTags = tags.filter((tag) => !markers.has(tag));
    this.#spelledTag = new RegExp(`(${anyOf(this.#spelledTags)})`);
    this.#channel = startsInReasoning ? "reasoning" : "content";
    this.#afterTag = startsInReasoning;
  }

  push(id: number): ReplyEvent[] {
    if (this.reply.finished) return [];
    if (this.#stopTokens.includes(id)) {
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
    this.#emit(this.#breaks);
    this.#breaks = "";
    return this.#events.splice(0);
  }

  #scan(text: string): void {
    // Splitting on a capturing group leaves the tags at the odd positions.
    const parts = (this.#undecided + text).split(this.#spelledTag);
    const last = parts.pop() as string;
    for (const [at, part] of parts.entries()) {
      if (at % 2 === 1) this.#tag(part as Tag);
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

  #tag(tag: Tag): void {
    const channel = this.#channel;
    if (tag === "<think>" && channel === "content" && this.#mayThink) this.#enter("reasoning");
    else if (tag === "</think>" && channel === "reasoning") this.#enter("content");
    else if (tag === "<tool_call>" && channel === "content") this.#enter("call");
    else if (tag === "</tool_call>" && channel === "call") this.#endCall();
    else this.#text(tag);
  }

  #enter(channel: "reasoning" | "content" | "call"): void {
    this.#channel = channel;
    this.#breaks = "";
    this.#call = "";
    this.#afterTag = true;
    this.#mayThink = false;
  }

  #endCall(): void {
    const source = this.#call;
    const call = readCall(source);
    this.#enter("content");
    if (call) {
      this.reply.toolCalls.push(call);
      this.#events.push({ type: "toolCall", ...call });
    } else this.#text(`<tool_call>${source}</tool_call>`);
  }

  #text(text: string): void {
    if (this.#channel === "call") {
      this.#call += text;
      return;
    }
    const body = this.#afterTag ? text.replace(/^\n+/, "") : text;
    // The look-behind keeps this linear in a long run of line breaks.
    const end = body.search(/(?<!\n)\n*$/);
    if (end > 0) {
      this.#emit(this.#breaks + body.slice(0, end));
      this.#breaks = "";
      this.#afterTag = false;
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

/** The arguments keep their source text, so that a call renders next turn as the model wrote it. */
function readCall(source: string): ToolCall | undefined {
  const members = splitArguments(source);
  const name = members?.find(({ key, type }) => key === "name" && type === "string");
  const given = members?.find(({ key }) => key === "arguments")?.text ?? "{}";
  // An escape in a JSON string can spell half a character.
  return name && { name: wellFormed(name.text), arguments: wellFormed(given) };
}
