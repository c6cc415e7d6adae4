import type { Prefix, Segment } from "../pass/segment.ts";
import type { Sequence } from "../pass/sequence.ts";
import { LEAST_SHARED_TOKENS, marksOf, type Sweep } from "../state/marks.ts";
import { commonPrefix, reusable } from "../state/prefix.ts";
import { MOST_SNAPSHOTS } from "../state/snapshots.ts";
import { Allowance } from "./allowance.ts";
import type { Job } from "./job.ts";
import type { Surroundings } from "./surroundings.ts";

export const MOST_SEQUENCES = 256;
const MOST_DRAFTS = 8;

export interface Member extends Sweep {
  readonly job: Job;
  readonly sequence: Sequence;
  readonly origin?: Prefix;
  readonly snapshots: Prefix[];
  drafts: readonly number[];
}

/** Fills one pass, as far as rows and memory go. */
export class Lineup {
  readonly members: Member[] = [];
  /** Those of prompts. */
  promptRows = 0;
  readonly #memory: Allowance;

  constructor(private readonly around: Surroundings) {
    this.#memory = new Allowance(around, (job) => this.members.some((member) => member.job === job));
  }

  get segments(): Segment[] {
    return this.members.map(({ sequence, tokens, start, end, drafts, origin, snapshots }) => ({
      sequence,
      tokens: [...tokens.slice(start, end), ...drafts],
      logitRows: 1 + drafts.length,
      draftRows: drafts.length,
      origin,
      snapshots: snapshots.sort((a, b) => a.length - b.length),
    }));
  }

  /** False if the job has to wait for rows or memory, and so should those behind it. */
  async add(job: Job): Promise<boolean> {
    const { room, parts } = this.around.engine;
    const rowsLeft = parts.plan.passRows - this.promptRows;
    const { tokens, isDecoding } = job;
    if (!job.request) return true;
    if (!isDecoding && rowsLeft === 0) return false;
    if (!job.sequence && this.#holders().length >= MOST_SEQUENCES) return false;

    let origin = job.sequence ? undefined : this.#findOrigin(job);
    if (!job.sequence && this.#isWorthWaiting(job, origin?.length ?? 0)) return true;
    const archived = job.sequence ? undefined : this.around.archive?.find(job, origin?.length ?? 0);
    if (origin) this.#memory.inUse.add(origin.sequence);
    const length = Math.max(tokens.length, archived?.length ?? 0);
    const neededBytes = (): number => room.bytesOf(length) - room.bytesOf(job.sequence?.length ?? 0) + room.rowBytes;
    if (!(await this.#memory.makeRoom(neededBytes(), job))) {
      if (this.members.length > 0 || this.#holders().some((other) => other !== job)) return false;
      // It has the memory to itself. That may do without the state to copy, and if not, the pass says what is missing.
      this.#memory.inUse.clear();
      await this.#memory.makeRoom(neededBytes(), job);
      origin = undefined;
    }

    if (archived) {
      const sequence = room.createSequence(job.owner);
      if (await archived.load(sequence)) {
        if (sequence.isRewindable) sequence.rewind(archived.spared);
        [job.sequence, job.cachedTokens, origin] = [sequence, sequence.length, undefined];
      } else {
        sequence[Symbol.dispose]();
      }
      this.#memory.recount();
    }
    this.#memory.claim(neededBytes());
    if (!job.sequence) [job.sequence, job.cachedTokens] = [room.createSequence(job.owner), origin?.length ?? 0];
    const start = origin?.length ?? job.sequence.length;
    const end = isDecoding ? tokens.length : Math.min(tokens.length, start + rowsLeft);
    const member = { job, sequence: job.sequence, tokens, start, end, origin, snapshots: [], drafts: [] };
    this.members.push(member);
    if (isDecoding) return true;
    this.promptRows += end - start;
    await this.#markForks(member);
    return true;
  }

  /** Gives the memory that is left to drafts, and to snapshots that later prompts may want. */
  async complete(): Promise<void> {
    const { engine, snapshots, boundaries } = this.around;
    const { room, parts } = engine;
    const draftBytes = room.rowBytes + parts.footprint.draftRowBytes;
    for (const member of this.members) {
      const limit = Math.min(MOST_DRAFTS, Math.floor(this.#memory.leftBytes / draftBytes));
      if (limit < 1 || member.end < member.tokens.length) continue;
      member.drafts = (await member.job.request?.propose?.(limit, this.members.length)) ?? [];
      this.#memory.claim(member.drafts.length * draftBytes);
    }

    if (!snapshots || this.promptRows === 0) return;
    const { isRewindable } = room;
    const wanted = this.members.flatMap((member) => {
      if (member.end - member.start === 1 && member.end === member.tokens.length) return [];
      const marks = marksOf(member, { boundaries, isRewindable, branchPoint: snapshots.branchPoint(member.job) });
      return marks.map((length, rank) => ({ member, length, rank }));
    });
    // The first may push older states out. The others leave half of what is left to the expert cache.
    let floorBytes = 0;
    for (const { member, length } of wanted.sort((a, b) => a.rank - b.rank).slice(0, MOST_SNAPSHOTS)) {
      if (floorBytes === 0) await this.#memory.makeRoom(room.bytesOf(length));
      if (this.#memory.leftBytes - room.bytesOf(length) >= floorBytes) this.#mark(member, length);
      floorBytes ||= Math.max(1, Math.min(this.#memory.leftBytes, room.cacheBytes) / 2);
    }
  }

  /** Drops the state that a failed pass has spoilt, and returns whose it was. */
  abandon(): Job[] {
    return this.members.map(({ job, sequence, snapshots }) => {
      for (const spoilt of [{ sequence }, ...snapshots]) spoilt.sequence[Symbol.dispose]();
      job.sequence = undefined;
      return job;
    });
  }

  #holders(): Job[] {
    return [...this.around.jobs].filter((job) => job.sequence);
  }

  /** The longest prefix that is kept, or that this pass will leave. */
  #findOrigin(job: Job): Prefix | undefined {
    let best = this.around.snapshots?.find(job);
    for (const member of this.members) {
      for (const { sequence, length: held } of member.snapshots) {
        const length = reusable(
          { tokens: member.tokens.slice(0, held), digests: member.job.digests },
          job,
          sequence.isRewindable,
        );
        if (length > (best?.length ?? 0)) best = { sequence, length };
      }
    }
    return best;
  }

  /** Whether a member will compute much more of `tokens` in a later sweep. */
  #isWorthWaiting(job: Job, spared: number): boolean {
    if (!this.around.snapshots) return false;
    return this.members.some((member) => {
      const shared = member.end < member.tokens.length ? sharedWith(member, job) : 0;
      return shared > member.end && shared >= spared + LEAST_SHARED_TOKENS;
    });
  }

  /** Leaves a snapshot wherever a waiting prompt parts from this one. */
  async #markForks(member: Member): Promise<void> {
    if (!this.around.snapshots) return;
    const waiting = [...this.around.jobs].filter((job) => job.request && !job.sequence);
    let last = member.origin?.length ?? 0;
    for (const length of waiting.map((job) => sharedWith(member, job)).sort((a, b) => a - b)) {
      if (length < last + LEAST_SHARED_TOKENS || length <= member.start || length > member.end) continue;
      if (await this.#memory.makeRoom(this.around.engine.room.bytesOf(length))) this.#mark(member, length);
      last = length;
    }
  }

  #mark({ job, snapshots }: Member, length: number): void {
    if (snapshots.some((snapshot) => snapshot.length === length)) return;
    const { room } = this.around.engine;
    snapshots.push({ sequence: room.createSequence(job.owner), length });
    this.#memory.claim(room.bytesOf(length));
  }
}

function sharedWith(member: Member, job: Job): number {
  return Math.min(commonPrefix(member.job, job), job.tokens.length - 1);
}
