// Runs the real batcher, ledger and sequences on a simulated clock, over an engine and a disk that compute nothing.
// In place of values, each allocation notes the text that it was computed from, so a wrong or freed state shows.
import assert from "node:assert/strict";
import { Simulation } from "@k3-engine/io-scheduler/simulation";
import type { Memory } from "@k3-engine/kernels";
import { MemoryError } from "../errors.ts";
import type { Footprint } from "../memory/footprint.ts";
import { MemoryLedger } from "../memory/ledger.ts";
import type { MemoryPlan } from "../memory/plan.ts";
import { commit, type PassOptions, type Segment, startOf } from "../pass/segment.ts";
import type { Archive } from "../state/archive.ts";
import { reusable } from "../state/prefix.ts";
import type { Sequence } from "../state/sequence.ts";
import { Cache, Recurrent, type State, StateLayout } from "../state/state.ts";
import { Batcher } from "./batcher.ts";
import type { JoinOptions } from "./task.ts";

/** Grows more often than a real one, so that short texts compete for memory. */
class SmallCache extends Cache {
  override bytes(length: number): number {
    return 64 * Math.ceil(length / 16);
  }
}

interface Allocation extends Memory {
  /** For each position, a hash of all the input up to there. */
  hashes: number[];
}

const DAMAGED_TOKEN = 99;
const DRAFT_ROW_BYTES = 4;

/** How often each rare thing happened, so that a test can tell that the schedules reach it. */
export type Tally = Record<string, number>;

function extended(hashes: readonly number[], tokens: readonly number[], digests: Sequence["digests"]): number[] {
  const all = [...hashes];
  for (const token of tokens) {
    let hash = Math.imul(all.at(-1) ?? 1, 31) + token;
    for (const { start, sha256 } of digests) if (start === all.length) hash += Number.parseInt(sha256.slice(0, 5), 16);
    all.push(hash & 0xffffff);
  }
  return all;
}

class World {
  readonly sim: Simulation;
  readonly ledger: MemoryLedger;
  readonly experts = { layers: [0], count: 64, perToken: 2 };
  readonly states: State[];
  readonly #allocations = new Set<Allocation>();
  readonly #files: { tokens: number[]; digests: Sequence["digests"]; hashes: number[] }[] = [];
  readonly problems: unknown[] = [];

  constructor(
    seed: number,
    readonly tally: Tally,
  ) {
    this.sim = new Simulation({ seed });
    this.states = seed % 2 ? [new SmallCache(1)] : [new Recurrent(1, 64), new SmallCache(1)];
    const layout = new StateLayout(this.states);
    const sequences = Math.floor(layout.bytes(48) * this.pick([1, 1.5, 2, 2.3, 3, 4, 20]));
    const plan = { budgetBytes: 0, totalBytes: 0, bytes: { sequences, cache: 0 }, passRows: this.pick([7, 40, 200]) };
    const footprint = { rowBytes: 2, logitBytes: 2, draftRowBytes: seed % 2 ? 0 : DRAFT_ROW_BYTES, expertBytes: 0 };
    const allocate = (byteLength: number): Allocation => {
      const free = (): void => {
        this.expect(this.#allocations.delete(allocation), "memory was freed twice");
      };
      const allocation: Allocation = { byteLength, hashes: [], free };
      this.#allocations.add(allocation);
      return allocation;
    };
    this.ledger = new MemoryLedger(layout, { allocate }, footprint as Footprint, plan as MemoryPlan);
  }

  get allocatedBytes(): number {
    return [...this.#allocations].reduce((sum, { byteLength }) => sum + byteLength, 0);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.sim.random() * choices.length)];
  }

  count(event: string): void {
    this.tally[event] = (this.tally[event] ?? 0) + 1;
  }

  /** Also for code whose errors the batcher would hand to a caller. */
  expect(holds: boolean, problem: string): void {
    if (!holds) this.problems.push(problem);
  }

  readCounts = () => ({ expertReads: 0, cacheHits: 0, readSeconds: 0, cacheCapacity: 16 });

  async pass(segments: readonly Segment[], { signal, onFailure }: PassOptions): Promise<Float32Array[]> {
    this.ledger.claim(segments);
    // An origin must last from the plan until the end of the pass.
    await this.sim.sleep(this.pick([1, 100, 3000]));
    signal?.throwIfAborted();
    let row = 0;
    const logits = segments.flatMap((segment) => {
      const { sequence, tokens, origin, snapshots = [], logitRows, draftRows = 0 } = segment;
      if (origin) this.count(origin.sequence.length > 0 ? "copies of kept states" : "copies within a pass");
      const computed = tokens.map((token, i) => (token === DAMAGED_TOKEN ? this.#fail(row + i, onFailure) : token));
      row += tokens.length;
      const hashes = extended(this.#read(origin?.sequence ?? sequence, startOf(segment)), computed, sequence.digests);
      this.#write(sequence, hashes);
      for (const snapshot of snapshots) this.#write(snapshot.sequence, hashes.slice(0, snapshot.length));
      if (draftRows > 0 && this.states.length > 1)
        sequence.log(this.states[0], draftRows, 1, { submit: (then: () => void) => then() } as never);
      return hashes.slice(-logitRows).map((hash) => Float32Array.of(hash));
    });
    segments.forEach(commit);
    this.expect(this.allocatedBytes <= this.ledger.byteLength, "more memory was allocated than there is");
    return logits;
  }

  readonly archive: Archive = {
    save: async (sequence) => {
      this.expect(sequence.saveState, "a private state was saved");
      await this.sim.sleep(this.pick([1, 8000]));
      const { tokens, digests, length } = sequence;
      try {
        if (length > 0) this.#files.push({ tokens: [...tokens], digests, hashes: this.#read(sequence, length) });
      } catch (error) {
        this.problems.push(error);
      }
    },
    find: (prompt, least) => {
      const file = this.#files.find((file) => reusable(file, prompt, this.ledger.layout) > least);
      if (!file) return undefined;
      const load = async (into: Sequence): Promise<boolean> => {
        this.#write(into, file.hashes);
        into.extend(file.tokens);
        this.expect(this.allocatedBytes <= this.ledger.byteLength, "a file took more memory than there is");
        await this.sim.sleep(50);
        const isSound = this.#files.includes(file) && this.sim.random() > 0.2;
        if (!isSound && this.#files.includes(file)) this.#files.splice(this.#files.indexOf(file), 1);
        this.count(isSound ? "loads" : "failed loads");
        return isSound;
      };
      return { length: file.tokens.length, spared: reusable(file, prompt, this.ledger.layout), load };
    },
  };

  #fail(row: number, onFailure: PassOptions["onFailure"]): number {
    onFailure?.(row, new Error("damaged"));
    return 0;
  }

  #read(sequence: Sequence, length: number): number[] {
    if (length === 0) return [];
    const [{ hashes }] = this.states.map((state) => sequence.addressOf(state, length).memory as Allocation);
    this.expect(hashes.length >= length, "a state was read beyond what had been computed");
    // Recurrent state stands for one length, and the drafts logged after it.
    const isCutBack = sequence.length === 0 ? length < hashes.length : length < sequence.length - sequence.keptDrafts;
    this.expect(this.states.length === 1 || !isCutBack, "recurrent state was cut back");
    return hashes.slice(0, length);
  }

  #write(sequence: Sequence, hashes: number[]): void {
    for (const state of this.states) (sequence.addressOf(state, hashes.length).memory as Allocation).hashes = hashes;
  }
}

/** A caller that arrives, generates with drafts and pauses, and may cancel. It checks every row that it gets. */
async function converse(world: World, batcher: Batcher, stems: number[][]): Promise<void> {
  const { sim, ledger } = world;
  await sim.sleep(world.pick([0, 0, 50, 6000, 20_000]));
  const cancel = new AbortController();
  if (sim.random() < 0.2) sim.clock.after(sim.random() * 8000, () => cancel.abort(new Error("cancelled")));
  const image = { start: 3, length: 2, sha256: world.pick(["aaaaa", "bbbbb"]), values: async () => new Float32Array() };
  const extras: Omit<JoinOptions, "signal">[] = [{ cacheSalt: "salt" }, { saveState: false }, { embedded: [image] }];
  using task = batcher.join({ signal: cancel.signal, ...world.pick([{}, {}, {}, {}, {}, ...extras]) });
  const token = (): number => (sim.random() < 0.01 ? DAMAGED_TOKEN : world.pick([1, 2, 3]));
  const tokens = [...world.pick(stems), ...Array.from({ length: world.pick([0, 1, 9]) }, token)];
  const propose = async (limit: number) => Array.from({ length: Math.min(limit, world.pick([0, 2, 64])) }, token);
  try {
    for (let steps = world.pick([1, 3, 6]), isFirst = true; steps > 0; steps--, isFirst = false) {
      const hadSequence = task.sequence !== undefined;
      if (!isFirst && !hadSequence) world.count("paused tasks preempted");
      const { logits, drafts } = await task.advance(tokens, isFirst ? undefined : propose);
      const wanted = extended([], [...tokens, ...drafts], task.digests).slice(tokens.length - 1);
      world.expect(`${logits.map(([hash]) => hash)}` === `${wanted}`, "a caller got wrong logits");
      if (drafts.length > 0) world.count("passes with drafts");
      tokens.push(...drafts.slice(0, world.pick([0, 1, 5])), token());
      if (sim.random() < 0.3) await sim.sleep(world.pick([10, 7000, 30_000]));
    }
    world.count("answers");
  } catch (error) {
    const { message } = error as Error;
    if (error instanceof MemoryError && ledger.layout.bytes(tokens.length) > ledger.byteLength) world.count("refusals");
    else if (message === "damaged" && tokens.includes(DAMAGED_TOKEN)) world.count("failures");
    else if (message === "cancelled") world.count("cancels");
    else world.problems.push(error);
  }
}

/** Runs the schedule that `seed` gives, and throws if anything goes wrong in it, or if it never ends. */
export async function simulate(seed: number, tally: Tally = {}): Promise<void> {
  const world = new World(seed, tally);
  const { sim, ledger } = world;
  const options = world.pick([{}, {}, { archive: world.archive }, { archive: world.archive }, { reuseState: false }]);
  const batcher = new Batcher(world, { ...options, boundaries: [3], clock: sim.clock });
  const text = Array.from({ length: 46 }, () => world.pick([1, 2, 3]));
  const stems = [text, text.slice(0, 36), text.slice(0, 36), text.slice(0, 6), text.slice(1, 20)];
  const callers = Array.from({ length: world.pick([2, 3, 6]) }, () => converse(world, batcher, stems));
  const stuck = sim.sleep(3_600_000).then(() => assert.fail(`Seed ${seed}: a caller still waits after an hour.`));
  await sim.run(Promise.race([Promise.all(callers).then(() => batcher.close()), stuck]));
  world.expect(world.allocatedBytes === 0 && ledger.freeBytes === ledger.byteLength, "memory leaked");
  if (world.problems.length > 0) assert.fail(`Seed ${seed}: ${world.problems[0]}`);
}
