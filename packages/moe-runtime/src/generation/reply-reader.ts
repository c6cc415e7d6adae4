// The one place where generated tokens become text.
import {
  type ChatRequest,
  declaredTools,
  type ReplyEvent,
  type ReplyParser,
  type Tokenizer,
} from "@k3-engine/tokenizer";
import type { ReplyParts, TextEvent, ToolCallEvent } from "./events.ts";
import type { ChatOptions } from "./options.ts";

type Parser = Pick<ReplyParser, "push" | "flush">;
type Events = (TextEvent | ToolCallEvent)[];

export class ReplyReader {
  readonly reply: ReplyParts = { reasoning: "", content: "", toolCalls: [] };
  readonly #parser: Parser;
  readonly #stops: StopStrings;
  readonly #maxToolCalls: number;
  /** Tokens that have given no text yet: the start of a character, or a part of the chat format. */
  #silent: { position: number; bytes: number }[] = [];
  /** The positions of the content that is held back, as it may begin a stop string. */
  #held: number[] = [];

  /** Without a chat, all text is content. Without a tokenizer there is none. */
  constructor(
    private readonly tokenizer: Tokenizer | undefined,
    private readonly chat: ChatRequest | undefined,
    { stop = [], parallelToolCalls }: ChatOptions,
  ) {
    this.#parser = tokenizer && chat ? tokenizer.replyParser(chat) : plainParser(tokenizer);
    this.#stops = new StopStrings([stop].flat());
    this.#maxToolCalls = parallelToolCalls === false ? 1 : Infinity;
  }

  get stopString(): string | undefined {
    return this.#stops.found;
  }

  /** Whether the text itself has ended the reply. */
  get isComplete(): boolean {
    return this.stopString !== undefined || this.reply.toolCalls.length >= this.#maxToolCalls;
  }

  push(token: number, position: number): Events {
    // Models often pad their vocabulary with ids that the tokenizer lacks.
    if (!this.tokenizer || token >= this.tokenizer.vocabularySize) return [];
    this.#silent.push({ position, bytes: this.tokenizer.bytes(token).length });
    return this.#read(this.#parser.push(token));
  }

  /** A stop token completes a call that has no closing tag. */
  flush(hasStopped = false): Events {
    const stop = hasStopped && this.chat ? this.tokenizer?.stopTokens[0] : undefined;
    const last = stop === undefined ? [] : this.#parser.push(stop);
    return [...this.#read([...last, ...this.#parser.flush()]), ...this.#content(this.#stops.flush())];
  }

  #read(parsed: readonly ReplyEvent[]): Events {
    return parsed.flatMap((read): Events => {
      if (this.isComplete) return [];
      // A chat without tools has no grammar to keep a model from writing a call.
      const isText = read.type === "toolCall" && declaredTools(this.chat as ChatRequest).length === 0;
      const event: ReplyEvent = isText ? { type: "content", text: `${read.name}(${read.arguments})` } : read;
      if (event.type === "content") {
        this.#held = this.#held.concat(this.#takePositions(event.text));
        return this.#content(this.#stops.push(event.text));
      }
      const before = this.#content(this.#stops.flush());
      if (event.type === "toolCall") {
        this.reply.toolCalls.push({ name: event.name, arguments: event.arguments });
        return [...before, event];
      }
      this.reply.reasoning += event.text;
      return [...before, { ...event, positions: this.#takePositions(event.text) }];
    });
  }

  #content(text: string): Events {
    this.reply.content += text;
    return text ? [{ type: "content", text, positions: this.#held.splice(0) }] : [];
  }

  /** Those of the last silent tokens that hold as many bytes as the text. The ones before were the chat format's. */
  #takePositions(text: string): number[] {
    let first = this.#silent.length;
    // A replacement character stands for one byte or more.
    for (let missing = Buffer.byteLength(text.replaceAll("\uFFFD", "?")); missing > 0 && first > 0; ) {
      missing -= this.#silent[--first].bytes;
    }
    const positions = this.#silent.slice(first).map(({ position }) => position);
    this.#silent = [];
    return positions;
  }
}

function plainParser(tokenizer: Tokenizer | undefined): Parser {
  const decoder = tokenizer?.decoder({ continuation: true });
  const content = (text?: string): ReplyEvent[] => (text ? [{ type: "content", text }] : []);
  return { push: (id) => content(decoder?.push(id)), flush: () => content(decoder?.flush()) };
}

/** Cuts a stream of text before the first stop string, wherever the pieces' boundaries fall. */
class StopStrings {
  /** The stop string that was met. */
  found: string | undefined;
  /** The end of the text so far, which may begin a stop string. */
  #held = "";

  constructor(private readonly stops: readonly string[]) {}

  /** Returns the text that is now certain to come before any stop string. */
  push(piece: string): string {
    const text = this.#held + piece;
    [this.found] = this.stops.filter((stop) => text.includes(stop)).sort((a, b) => text.indexOf(a) - text.indexOf(b));
    const end = this.found === undefined ? this.#firstUncertain(text) : text.indexOf(this.found);
    this.#held = this.found === undefined ? text.slice(end) : "";
    return text.slice(0, end);
  }

  flush(): string {
    const held = this.#held;
    this.#held = "";
    return held;
  }

  #firstUncertain(text: string): number {
    let at = 0;
    while (at < text.length && !this.stops.some((stop) => stop.startsWith(text.slice(at)))) at++;
    return at;
  }
}
