// Decides what the next pass does. It changes nothing, waits for nothing and reads no clock.
import type { MemoryLedger } from "../memory/ledger.ts";
import { sum } from "../numbers.ts";
import type { Archive, ArchivedState } from "../state/archive.ts";
import { commonPrefix, type Input, reusable } from "../state/prefix.ts";
import type { Sequence } from "../state/sequence.ts";
import { LEAST_SHARED_TOKENS, marksOf } from "./marks.ts";
import { MOST_KEPT_STATES } from "./prefix-cache.ts";
import type { Task } from "./task.ts";

export const MOST_SEQUENCES = 256;
/** A task whose caller has not asked for a token for this long gives its memory to one that waits. */
export const IDLE_MS = 5000;
/** However long older tasks go on, a younger one generates at least once in this many passes. */
const MOST_SKIPPED_PASSES = 256;

export interface MemoryView {
  readonly ledger: Omit<MemoryLedger, "createSequence" | "claim">;
  /** The states that prompts can start from, least recently used first. Not set if states are not reused. */
  readonly kept?: readonly Sequence[];
  readonly files?: Pick<Archive, "find">;
}

export interface Policy {
  readonly nowMs: number;
  /** How many tasks generate in a pass without a prompt. */
  readonly batchSize: number;
  /** The ids that end a chat message. */
  readonly boundaries: readonly number[];
}

/** A task's share of the pass: its positions from `start` to `end`. */
export interface Member {
  readonly task: Task;
  readonly start: number;
  readonly end: number;
  /** Where a task without a sequence gets the positions before `start`: a copy of a state, or a file. */
  readonly origin?: Input;
  readonly file?: ArchivedState;
  /** The prefixes that it leaves states of. A later member may have one as its origin. */
  readonly snapshots: Input[];
}

export interface Plan {
  readonly members: readonly Member[];
  readonly promptRows: number;
  /** Kept states, and sequences of tasks that give way, to be freed before the pass. The pass needs none of them. */
  readonly released: ReadonlySet<Sequence>;
  /** The tasks that would not fit even alone. */
  readonly refused: ReadonlyMap<Task, Error>;
  /** What is left for drafts. */
  readonly spareBytes: number;
}

/** `tasks` are oldest first. All prompts that fit share a pass, and such a pass ignores the batch size. */
export function plan(tasks: readonly Task[], memory: MemoryView, policy: Policy): Plan {
  const planner = new Planner(tasks, memory, policy);
  const decoding = tasks.filter((task) => task.request && task.isDecoding);
  for (const task of decoding.slice(0, policy.batchSize)) planner.add(task);
  for (const task of tasks) if (task.request && !task.isDecoding && !planner.add(task)) break;
  for (const task of decoding.slice(policy.batchSize)) {
    if (planner.promptRows > 0 || task.skippedPasses >= MOST_SKIPPED_PASSES) planner.add(task);
  }
  if (memory.kept) planner.markLikelyPrefixes();
  return planner;
}

class Planner implements Plan {
  readonly members: Member[] = [];
  promptRows = 0;
  readonly released = new Set<Sequence>();
  readonly refused = new Map<Task, Error>();
  spareBytes: number;
  /** What the pass reads or writes, and so cannot be released. */
  readonly #pinned = new Set<Input | undefined>();
  /** What one task could have if all others gave way. */
  readonly #mostBytes: number;
  readonly #holders: readonly Task[];
  #newSequences = 0;
  #rows = 0;

  constructor(
    private readonly tasks: readonly Task[],
    private readonly memory: MemoryView,
    private readonly policy: Policy,
  ) {
    this.spareBytes = memory.ledger.freeBytes;
    this.#holders = tasks.filter((task) => task.sequence);
    const held = [...this.#kept, ...this.#holders.map((task) => task.sequence as Sequence)];
    this.#mostBytes = this.spareBytes + sum(held.map(({ bytes }) => bytes));
  }

  /** False if the task has to wait for rows or memory, and so should the prompts behind it. */
  add(task: Task): boolean {
    const { ledger } = this.memory;
    const { tokens, sequence, isDecoding } = task;
    const ownBytes = ledger.layout.bytes(tokens.length);
    if (ownBytes > this.#mostBytes) {
      this.refused.set(task, ledger.refusal(tokens.length, ownBytes, this.#mostBytes));
      return true;
    }
    // It would fit but for the memory that its sequence holds for draft rows, so it gets a new sequence.
    if (sequence && ownBytes + sequence.logBytes > this.#mostBytes) this.#release(sequence);
    const rowsLeft = isDecoding ? 1 : ledger.passRows - this.promptRows;
    const isShut = sequence ? this.released.has(sequence) : this.#holders.length + this.#newSequences >= MOST_SEQUENCES;
    if (rowsLeft === 0 || isShut) return false;

    const { start, origin, file } = sequence ? { start: sequence.length } : this.#findStart(task, ownBytes);
    if (!sequence && this.#isWorthWaiting(task, start)) return true;
    const end = Math.min(tokens.length, start + rowsLeft);
    const [rows, count] = [this.#rows + end - start, this.members.length];
    const passBytes = ledger.passBytes(rows, count + 1) - ledger.passBytes(this.#rows, count);
    const bytes = ledger.growthBytes(Math.max(tokens.length, file?.length ?? 0), sequence) + passBytes;
    const others = this.spareBytes < bytes ? [...this.#kept, ...this.#preemptibleBy(task)] : [];
    if (!this.#take(bytes, others, origin)) return false;

    const member = { task, start, end, origin, file, snapshots: [] };
    this.members.push(member);
    this.#pinned.add(sequence).add(origin);
    this.#rows = rows;
    if (!sequence) this.#newSequences++;
    if (isDecoding) return true;
    this.promptRows += end - start;
    if (this.memory.kept) this.#markForks(member);
    return true;
  }

  /** Gives the memory that is left to snapshots that later prompts may want. */
  markLikelyPrefixes(): void {
    const { layout, cacheBytes } = this.memory.ledger;
    const wanted = this.members.flatMap((member) => {
      const { task, start, end } = member;
      if (start === task.tokens.length - 1) return [];
      const branchPoint = Math.max(0, ...this.#kept.map((kept) => commonPrefix(kept, task)));
      const image = task.options.embedded?.at(-1);
      const imagesEnd = image ? image.start + image.length : 0;
      const marks = marksOf(task.tokens, { start, end, branchPoint, imagesEnd }, this.policy.boundaries, layout);
      return marks.map((length, rank) => ({ member, length, rank }));
    });
    // The first may push older states out. The others leave half of what is left to the expert cache.
    let floorBytes = 0;
    for (const { member, length } of wanted.sort((a, b) => a.rank - b.rank).slice(0, MOST_KEPT_STATES)) {
      if (floorBytes === 0 || this.spareBytes - layout.bytes(length) >= floorBytes) this.#mark(member, length);
      floorBytes ||= Math.max(1, Math.min(this.spareBytes, cacheBytes) / 2);
    }
  }

  get #kept(): Sequence[] {
    return this.memory.kept?.filter((sequence) => !this.released.has(sequence)) ?? [];
  }

  /** The longest prefix that is kept, that this pass will leave, or that is on disk, and that can fit beside the task. */
  #findStart(task: Task, ownBytes: number): Pick<Member, "start" | "origin" | "file"> {
    const { ledger, files } = this.memory;
    const kept = this.#kept.filter(({ bytes }) => ownBytes + bytes <= this.#mostBytes);
    let best: Pick<Member, "start" | "origin"> = { start: 0 };
    for (const origin of [...kept, ...this.members.flatMap(({ snapshots }) => snapshots)]) {
      const start = reusable(origin, task, ledger.layout);
      if (start > best.start) best = { start, origin };
    }
    const file = files?.find(task, best.start);
    return file && ledger.layout.bytes(file.length) <= this.#mostBytes ? { start: file.spared, file } : best;
  }

  /** Whether a member will compute much more of its prompt in a later pass. */
  #isWorthWaiting(task: Task, start: number): boolean {
    return this.members.some((member) => {
      const shared = this.memory.kept && member.end < member.task.tokens.length ? sharedBy(member.task, task) : 0;
      return shared > member.end && shared >= start + LEAST_SHARED_TOKENS;
    });
  }

  /** The sequences of younger and of idle tasks, youngest first. */
  #preemptibleBy(task: Task): Sequence[] {
    const rank = this.tasks.indexOf(task);
    const isIdle = (other: Task): boolean => !other.request && this.policy.nowMs - other.answeredMs >= IDLE_MS;
    return this.tasks.flatMap((other, i) => ((i > rank || isIdle(other)) && other.sequence) || []).reverse();
  }

  /** Leaves a snapshot wherever a waiting prompt parts from this one. */
  #markForks(member: Member): void {
    const isMember = new Set(this.members.map(({ task }) => task));
    const waiting = this.tasks.filter((task) => task.request && !task.sequence && !isMember.has(task));
    let last = member.origin ? member.start : 0;
    for (const length of waiting.map((task) => sharedBy(member.task, task)).sort((a, b) => a - b)) {
      if (length < last + LEAST_SHARED_TOKENS || length <= member.start || length > member.end) continue;
      this.#mark(member, length);
      last = length;
    }
  }

  #mark({ task, snapshots }: Member, length: number): void {
    if (snapshots.some(({ tokens }) => tokens.length === length)) return;
    if (!this.#take(this.memory.ledger.growthBytes(length), this.#kept)) return;
    snapshots.push({ tokens: task.tokens.slice(0, length), digests: task.digests });
  }

  /** Promises `bytes`, and releases as many of `others` as that takes, in order. If all would not do, none goes. */
  #take(bytes: number, others: readonly Sequence[], origin?: Input): boolean {
    const unused = others.filter((one) => one !== origin && !this.#pinned.has(one) && !this.released.has(one));
    if (this.spareBytes + sum(unused.map((one) => one.bytes)) < bytes) return false;
    for (const sequence of unused) if (this.spareBytes < bytes) this.#release(sequence);
    this.spareBytes -= bytes;
    return true;
  }

  #release(sequence: Sequence): void {
    if (!this.released.has(sequence)) this.spareBytes += sequence.bytes;
    this.released.add(sequence);
  }
}

function sharedBy(leader: Task, follower: Task): number {
  return Math.min(commonPrefix(leader, follower), follower.tokens.length - 1);
}
