// Shows a reply as it arrives, and how it ended.
import type { ChatEvent, GenerationState } from "@k3-engine/moe-runtime";
import { duration, note } from "./status.ts";

/** The answer goes to standard output and reasoning to standard error. */
export class ReplyPrinter implements Disposable {
  #isReasoning = false;
  /** The stream that was left in the middle of a line. */
  #openLine?: NodeJS.WriteStream;

  show(event: ChatEvent): void {
    this.#setReasoning(event.type === "reasoning");
    if (event.type === "toolCall") this.#write(process.stderr, `Tool call: ${event.name} ${event.arguments}\n`);
    else if (event.type !== "end") this.#write(event.type === "content" ? process.stdout : process.stderr, event.text);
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

export function describePace({ tokens, stats }: GenerationState): string {
  const speed = tokens.length > 1 ? `, then ${Number(stats.decodeTokensPerSecond.toPrecision(3))} a second` : "";
  return `Tokens: ${tokens.length}. First after ${duration(stats.firstTokenSeconds)}${speed}.`;
}

/** Says if a chat's reply was cut short. Returns whether that is a failure, as it is unless the user set the limit. */
export function reportCut(
  { cutBy, tokens, stats }: GenerationState,
  flags: { maxTokens?: number; context?: number },
): boolean {
  if (cutBy === undefined) return false;
  const causes = {
    maxTokens: `at ${tokens.length} tokens. Raise --max-tokens or lower --effort.`,
    default: `at the default limit of ${tokens.length} tokens. Raise --max-tokens or lower --effort.`,
    context: `by the context of ${stats.promptTokens + tokens.length} tokens. Shorten the chat or lower --effort.`,
  };
  note(`The reply was cut short ${causes[cutBy]}`);
  return flags.maxTokens === undefined || (cutBy === "context" && flags.context === undefined);
}
