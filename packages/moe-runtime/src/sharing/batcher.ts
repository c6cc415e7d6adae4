import type { Engine } from "../pass/engine.ts";
import { Failures } from "../pass/failures.ts";
import type { Archive } from "../state/archive.ts";
import { Snapshots } from "../state/snapshots.ts";
import { IDLE_MS } from "./allowance.ts";
import { GroupSize } from "./group-size.ts";
import { Job, type JoinOptions } from "./job.ts";
import { Lineup, type Member, MOST_SEQUENCES } from "./lineup.ts";
import type { Surroundings } from "./surroundings.ts";

/** What a model is doing. */
export interface Activity {
  /** `prompt` if the running pass has any rows of a prompt. */
  readonly phase: "idle" | "prompt" | "decode";
  /** Generations that hold a sequence, and those that wait for one. */
  readonly running: number;
  readonly waiting: number;
}

export interface BatcherOptions {
  /** The ids that end a chat message. */
  readonly boundaries?: readonly number[];
  readonly reuseState?: boolean;
  readonly archive?: Archive;
  /** Runs each pass in place of `engine.pass`. The rehearsal replays routes in it. */
  readonly pass?: Engine["pass"];
}

/** However long older jobs go on, a younger one generates at least once in this many passes. */
const MOST_PASSES_SAT_OUT = 256;
/** The next pass waits this share of the last one's time for its jobs' callers to ask again. */
const GRACE_SHARE = 0.05;

/** Runs the passes of all generations, so that they share each sweep over the experts. */
export class Batcher {
  readonly #jobs = new Set<Job>();
  readonly #around: Surroundings;
  readonly #groupSize: GroupSize;
  readonly #pass: Engine["pass"];
  #phase: Activity["phase"] = "idle";
  #serving?: Promise<void>;
  #hasChanged = false;
  #isClosing = false;
  /** Set while the loop waits for a change. */
  #onChange?: () => void;

  constructor(
    private readonly engine: Engine,
    { boundaries = [], reuseState = true, archive, pass }: BatcherOptions = {},
  ) {
    this.#pass = pass ?? ((segments, options) => engine.pass(segments, options));
    this.#groupSize = new GroupSize(engine.parts.architecture.experts, engine.parts.supply.cache);
    const snapshots = reuseState ? new Snapshots(engine.room, archive, this.#wake) : undefined;
    const retire: Surroundings["retire"] = (job, pinned) => {
      if (job.sequence && snapshots) snapshots.keep(job.sequence, pinned);
      else job.sequence?.[Symbol.dispose]();
      job.sequence = undefined;
    };
    this.#around = { engine, jobs: this.#jobs, snapshots, archive: snapshots && archive, boundaries, retire };
  }

  join(options: JoinOptions): Job {
    const job = new Job(options, this.#wake);
    this.#jobs.add(job);
    return job;
  }

  get activity(): Activity {
    const jobs = [...this.#jobs].filter((job) => !job.hasLeft);
    const running = jobs.filter((job) => job.sequence).length;
    return { phase: this.#phase, running, waiting: jobs.length - running };
  }

  roomFor(tokens: number): number {
    const { room } = this.engine;
    return Math.min(MOST_SEQUENCES, Math.floor(room.byteLength / (room.bytesOf(Math.max(1, tokens)) + room.rowBytes)));
  }

  /** Call once every job has left. Breaks off a running pass, and waits for the states that are being saved. */
  async close(): Promise<void> {
    this.#isClosing = true;
    this.#onChange?.();
    await this.#serving;
    await this.#around.snapshots?.close();
    await this.#serving;
  }

  readonly #wake = (): void => {
    this.#hasChanged = true;
    this.#onChange?.();
    this.#serving ??= this.#serve();
  };

  async #serve(): Promise<void> {
    // Generations that start together should meet in one pass.
    await new Promise(setImmediate);
    while (this.#hasChanged) {
      this.#hasChanged = false;
      for (const job of this.#jobs) {
        if (!job.hasLeft) continue;
        this.#around.retire(job);
        this.#jobs.delete(job);
      }
      const ready = [...this.#jobs].filter((job) => job.request);
      // While prompts wait for their turn, the states that they will start from must stay.
      if (ready.every((job) => job.sequence)) this.#around.snapshots?.trim();
      if (ready.length === 0) continue;

      const startMs = performance.now();
      const lineup = new Lineup(this.#around);
      try {
        await this.#fill(lineup, ready);
        if (lineup.members.length > 0) await this.#run(lineup, ready, startMs);
        else await this.#until(() => this.#hasChanged, IDLE_MS);
      } catch (error) {
        const failed = lineup.abandon();
        for (const job of failed.length > 0 ? failed : ready) job.answer()?.reject(error);
      }
      this.#hasChanged = true;
    }
    this.#phase = "idle";
    this.#serving = undefined;
  }

  /** Prompts always share a sweep, and take everyone along. Without one, only as many generate together as pays. */
  async #fill(lineup: Lineup, ready: readonly Job[]): Promise<void> {
    const decoding = ready.filter((job) => job.isDecoding);
    const prompts = ready.filter((job) => !job.isDecoding);
    const group = decoding.splice(0, decoding.length && this.#groupSize.choose(decoding.length));
    for (const job of group) if (job.sequence) await lineup.add(job);
    for (const job of prompts) if (!(await lineup.add(job))) break;
    for (const job of decoding) {
      const rides = lineup.promptRows > 0 || job.passesSatOut >= MOST_PASSES_SAT_OUT;
      if (rides && job.sequence) await lineup.add(job);
    }
    await lineup.complete();
  }

  async #run(lineup: Lineup, ready: readonly Job[], startMs: number): Promise<void> {
    const { members, segments, promptRows } = lineup;
    const { store, supply } = this.engine.parts;
    const { snapshots } = this.#around;
    const [readsBefore, hitsBefore, passStartMs] = [
      store.stats().expertReads,
      supply.stats.cacheHits,
      performance.now(),
    ];
    const readSecondsBefore = supply.readSeconds;
    this.#phase = promptRows > 0 ? "prompt" : "decode";
    for (const job of ready) job.passesSatOut++;
    for (const { job } of members) job.passesSatOut = 0;

    // A pass that is broken off spoils its sequences. Ending a short one costs less than computing their replies again.
    const isWorthEnding = (): boolean => promptRows === 0 && snapshots !== undefined && !this.#isClosing;
    const abandoned = new AbortController();
    this.#onChange = () => members.every(({ job }) => job.hasLeft) && !isWorthEnding() && abandoned.abort();
    this.#onChange();
    const onLayer = (share: number): void => {
      for (const member of members) if (member.job.request && !member.job.request.propose) tellProgress(member, share);
    };
    const failures = new Failures(segments);
    const onFailure = (row: number, error: unknown): void => {
      failures.add(row, error);
      for (const [i, { job, end }] of members.entries()) {
        const failure = failures.of(segments[i]);
        if (failure && failure.position < end) job.fail(failure.error);
      }
    };
    const logits = await this.#pass(segments, { signal: abandoned.signal, onLayer, onFailure }).finally(() => {
      this.#onChange = undefined;
    });

    const passMs = performance.now() - passStartMs;
    const expertReads = store.stats().expertReads - readsBefore;
    const pass = { sequences: members.length, seconds: passMs / 1000, expertReads };
    const sound = segments.map((segment) => failures.of(segment)?.position ?? segment.sequence.length);
    for (const [i, member] of members.entries()) {
      for (const { sequence, length } of member.snapshots.splice(0)) {
        if (length <= sound[i]) snapshots?.keep(sequence);
        else sequence[Symbol.dispose]();
      }
    }
    const answered: Member[] = [];
    for (const [i, member] of members.entries()) {
      const { job, sequence, origin, end, tokens } = member;
      if (origin) snapshots?.touch(origin.sequence);
      const own = logits.splice(0, 1 + member.drafts.length);
      if (sound[i] < end) {
        sequence[Symbol.dispose]();
        job.sequence = undefined;
        continue;
      }
      sequence.rewind(sound[i]);
      if (end < tokens.length) continue;
      const drafts = member.drafts.slice(0, sound[i] - end);
      job.answer()?.resolve({ logits: own.slice(0, 1 + drafts.length), drafts, pass });
      answered.push(member);
    }

    await this.#until(() => answered.every(({ job }) => job.request || job.hasLeft), passMs * GRACE_SHARE);
    if (promptRows > 0) return;
    this.#groupSize.record({
      ...pass,
      tokens: members.reduce((sum, { job, end }) => sum + Math.max(1, job.tokens.length - end), 0),
      seconds: (performance.now() - startMs) / 1000,
      readSeconds: supply.readSeconds - readSecondsBefore,
      cacheHits: supply.stats.cacheHits - hitsBefore,
    });
  }

  async #until(isDone: () => boolean, mostMs: number): Promise<void> {
    if (isDone()) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      timer = setTimeout(resolve, mostMs);
      this.#onChange = () => isDone() && resolve();
    });
    this.#onChange = undefined;
    clearTimeout(timer);
  }
}

/** A caller's callback that throws fails that caller alone. */
function tellProgress({ job, start, end, tokens }: Member, share: number): void {
  try {
    job.onPromptProgress?.((start + share * (end - start)) / tokens.length);
  } catch (error) {
    job.fail(error);
  }
}
