// A rehearsal runs a model's full shape on a pool of synthetic weights, to time a machine without 1.5 TB of downloads.
import type { Drive } from "@k3-engine/io-scheduler";
import type { LoadOptions, MemoryOptions } from "@k3-engine/moe-runtime";

/** A drive, and the file on it that holds the pool's `contents`. */
export interface Mirror {
  readonly drive: Drive;
  readonly path: string;
}

export interface RehearsalOptions
  extends MemoryOptions,
    Pick<LoadOptions, "exact" | "signal" | "trace" | "onPlan" | "onProgress"> {
  /** Little-endian uint16 expert ids by token, layer and rank. They are replayed by every run that they last for. */
  readonly routes?: Uint8Array;
  /** Hears what the drives deliver with no compute between barriers, before the trunk loads. */
  onBaseline?(bytesPerSecond: number): void;
}

export interface RunOptions {
  /** Chooses the conversation, unless its routes are recorded. */
  readonly seed: number;
  readonly signal?: AbortSignal;
  onProgress?(share: number): void;
}

export interface Measurement {
  readonly tokens: number;
  readonly routes: "recorded" | "generated";
  readonly seconds: number;
  /** The next two add up to `seconds`. This one runs from a layer's routes until its last expert has landed. */
  readonly readingSeconds: number;
  /** From there to the next routes: the last experts, attention, the router, the head, any wait for a streamed layer. */
  readonly betweenSeconds: number;
  /** All that the drives delivered: also wrong guesses, embedding rows and streamed layers. */
  readonly bytesRead: number;
  readonly expertReads: number;
  readonly cacheHits: number;
  /** The SHA-256 of the last logits. */
  readonly digest: string;
}

export interface Decode {
  readonly tokens: number;
  /** These come first, a pass each, and fill the cache. */
  readonly warmUpTokens: number;
  /** Of each timed pass. All are accepted, so the speed is a ceiling for any drafter. */
  readonly drafts?: number;
  /** Positions before the first token. Their state is noise, and nothing is computed for them. */
  readonly depth?: number;
}

export interface Batch {
  readonly sequences: number;
  /** Of each conversation. The prompt's pass gives the first of its `tokens`. */
  readonly promptTokens: number;
  readonly tokens: number;
  /** Each starts when the one before it has ended. */
  readonly inTurn?: boolean;
}

/** Its `tokens` are those that all conversations generated, and its `digest` is of all their last logits. */
export interface SharedMeasurement extends Measurement {
  readonly passes: readonly { readonly sequences: number; readonly rows: number; readonly seconds: number }[];
  /** The most that the sequences held at once. */
  readonly sequenceBytes: number;
}
