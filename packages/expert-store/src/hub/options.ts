import type { WorkOptions } from "../system/work.ts";

export interface PullOptions extends Omit<WorkOptions, "onProgress"> {
  /** A branch, tag or commit. Default: the commit that `folder` already holds, else `main`. */
  revision?: string;
  /** Default: the cache that the hub's clients share. */
  folder?: string;
  /** Further folders to spread the shards over. They are remembered. */
  drives?: readonly string[];
  /** Only the configs, the tokenizer and the licence. */
  skipWeights?: boolean;
  /** Takes the revision as k3 last pulled it to the cache, and uses no network if its files are there. */
  preferCache?: boolean;
  /** Comes before anything is fetched. Throw to stop. */
  onPlan?(plan: { commit: string; folder: string; filesToFetch: number; bytesToFetch: number }): Promise<void> | void;
  /** Comes when the small files are there and weights are still to be fetched. Throw to stop. */
  onMetadata?(folder: string): Promise<void> | void;
  /** Comes at the end if any shard was fetched, or checked for the first time. */
  onWeights?(folder: string): Promise<void> | void;
  /** Files that were already there are checked first, and then the others are fetched, or all copied from the cache. */
  onProgress?(progress: { phase: "check" | "fetch" | "copy"; bytesDone: number; totalBytes: number }): void;
}

/** What a download left on this computer. */
export interface Pulled {
  /** The checkpoint, ready to be opened. */
  readonly folder: string;
  readonly commit: string;
  /** Whether any shard was fetched, or checked for the first time. */
  readonly hasNewWeights: boolean;
}
