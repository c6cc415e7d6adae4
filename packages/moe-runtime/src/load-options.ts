import type { Backend } from "@k3-engine/kernels";
import type { BackendName, BackendOptions } from "./backends/choose.ts";
import type { Drafter } from "./generation/drafter.ts";
import type { MemoryPlan } from "./memory/plan.ts";
import type { MemoryOptions } from "./memory/wishes.ts";
import type { InspectOptions } from "./model-info.ts";

/** The options of `loadModel`. Only `exact` and `backend` can change the logits. */
export interface LoadOptions extends InspectOptions, MemoryOptions, Pick<BackendOptions, "threads" | "gpuMemory"> {
  /** Keep the released trunk and compute in float32 throughout. Default: an int8 trunk, half the size. */
  readonly exact?: boolean;
  /**
   * A name, or an open backend that stays the caller's to dispose of. `auto` takes a GPU whose package is installed and
   * that passes a self-test. Default: `cpu`.
   */
  readonly backend?: BackendName | Backend;
  /** Guesses tokens for every generation, which saves passes and never changes the text. Default: none. */
  readonly drafter?: Drafter;

  /** Further folders that hold shards or copies of experts. Those that were placed are found without this. */
  readonly drives?: readonly string[];
  /**
   * The folder for a copy of the int8 trunk, which saves quantising at each start, or false for none.
   * Default: the user's cache folder, for trunks of 4 GB and more.
   */
  readonly trunkCopy?: string | false;

  /** False computes every prompt from its start, and keeps no state in memory or on disk. Default: true. */
  readonly reuseState?: boolean;
  /**
   * The folder where prompts' states outlast the process. The files hold the tokens of prompts and replies.
   * Default, or false: none.
   */
  readonly stateFolder?: string | false;
  /** The most that the folder's states take, over all models. 0 saves and reads none. Default: 20 GB. */
  readonly stateBytes?: number;

  /** Stops the loading. */
  readonly signal?: AbortSignal;
  /** Gets a trace of every read, pass and barrier, as JSON Lines. */
  trace?(text: string): void;
  /** Called before the trunk loads. */
  onPlan?(plan: MemoryPlan): void;
  /** Called while the trunk loads. Bytes are counted as they lie in memory. */
  onProgress?(progress: { bytesRead: number; totalBytes: number }): void;
}
