import type { Backend } from "@k3-engine/kernels";
import type { BackendName, BackendOptions } from "./backends/choose.ts";
import {
  CALLBACK,
  COUNT,
  checkOptions,
  DRAFTER,
  FLAG,
  isText,
  type Rule,
  type Rules,
  SIGNAL,
  TEXTS,
} from "./check-options.ts";
import type { DownloadOptions } from "./download.ts";
import type { Drafter } from "./generation/drafter.ts";
import type { MemoryPlan } from "./memory/plan.ts";
import type { MemoryOptions } from "./memory/request.ts";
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
  readonly drafter?: Drafter | null;

  /** Further folders that hold shards or copies of experts. Those that were placed are found without this. */
  readonly drives?: readonly string[];
  /**
   * The folder for a copy of the int8 or packed trunk, which saves making it at each start, or false for none.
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
  /** Called while a model that was given by its hub name is downloaded. */
  onDownload?: DownloadOptions["onProgress"];
  /** Called before the trunk loads. */
  onPlan?(plan: MemoryPlan): void;
  /** Called while the trunk loads. Bytes are counted as they lie in memory. */
  onProgress?(progress: { bytesRead: number; totalBytes: number }): void;
}

const SIZES = ["memory", "cache", "gpuMemory", "stateBytes"] as const;

/** The options with each size as bytes, or as a text such as "2GB" or "512MiB". */
export type WithSizes<Options> = {
  [Name in keyof Options]: Name extends "memory" | "cache" | "gpuMemory" | "stateBytes"
    ? Options[Name] | string
    : Options[Name];
};

const isAmount = (value: unknown): boolean => typeof value === "number" && value >= 0;
const SIZE: Rule = ['bytes, or a size such as "2GB" or "512MiB"', (value) => isAmount(bytesOf(value))];
const FOLDER: Rule = ["a folder or false", (value) => value === false || (isText(value) && value !== "")];

const RULES: Rules<LoadOptions> = {
  context: COUNT,
  exact: FLAG,
  wire: FLAG,
  backend: ["a name or an open backend", (value) => isText(value) || (typeof value === "object" && value !== null)],
  threads: COUNT,
  drafter: DRAFTER,
  memory: SIZE,
  cache: SIZE,
  gpuMemory: SIZE,
  expectedTokens: [
    "{ prompt, total }, each 0 or more",
    (value) =>
      typeof value === "object" &&
      Object.entries(value ?? [null]).every(([name, count]) => ["prompt", "total"].includes(name) && isAmount(count)),
  ],
  drives: TEXTS,
  trunkCopy: FOLDER,
  reuseState: FLAG,
  stateFolder: FOLDER,
  stateBytes: SIZE,
  signal: SIGNAL,
  trace: CALLBACK,
  onDownload: CALLBACK,
  onPlan: CALLBACK,
  onProgress: CALLBACK,
  onWarning: CALLBACK,
};

/** Checks the options, and turns their sizes into bytes. */
export function readLoadOptions(owner: string, options: WithSizes<LoadOptions>): LoadOptions {
  checkOptions(owner, options, RULES);
  return { ...options, ...Object.fromEntries(SIZES.map((name) => [name, bytesOf(options[name])])) } as LoadOptions;
}

/** A text without a unit is not read, since "40" could mean either bytes or gigabytes. */
export function bytesOf(size: unknown): unknown {
  const [, number, prefix, binary] = (isText(size) && /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b$/i.exec(size)) || [];
  if (number === undefined) return size;
  return Math.round(Number(number) * (binary ? 1024 : 1000) ** " kmgt".indexOf(prefix?.toLowerCase() ?? " "));
}
