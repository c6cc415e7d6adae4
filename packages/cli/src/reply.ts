// Shows a generation as it arrives.
import type { Step } from "@k3-engine/moe-runtime";
import type { ReplyEvent, ReplyParser, ToolCall } from "@k3-engine/tokenizer";

export interface ReplyText {
  readonly text: string;
  readonly reasoning?: string;
  readonly toolCalls?: readonly ToolCall[];
}

/** The answer goes to standard output and reasoning to standard error. With a parser the tokens are a chat reply. */
export class ReplyPrinter implements Disposable {
  #text = "";
  /** The stream that was left in the middle of a line. */
  #openLine?: NodeJS.WriteStream;

  constructor(
    private readonly parser: ReplyParser | undefined,
    private readonly quiet: boolean,
  ) {}

  push({ token, text }: Step): void {
    this.#show(this.parser ? this.parser.push(token) : [{ type: "content", text }]);
  }

  finish(): ReplyText {
    if (!this.parser) return { text: this.#text };
    this.#show(this.parser.flush());
    const { content, reasoning, toolCalls } = this.parser.reply;
    return { text: content, reasoning, toolCalls };
  }

  #show(events: readonly ReplyEvent[]): void {
    for (const event of events) {
      if (event.type === "toolCall") this.#write(process.stderr, `Tool call: ${event.name} ${event.arguments}\n`);
      else this.#write(event.type === "content" ? process.stdout : process.stderr, event.text);
      if (event.type === "content") this.#text += event.text;
    }
  }

  #write(stream: NodeJS.WriteStream, text: string): void {
    if (this.quiet || text === "") return;
    if (stream !== this.#openLine) this.#endLine();
    // A terminal would obey control characters in the model's text.
    stream.write(stream.isTTY ? text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD") : text);
    this.#openLine = text.endsWith("\n") ? undefined : stream;
  }

  /** A pipe or a file gets exactly the model's text. */
  #endLine(): void {
    if (this.#openLine?.isTTY || this.#openLine === process.stderr) this.#openLine.write("\n");
    this.#openLine = undefined;
  }

  [Symbol.dispose](): void {
    this.#endLine();
  }
}
