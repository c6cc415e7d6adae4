// Progress and warnings, on standard error.
import prettyBytes from "pretty-bytes";
import prettyMs from "pretty-ms";
import { withFlags } from "./messages.ts";

/** A terminal's line is redrawn; a log gets a new line now and then. */
const INTERVAL_MS = process.stderr.isTTY ? 100 : 5000;
let lineIsShown = false;

function clearLine(): void {
  if (lineIsShown) process.stderr.write("\r\x1b[K");
  lineIsShown = false;
}

/** A result, on standard output. */
export function print(text: string): void {
  clearLine();
  process.stdout.write(`${text}\n`);
}

export function note(message: string): void {
  clearLine();
  process.stderr.write(`${message}\n`);
}

/** A note with its time, from a command that runs for days. */
export function log(message: string): void {
  note(`${new Date().toISOString()} ${message}`);
}

export function warn(message: string): void {
  note(`k3: warning: ${withFlags(message)}`);
}

export function duration(seconds: number): string {
  return prettyMs(seconds * 1000, { unitCount: 2 });
}

/** One long step. It keeps speaking when nothing has changed, because a long silence looks like a hang. */
export class Progress implements Disposable {
  #startMs = performance.now();
  readonly #timer = setInterval(() => this.#show(), INTERVAL_MS).unref();
  #share = 0;
  #detail = "";

  constructor(private label = "") {
    this.#show();
  }

  /** For work of several steps. A new label starts the next. */
  readonly onStep = (label: string, share: number): void => {
    this.update(share);
    if (label === this.label) return;
    [this.label, this.#startMs] = [label, performance.now()];
    this.#show();
  };

  update(share: number, detail = ""): void {
    this.#share = share;
    this.#detail = detail;
  }

  updateBytes(doneBytes: number, totalBytes: number): void {
    this.update(doneBytes / totalBytes, `${prettyBytes(doneBytes)} of ${prettyBytes(totalBytes)}`);
  }

  #show(): void {
    if (this.label === "") return;
    const seconds = (performance.now() - this.#startMs) / 1000;
    const left = this.#share > 0 && seconds > 1 ? `${duration(Math.ceil(seconds / this.#share - seconds))} left` : "";
    const facts = [this.#share > 0 ? `${Math.floor(this.#share * 100)}%` : "", this.#detail, left].filter(Boolean);
    const line = facts.length > 0 ? `${this.label}: ${facts.join(", ")}` : `${this.label}...`;
    if (process.stderr.isTTY) {
      process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
      lineIsShown = true;
    } else {
      note(line);
    }
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    clearLine();
  }
}
