import type { Sequence } from "../pass/sequence.ts";
import type { Job } from "./job.ts";
import type { Surroundings } from "./surroundings.ts";

/** A job whose caller has not asked for a token for this long gives its memory to one that waits. */
export const IDLE_MS = 5000;

/** The memory that one pass can still promise. Older jobs take it from kept states, and then from younger jobs. */
export class Allowance {
  /** Kept states that the pass will copy, and that therefore stay. */
  readonly inUse = new Set<Sequence>();
  /** What the members will take beyond what they hold. */
  #claimedBytes = 0;
  #freeBytes = 0;

  constructor(
    private readonly around: Surroundings,
    private readonly isMember: (job: Job) => boolean,
  ) {
    this.recount();
  }

  get leftBytes(): number {
    return this.#freeBytes - this.#claimedBytes;
  }

  claim(bytes: number): void {
    this.#claimedBytes += bytes;
  }

  /** Call when a sequence has been loaded or dropped. */
  recount(): void {
    this.#freeBytes = this.around.engine.room.freeBytes;
  }

  /** Other jobs give way only to a `claimant`. */
  async makeRoom(bytes: number, claimant?: Job): Promise<boolean> {
    const { snapshots, retire } = this.around;
    while (this.leftBytes < bytes) {
      if (!(await snapshots?.dropOne(this.inUse))) {
        const victim = claimant && this.#victimOf(claimant);
        if (!victim) return false;
        retire(victim, this.inUse);
      }
      this.recount();
    }
    return true;
  }

  #victimOf(claimant: Job): Job | undefined {
    const jobs = [...this.around.jobs];
    const rank = jobs.indexOf(claimant);
    return jobs.findLast((job, index) => {
      if (!job.sequence || job === claimant || this.isMember(job)) return false;
      return index > rank || (!job.request && performance.now() - job.answeredMs >= IDLE_MS);
    });
  }
}
