import type { Engine } from "../pass/engine.ts";
import type { Sequence } from "../pass/sequence.ts";
import type { Archive } from "../state/archive.ts";
import type { Snapshots } from "../state/snapshots.ts";
import type { Job } from "./job.ts";

/** What a batcher lends to the planning of each pass. */
export interface Surroundings {
  readonly engine: Engine;
  /** Oldest first. */
  readonly jobs: ReadonlySet<Job>;
  /** Not set if states are not reused. */
  readonly snapshots?: Snapshots;
  readonly archive?: Archive;
  readonly boundaries: readonly number[];
  /** Takes a job's sequence from it. */
  retire(job: Job, pinned?: ReadonlySet<Sequence>): void;
}
