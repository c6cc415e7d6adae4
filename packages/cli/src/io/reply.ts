// Shows a generation as it arrives.
import type { Generation, Step } from "@k3-engine/moe-runtime";
import type { ChatRequest, ReplyEvent, ReplyParser, Tokenizer, ToolCall } from "@k3-engine/tokenizer";
import { duration } from "./status.ts";

export interface ReplyText {
  readonly text: string;
  readonly reasoning?: string;
  readonly toolCalls?: readonly ToolCall[];
}

/** The answer goes to standard output and reasoning to standard error. With `chat` the tokens are a chat reply. */
export class ReplyPrinter implements Disposable {
  readonly #parser?: ReplyParser;
  #text = "";
  #isReasoning = false;
  /** The stream that was left in the middle of a line. */
  #openLine?: NodeJS.WriteStream;

  constructor(
    private readonly generation: Pick<Generation, "finishReason">,
    private readonly chat: { tokenizer: Tokenizer; request: ChatRequest } | undefined,
    private readonly quiet = false,
  ) {
    this.#parser = chat?.tokenizer.replyParser(chat.request);
  }

  push({ token, text }: Step): void {
    if (!this.chat) this.#show([{ type: "content", text }]);
    // The model may have stop tokens that the parser would spell out.
    else if (this.generation.finishReason !== "stop") this.#show(this.#parser?.push(token));
  }

  finish(): ReplyText {
    if (!this.#parser) return { text: this.#text };
    this.#show(this.#parser.flush());
    const { content, reasoning, toolCalls } = this.#parser.reply;
    return { text: content, reasoning, toolCalls };
  }

  #show(events: readonly ReplyEvent[] = []): void {
    for (const event of events) {
      this.#setReasoning(event.type === "reasoning");
      if (event.type === "toolCall") this.#write(process.stderr, `Tool call: ${event.name} ${event.arguments}\n`);
      else this.#write(event.type === "content" ? process.stdout : process.stderr, event.text);
      if (event.type === "content") this.#text += event.text;
    }
  }

  /** Where a terminal may not dim the reasoning, words set it apart from the answer. */
  #setReasoning(isReasoning: boolean): void {
    if (isReasoning === this.#isReasoning) return;
    this.#isReasoning = isReasoning;
    if (!process.stderr.isTTY || process.stderr.hasColors()) return;
    this.#endLine();
    this.#write(process.stderr, isReasoning ? "[reasoning]\n" : "[end of reasoning]\n");
  }

  #write(stream: NodeJS.WriteStream, text: string): void {
    if (this.quiet || text === "") return;
    if (stream !== this.#openLine) this.#endLine();
    // A terminal would obey control characters in the model's text.
    const shown = stream.isTTY ? text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD") : text;
    stream.write(this.#isReasoning && stream.isTTY && stream.hasColors() ? `\x1b[2m${shown}\x1b[22m` : shown);
    this.#openLine = text.endsWith("\n") ? undefined : stream;
  }

  /** A pipe or a file gets exactly the model's text. */
  #endLine(): void {
    if (this.#openLine?.isTTY || this.#openLine === process.stderr) this.#openLine.write("\n");
    this.#openLine = undefined;
  }

  [Symbol.dispose](): void {
    this.#setReasoning(false);
    this.#endLine();
  }
}

export function describePace({ tokens, stats }: Pick<Generation, "tokens" | "stats">): string {
  const speed = tokens.length > 1 ? `, then ${Number(stats.decodeTokensPerSecond.toPrecision(3))} a second` : "";
  return `Tokens: ${tokens.length}. First after ${duration(stats.firstTokenSeconds)}${speed}.`;
}
