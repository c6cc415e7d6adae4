// Turns keys into messages of one line or several. Readline edits each line, and keeps the history in memory.
import { createInterface, type Interface } from "node:readline";
import { PassThrough } from "node:stream";
import { isControl, type Keyboard } from "./keyboard.ts";

const FENCE = '"""';

export class Editor implements Disposable {
  readonly #readline: Interface;
  /** The finished lines of the message. */
  #lines: string[] = [];
  #isFenced = false;
  /** The end of the last paste, whose backslash or quotes are only text. */
  #pasted = "";

  constructor(
    private readonly keyboard: Pick<Keyboard, "next">,
    private readonly screen: NodeJS.WritableStream,
  ) {
    this.#readline = createInterface({ input: new PassThrough(), output: screen, terminal: true, historySize: 1000 });
  }

  /** Undefined when the user leaves. */
  async read(): Promise<string | undefined> {
    const readline = this.#readline;
    this.#begin();
    for (let stroke = await this.keyboard.next(); stroke !== undefined; stroke = await this.keyboard.next()) {
      const isEmpty = readline.line === "" && this.#lines.length === 0 && !this.#isFenced;
      if (isEmpty && (isControl(stroke, "c") || isControl(stroke, "d"))) break;
      if (typeof stroke === "string") this.#paste(stroke);
      else if (isControl(stroke, "c")) {
        readline.write("", { ctrl: true, name: "e" });
        readline.write("", { ctrl: true, name: "u" });
        if (this.#lines.length > 0) this.screen.write("(discarded)\n");
        this.#begin();
      } else if (stroke.name === "return" || stroke.name === "enter") {
        if (!this.#enter()) this.#prompt("... ");
        else if (this.#lines.join("").trim() === "") this.#begin();
        else return this.#lines.join("\n").replace(/^\n+|\n+$/g, "");
        // Readline would close for good on this one.
      } else if (!(isControl(stroke, "d") && readline.line === "")) readline.write(stroke.sequence ?? "", stroke);
    }
    this.screen.write("\n");
    return undefined;
  }

  #begin(): void {
    this.#lines = [];
    this.#isFenced = false;
    this.#pasted = "";
    this.#prompt("> ");
  }

  #prompt(prompt: string): void {
    this.#readline.setPrompt(prompt);
    this.#readline.prompt();
  }

  #takeLine(): string {
    const { line } = this.#readline;
    this.#readline.write("", { name: "return" });
    return line;
  }

  /** Whether the line ends the message. */
  #enter(): boolean {
    let line = this.#takeLine();
    const endsInPaste = this.#pasted !== "" && line.endsWith(this.#pasted);
    const startsInPaste = this.#pasted !== "" && line.startsWith(this.#pasted);
    this.#pasted = "";
    if (this.#lines.length === 0 && !this.#isFenced && !startsInPaste && line.startsWith(FENCE)) {
      this.#isFenced = true;
      line = line.slice(FENCE.length);
    }
    const mark = this.#isFenced ? FENCE : "\\";
    const isMarked = !endsInPaste && line.endsWith(mark);
    this.#lines.push(isMarked ? line.slice(0, -mark.length) : line);
    return this.#isFenced ? isMarked : !isMarked;
  }

  #paste(text: string): void {
    for (const [at, line] of text.split(/\r\n?|\n/).entries()) {
      if (at > 0) {
        this.#lines.push(this.#takeLine());
        this.#prompt("... ");
      }
      // The line is echoed, and a terminal would obey control characters in it.
      this.#pasted = line.replace(/[^\P{Cc}\t]/gu, "\uFFFD");
      // Readline takes these two for the end of a line, and would drop what came before.
      this.#readline.write(this.#pasted.replace(/[\u2028\u2029]/g, " "));
    }
  }

  [Symbol.dispose](): void {
    this.#readline.close();
  }
}
