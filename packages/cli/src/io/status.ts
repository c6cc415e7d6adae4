// Progress and warnings, on standard error.
import type { WorkOptions } from "@k3-engine/expert-store";
import type { Range } from "@k3-engine/server";
import prettyBytes from "pretty-bytes";
import prettyMs from "pretty-ms";
import { withFlags } from "./messages.ts";

/** A terminal's line is redrawn; a log gets a new line now and then. */
const INTERVAL_MS = process.stderr.isTTY ? 100 : 5000;
const PHASES = { hash: "Comparing with the hub's hashes", check: "Reading every copy", copy: "Copying" };
// A terminal that was given no size reports 0, in which nothing would fit.
if (process.stderr.columns === 0) Object.assign(process.stderr, { columns: 80, rows: 24 });
const statusLine = process.stderr.isTTY
  ? (await import("log-update")).createLogUpdate(process.stderr, { showCursor: true })
  : undefined;

function clearLine(): void {
  statusLine?.clear();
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

/** A range of seconds, or one time if its ends are close. */
export function timeRange({ low, high }: Range): string {
  const [from, to] = [low, high].map((seconds) => duration(Math.ceil(seconds)));
  return high > 1.1 * low && from !== to ? `${from} to ${to}` : to;
}

/** Long work, one step at a time. It keeps speaking when nothing has changed, because a long silence looks like a hang. */
export class Progress implements Disposable {
  readonly #timer = setInterval(() => this.#show(), INTERVAL_MS).unref();
  #step?: { readonly label: string; readonly startMs: number; share: number; detail: string; left?: Range | null };

  constructor(label?: string) {
    if (label) this.onStep(label);
  }

  /** A new label starts the next step. */
  readonly onStep = (label: string, share = 0): void => {
    const isNew = label !== this.#step?.label;
    if (isNew) this.#step = { label, startMs: performance.now(), share, detail: "" };
    this.update(share);
    if (isNew) this.#show();
  };

  /** Without `left` the time follows from the share. Null says that it is not known. */
  update(share: number, detail = "", left?: Range | null): void {
    if (this.#step) Object.assign(this.#step, { share, detail, left });
  }

  updateBytes(doneBytes: number, totalBytes: number): void {
    this.update(doneBytes / totalBytes, `${prettyBytes(doneBytes)} of ${prettyBytes(totalBytes)}`);
  }

  /** Shows each phase of `place` or `verify` in turn. */
  readonly onPhase: WorkOptions["onProgress"] = ({ phase, bytesDone, totalBytes }) => {
    this.onStep(PHASES[phase]);
    this.updateBytes(bytesDone, totalBytes);
  };

  /** Shows nothing until the next step. */
  pause(): void {
    if (this.#step) clearLine();
    this.#step = undefined;
  }

  #show(): void {
    if (!this.#step) return;
    const { label, startMs, share, detail } = this.#step;
    const seconds = (performance.now() - startMs) / 1000;
    const rest = seconds / share - seconds;
    const { left = share > 0 && seconds > 1 && { low: rest, high: rest } } = this.#step;
    const facts = [share > 0 ? `${Math.floor(share * 100)}%` : "", detail, left && `${timeRange(left)} left`].filter(
      Boolean,
    );
    (statusLine ?? note)(facts.length > 0 ? `${label}: ${facts.join(", ")}` : `${label}...`);
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.pause();
  }
}
