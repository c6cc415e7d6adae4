import type { Clock } from "@k3-engine/io-scheduler";
import { sum } from "../numbers.ts";
import type { Segment } from "../pass/segment.ts";
import type { Archive } from "../state/archive.ts";
import { BatchSize, type ExpertCounts, type ReadCounts } from "./batch-size.ts";
import { Executor, type PassRunner } from "./executor.ts";
import { IDLE_MS, MOST_SEQUENCES, type Plan, plan } from "./plan.ts";
import { PrefixCache } from "./prefix-cache.ts";
import { type JoinOptions, Task } from "./task.ts";

/** What a model is doing. */
export interface Activity {
  /** `prompt` if the running pass has any rows of a prompt. */
  readonly phase: "idle" | "prompt" | "decode";
  /** Generations that hold a sequence, and those that wait for one. */
  readonly running: number;
  readonly waiting: number;
}

/** What a batcher needs of an engine. */
export interface BatchEngine extends PassRunner {
  readonly experts: ExpertCounts;
  /** Totals so far, and how many experts the cache may hold now. */
  readCounts(): ReadCounts & { readonly cacheCapacity: number };
}

export interface BatcherOptions {
  /** The ids that end a chat message. */
  readonly boundaries?: readonly number[];
  readonly reuseState?: boolean;
  readonly archive?: Archive;
  readonly clock?: Clock;
}

/** The next pass waits this share of the last one's time for its tasks' callers to ask again. */
const GRACE_SHARE = 0.05;

/** Unlike the scheduler's, its timers keep the process alive, since callers wait behind them. */
const systemClock: Clock = {
  nowMs: () => performance.now(),
  after(delayMs, callback) {
    const [immediate, timer] = delayMs === 0 ? [setImmediate(callback)] : [undefined, setTimeout(callback, delayMs)];
    return () => (immediate ? clearImmediate(immediate) : clearTimeout(timer));
  },
};

/** Runs the passes of all generations, so that they share each sweep over the experts: plan, execute, and again. */
export class Batcher {
  /** Oldest first. */
  #tasks: Task[] = [];
  readonly #prefixes?: PrefixCache;
  readonly #executor: Executor;
  readonly #batchSize: BatchSize;
  readonly #boundaries: readonly number[];
  readonly #clock: Clock;
  #phase: Activity["phase"] = "idle";
  #serving?: Promise<void>;
  #hasChanged = false;
  #isClosing = false;
  /** Set while the loop waits for a change. */
  #onChange?: () => void;

  constructor(
    private readonly engine: BatchEngine,
    { boundaries = [], reuseState = true, archive, clock = systemClock }: BatcherOptions = {},
  ) {
    this.#prefixes = reuseState ? new PrefixCache(engine.ledger, archive, this.#wake) : undefined;
    this.#executor = new Executor(engine, this.#prefixes);
    this.#batchSize = new BatchSize(engine.experts);
    this.#boundaries = boundaries;
    this.#clock = clock;
  }

  join(options: JoinOptions): Task {
    const task = new Task(options, this.#wake);
    this.#tasks.push(task);
    return task;
  }

  get activity(): Activity {
    const tasks = this.#tasks.filter((task) => !task.hasLeft);
    const running = tasks.filter((task) => task.sequence).length;
    return { phase: this.#phase, running, waiting: tasks.length - running };
  }

  roomFor(tokens: number): number {
    const { byteLength, layout, rowBytes } = this.engine.ledger;
    return Math.min(MOST_SEQUENCES, Math.floor(byteLength / (layout.bytes(Math.max(1, tokens)) + rowBytes)));
  }

  /** Call once every task has left. Breaks off a running pass, and waits for the states that are being saved. */
  async close(): Promise<void> {
    this.#isClosing = true;
    this.#onChange?.();
    await this.#serving;
    for (const sequence of [...(this.#prefixes?.kept ?? [])]) await this.#prefixes?.release(sequence);
  }

  readonly #wake = (): void => {
    this.#hasChanged = true;
    this.#onChange?.();
    if (!this.#isClosing) this.#serving ??= this.#serve();
  };

  async #serve(): Promise<void> {
    // Generations that start together should meet in one pass.
    await this.#until(() => false, 0);
    while (this.#hasChanged) {
      this.#hasChanged = false;
      this.#retire();
      const ready = this.#tasks.filter((task) => task.request);
      // While prompts wait for their turn, the states that they will start from must stay.
      if (ready.every((task) => task.sequence)) this.#prefixes?.trim();
      if (ready.length === 0) continue;
      await this.#step(ready).catch((error) => {
        for (const task of ready) task.leave(error);
      });
      this.#hasChanged = true;
    }
    this.#phase = "idle";
    this.#serving = undefined;
  }

  /** Forgets the tasks that have left, and keeps their states. */
  #retire(): void {
    for (const task of this.#tasks.filter((task) => task.hasLeft)) {
      if (task.sequence && this.#prefixes) this.#prefixes.keep(task.sequence);
      else task.sequence?.[Symbol.dispose]();
      task.sequence = undefined;
    }
    this.#tasks = this.#tasks.filter((task) => !task.hasLeft);
  }

  async #step(ready: readonly Task[]): Promise<void> {
    const nowMs = this.#clock.nowMs();
    const decoding = ready.filter((task) => task.isDecoding).length;
    const batchSize = this.#batchSize.choose(decoding, this.engine.readCounts().cacheCapacity);
    const prefixes = this.#prefixes;
    const memory = { ledger: this.engine.ledger, kept: prefixes && [...prefixes.kept], files: prefixes?.archive };
    const next = plan(this.#tasks, memory, { nowMs, batchSize, boundaries: this.#boundaries });
    // Preparing runs the vision tower.
    if (next.promptRows > 0) this.#phase = "prompt";
    const segments = await this.#executor.prepare(next, this.#tasks);
    if (segments?.length) {
      for (const task of ready) task.skippedPasses++;
      await this.#run(next, segments, nowMs);
    } else if (segments && next.released.size === 0) {
      await this.#until(() => this.#hasChanged, IDLE_MS);
    }
  }

  async #run({ members, promptRows }: Plan, segments: readonly Segment[], startMs: number): Promise<void> {
    const [before, passStartMs] = [this.engine.readCounts(), this.#clock.nowMs()];
    this.#phase = promptRows > 0 ? "prompt" : "decode";
    for (const { task } of members) task.skippedPasses = 0;

    // A pass that is broken off spoils its sequences. Ending a short one costs less than computing their replies again.
    const isWorthEnding = (): boolean => promptRows === 0 && this.#prefixes !== undefined && !this.#isClosing;
    const abandoned = new AbortController();
    this.#onChange = () => members.every(({ task }) => task.hasLeft) && !isWorthEnding() && abandoned.abort();
    this.#onChange();
    const results = await this.#executor.run(members, segments, abandoned.signal);
    this.#onChange = undefined;

    const [after, nowMs] = [this.engine.readCounts(), this.#clock.nowMs()];
    const expertReads = after.expertReads - before.expertReads;
    const pass = { sequences: members.length, seconds: (nowMs - passStartMs) / 1000, expertReads };
    for (const [{ task }, result] of results) task.answer({ ...result, pass }, nowMs);
    const answered = [...results.keys()];
    const hasAsked = (): boolean => answered.every(({ task }) => task.request || task.hasLeft);
    await this.#until(hasAsked, (nowMs - passStartMs) * GRACE_SHARE);
    if (promptRows > 0) return;
    this.#batchSize.record({
      ...pass,
      tokens: sum(answered.map(({ task, end }) => Math.max(1, task.tokens.length - end))),
      seconds: (this.#clock.nowMs() - startMs) / 1000,
      readSeconds: after.readSeconds - before.readSeconds,
      cacheHits: after.cacheHits - before.cacheHits,
    });
  }

  async #until(isDone: () => boolean, mostMs: number): Promise<void> {
    if (isDone()) return;
    let cancel: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      cancel = this.#clock.after(mostMs, resolve);
      this.#onChange = () => isDone() && resolve();
    });
    this.#onChange = undefined;
    cancel?.();
  }
}
