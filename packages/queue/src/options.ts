import type { Model } from "@k3-engine/moe-runtime";
import { CALLBACK, FLAG, type Rules, SIGNAL, TEXTS } from "@k3-engine/moe-runtime/internal";

/** For both sides of a queue. */
export interface QueueOptions {
  /** As `loadModel` takes it. A batch is answered only by workers with the same value. */
  readonly exact?: boolean;
  /** Further folders with shards, as `loadModel` takes them. */
  readonly drives?: readonly string[];
  /** Stops `openQueue` from waiting. Makes `work` hand its jobs back and end. */
  readonly signal?: AbortSignal;
  /** Told of what is in order again, and of jobs that begin and end. Never of prompts or answers. */
  onLog?(line: string): void;
  onWarning?(message: string): void;
}

export interface WorkOptions extends QueueOptions {
  /** Loads the model from the same `info`, `exact` and `drives`, once Redis has answered. `work` disposes of it. */
  load(): Promise<Model>;
  /** How long this worker keeps its jobs once it has gone silent. Default: 10,000. */
  readonly lockMs?: number;
}

export const QUEUE_RULES: Rules<QueueOptions> = {
  exact: FLAG,
  drives: TEXTS,
  signal: SIGNAL,
  onLog: CALLBACK,
  onWarning: CALLBACK,
};

export const WORK_RULES: Rules<WorkOptions> = {
  ...QUEUE_RULES,
  load: CALLBACK,
  lockMs: ["a whole number, 100 or more", (value) => Number.isSafeInteger(value) && (value as number) >= 100],
};
