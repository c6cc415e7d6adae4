// Shares out memory before anything loads: to the trunk, sequences, a pass, read buffers, and the rest to the cache.
import { MemoryError } from "../errors.ts";
import { gigabytes, sum } from "../numbers.ts";
import { GROWTH_ROWS } from "../state/state.ts";
import { PIECE_BYTES, PIECES_IN_FLIGHT } from "../weights/pieces.ts";
import { STREAM_SLOTS } from "../weights/trunk.ts";
import type { Footprint } from "./footprint.ts";

export interface MemoryRequest {
  /** The most that the whole process may use. */
  readonly budgetBytes: number;
  /** What set the budget, for messages. */
  readonly budgetSource: string;
  /** What the process holds already. */
  readonly processBytes: number;
  /** Default: all that is left. */
  readonly cacheBytes?: number;
  readonly promptTokens: number;
  readonly totalTokens: number;
  /** No one sequence is longer. Memory for tokens beyond it only lets more run together, and is not required. */
  readonly contextTokens?: number;
  /** What is free on a GPU that has memory of its own. */
  readonly gpuBytes?: number;
  /** A GPU computes in the host's memory. */
  readonly sharesWithGpu?: boolean;
  readonly wire?: boolean;
}

/** How a model shares out its memory. */
export interface MemoryPlan {
  /** The most that the process may use. */
  readonly budgetBytes: number;
  /** What set that limit, in words. */
  readonly budgetSource: string;
  /** The sum of `bytes`: the most that the process will hold. */
  readonly totalBytes: number;
  readonly bytes: Readonly<Record<"process" | "trunk" | "sequences" | "pass" | "readBuffers" | "cache", number>>;
  /** The layers that do not fit, and are read again in every pass. */
  readonly streamedLayers: readonly number[];
  /** Their size in memory. */
  readonly streamedBytes: number;
  /** Set where an `exact` trunk is packed, without loss, into 77% of its size. */
  readonly isPacked?: boolean;
  /** A longer prompt takes several sweeps over the experts. */
  readonly passRows: number;
  /** Experts that may be in flight or in use at once, beside those in the cache. */
  readonly bufferedExperts: number;
  /** On the host and on a GPU together. */
  readonly cachedExperts: number;
  /** So many more are cached while sequences and a pass leave their memory unused. Absent if the cache cannot grow. */
  readonly spareExperts?: number;
  /** What is kept out of swap, where the system allows it. "experts" means the trunk, the read buffers and the cache. */
  readonly wired: "nothing" | "trunk" | "experts";
  /** For a GPU with memory of its own. The sizes above then count the host's memory alone. */
  readonly card?: CardPlan;
}

/** How a GPU's own memory is shared out. */
export interface CardPlan extends Pick<MemoryPlan, "budgetBytes" | "budgetSource" | "totalBytes" | "cachedExperts"> {
  readonly bytes: Readonly<Record<"trunk" | "sequences" | "pass" | "cache", number>>;
  /** The layers that lie in the host's memory, and cross the bus in every pass. */
  readonly hostLayers: readonly number[];
}

/** For the JavaScript heap to breathe in, thread stacks, and the like. */
const SLACK_BYTES = 96 * 2 ** 20;
export const MAX_PASS_ROWS = 32_768;
/** The CPU kernels pack no more rows of an input at once. */
const PACKED_ROWS = 256;
/** Twice K3's 16 keeps the drives busy while a wide pass computes. */
export const BUFFERED_EXPERTS = 32;
const EARLY_BUFFERED_EXPERTS = 6;
const FEWEST_BUFFERED_EXPERTS = 2;
const LONG_PROMPT_ROWS = 512;
const ROWS_PER_READ = 16;
/** A sweep over the experts costs far more than streaming a few layers, so a pass may take this much from the trunk. */
export const PASS_SHARE = 0.4;

/** For a GPU's kernels and staging. Attention's temporaries alone reach 160 MiB at K3's shapes. */
export function temporaryBytes(budgetBytes: number): number {
  return Math.min(256 * 2 ** 20, Math.floor(budgetBytes / 32));
}

export function sequenceBytes(model: Footprint, tokens: number): number {
  return model.sequenceBytes + Math.ceil(tokens / GROWTH_ROWS) * GROWTH_ROWS * model.tokenBytes;
}

/** What the trunk leaves to the cache, for the vision tower to borrow where a pass's memory is too small for it. */
export function imageReserveBytes(
  model: Footprint,
  { promptTokens }: MemoryRequest,
  passRows: number,
  freeBytes: number,
): number {
  const bytes = model.imageBytes?.(Math.min(promptTokens, MAX_PASS_ROWS)) ?? 0;
  return Math.max(0, Math.min(bytes - passRows * model.rowBytes, freeBytes));
}

/** An expert's buffer has room for any alignment. */
export function expertBufferBytes({ expertBytes }: Pick<Footprint, "expertBytes">): number {
  return expertBytes && expertBytes + 8192;
}

/** How many of a layer's experts the drives can read while the trunk computes a pass of so many rows. */
export function readAheadExperts(expertsPerLayer: number, rows: number): number {
  return rows < LONG_PROMPT_ROWS ? 0 : Math.min(expertsPerLayer, Math.floor(rows / ROWS_PER_READ));
}

/** `expertsElsewhere` are cached on a GPU, and need no room here. */
export function makePlan(model: Footprint, request: MemoryRequest, expertsElsewhere = 0): MemoryPlan {
  const cacheable = model.expertCount - expertsElsewhere;
  const { budgetBytes, budgetSource } = request;
  const { layerBytes, outputBytes } = model;
  const bufferBytes = expertBufferBytes(model);
  // On its way to a GPU a row also lies in staging, which is up to twice as large as it need be.
  const rowBytes = model.rowBytes + (request.sharesWithGpu ? 3 : 1) * model.rowOverheadBytes;
  const layersBytes = sum(layerBytes);
  const trunkBuffers = Math.min((STREAM_SLOTS * PIECES_IN_FLIGHT + 1) * PIECE_BYTES, 2 * (layersBytes + outputBytes));

  // First the least that can work. Each part then grows from what is free, in order of need.
  const leastLayersBytes = layersBytesWith(layerBytes, layerBytes.length);
  const leastTokens = Math.min(request.totalTokens, request.contextTokens ?? Infinity);
  const bytes = {
    process: request.processBytes + SLACK_BYTES,
    trunk: outputBytes + Math.min(layersBytes, leastLayersBytes),
    sequences: sequenceBytes(model, leastTokens),
    pass: rowBytes + 4 * model.logitBytes + Math.min(PACKED_ROWS, request.promptTokens) * model.packedRowBytes,
    readBuffers: trunkBuffers + FEWEST_BUFFERED_EXPERTS * bufferBytes,
    cache: Math.min(request.cacheBytes ?? 0, cacheable * bufferBytes),
  };
  if (request.sharesWithGpu) bytes.pass += temporaryBytes(budgetBytes);
  const free = (): number => budgetBytes - sum(Object.values(bytes));
  if (free() < 0) throw refusal(bytes, { ...request, totalTokens: leastTokens });
  bytes.sequences = Math.min(sequenceBytes(model, request.totalTokens), bytes.sequences + Math.floor(free() / 2));

  const grow = (part: keyof typeof bytes, stepBytes: number, most: number, roomBytes: number): number => {
    const steps = stepBytes && Math.max(0, Math.min(most, Math.floor(roomBytes / stepBytes)));
    bytes[part] += steps * stepBytes;
    return steps;
  };
  const leftByWholeTrunk = (): number => free() - (outputBytes + layersBytes - bytes.trunk);
  // A further sweep costs more than few buffers do, so rows come before all but the first few of those.
  const moreBuffers = (most: number): number =>
    grow("readBuffers", bufferBytes, most, Math.max(leftByWholeTrunk(), free() / 8));
  const mostBuffers = Math.min(BUFFERED_EXPERTS, model.expertCount);
  let bufferedExperts = FEWEST_BUFFERED_EXPERTS;
  bufferedExperts += moreBuffers(Math.min(mostBuffers, EARLY_BUFFERED_EXPERTS) - bufferedExperts);
  const moreRows = Math.min(request.promptTokens, MAX_PASS_ROWS) - 1;
  const passRows = 1 + grow("pass", rowBytes, moreRows, Math.max(leftByWholeTrunk(), free() * PASS_SHARE));
  bufferedExperts += moreBuffers(mostBuffers - bufferedExperts);

  const roomForLayers = bytes.trunk - outputBytes + free() - imageReserveBytes(model, request, passRows, free());
  let streamedCount = 0;
  while (layersBytesWith(layerBytes, streamedCount) > roomForLayers) streamedCount++;
  const streamedLayers = spread(layerBytes.length, streamedCount);
  bytes.trunk = outputBytes + layersBytesWith(layerBytes, streamedCount);

  // A trunk that does not stream gives its buffers back once it has loaded, before the parts that run are touched.
  const returnedBytes = streamedCount === 0 ? trunkBuffers : 0;
  bytes.readBuffers -= returnedBytes;
  if (request.cacheBytes === undefined) grow("cache", bufferBytes, cacheable, free());
  // A long prompt borrows the cache's buffers to read ahead, and needs its own only where the cache is too small.
  const cachedExperts = bufferBytes && Math.floor(bytes.cache / bufferBytes);
  const lacking = readAheadExperts(model.expertsPerLayer, passRows) - bufferedExperts - cachedExperts;
  bufferedExperts += grow("readBuffers", bufferBytes, lacking, free());
  bytes.readBuffers += Math.max(0, returnedBytes - (bytes.sequences + bytes.pass + bytes.readBuffers + bytes.cache));
  const wired = request.wire === false ? "nothing" : request.sharesWithGpu ? "experts" : "trunk";
  // Buffers are wired once, and a cache that kept growing and shrinking would trade them for unwired ones.
  const mayGrow = request.cacheBytes === undefined && wired !== "experts" && bufferBytes > 0;
  const idleBytes = bytes.sequences + (passRows - 1) * model.rowBytes;
  const spareExperts = mayGrow ? Math.min(cacheable - cachedExperts, Math.floor(idleBytes / bufferBytes)) : 0;
  return {
    budgetBytes,
    budgetSource,
    totalBytes: sum(Object.values(bytes)),
    bytes,
    streamedLayers,
    streamedBytes: sum(streamedLayers.map((layer) => layerBytes[layer])),
    passRows,
    bufferedExperts,
    cachedExperts,
    ...(spareExperts > 0 && { spareExperts }),
    wired,
  };
}

/**
 * Streamed layers lie evenly among the others, so that each has time to load. The first is the last to be chosen:
 * nothing computes while it loads, and K3's is nearly twice the size of any other, which both slots would have to be.
 */
export function spread(layers: number, count: number): number[] {
  if (count === layers) return [...Array(layers).keys()];
  return Array.from({ length: count }, (_, i) => Math.floor(((i + 1) * (layers - 1)) / count));
}

function layersBytesWith(layerBytes: readonly number[], streamedCount: number): number {
  const streamed = spread(layerBytes.length, streamedCount).map((layer) => layerBytes[layer]);
  return sum(layerBytes) - sum(streamed) + Math.min(STREAM_SLOTS, streamedCount) * Math.max(0, ...streamed);
}

function refusal(bytes: MemoryPlan["bytes"], { budgetBytes, budgetSource, totalTokens }: MemoryRequest): MemoryError {
  const needs = [
    `${gigabytes(bytes.trunk)} for the trunk, with its layers streamed`,
    `${gigabytes(bytes.sequences)} for ${totalTokens} tokens of context`,
    `${gigabytes(bytes.pass + bytes.readBuffers)} for a pass and its reads`,
    `${gigabytes(bytes.process)} for the process`,
    ...(bytes.cache > 0 ? [`${gigabytes(bytes.cache)} for the cache that was asked for`] : []),
  ];
  return new MemoryError(
    `This needs at least ${gigabytes(sum(Object.values(bytes)))} of memory, and there is ${gigabytes(budgetBytes)} ` +
      `(${budgetSource}):\n  ${needs.join("\n  ")}\n` +
      `${bytes.cache > 0 ? "Ask for a smaller cache, allow" : "Allow"} more memory, close other programs or use fewer tokens.`,
  );
}
