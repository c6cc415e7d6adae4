// What a model needs of memory, found without reading a weight.
import type { Backend, Op } from "@k3-engine/kernels";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import type { Architecture } from "../models/architecture.ts";
import { towerScratchBytes } from "../models/tower.ts";
import type { Tower } from "../models/tower-config.ts";
import { sum } from "../numbers.ts";
import { Barrier, type Supply } from "../pass/barrier.ts";
import { forward } from "../pass/forward.ts";
import { Pass } from "../pass/pass.ts";
import { Sequence } from "../state/sequence.ts";
import { GROWTH_ROWS } from "../state/state.ts";
import { type Parts, partsOf } from "../weights/part.ts";
import { type Matrix, stateLayoutOf } from "../weights/spec.ts";
import { STREAM_SLOTS } from "../weights/trunk.ts";

export interface Footprint {
  readonly layerBytes: readonly number[];
  readonly outputBytes: number;
  /** A sequence's state before its first token, and what each token adds. */
  readonly sequenceBytes: number;
  readonly tokenBytes: number;
  /** What is logged of each draft row. */
  readonly draftRowBytes: number;
  /** The values of one row in a pass, and of one row of logits. */
  readonly rowBytes: number;
  readonly logitBytes: number;
  /** What a row costs outside those values: its embedding and its rows of tables on the way in. */
  readonly rowOverheadBytes: number;
  /** The widest input of a product, which the kernels pack a few rows at a time. */
  readonly packedRowBytes: number;
  readonly expertBytes: number;
  readonly expertCount: number;
  readonly expertsPerLayer: number;
  readonly expertsPerToken: number;
  /** What the vision tower takes while it runs on an image of this many tokens. */
  imageBytes?(tokens: number): number;
}

const DRY_ROWS = 64;

/** `expertBytes` is for checkpoints whose experts are not of the smallest type that the model allows. */
export async function footprintOf(architecture: Architecture, parts: Parts, expertBytes?: number): Promise<Footprint> {
  const { embedding, layers, experts, tower } = architecture;
  const state = stateLayoutOf(layers);
  const logitBytes = 4 * embedding.rows;
  const { peakBytes, widestInput, logBytes } = await dryRun(architecture, parts);
  return {
    layerBytes: parts.layers.map((part) => part.byteLength),
    outputBytes: parts.output.byteLength,
    sequenceBytes: state.fixedBytes,
    tokenBytes: (state.bytes(GROWTH_ROWS) - state.fixedBytes) / GROWTH_ROWS,
    draftRowBytes: logBytes,
    rowBytes: Math.ceil(peakBytes / DRY_ROWS),
    logitBytes,
    rowOverheadBytes: 4 * (embedding.columns + sum(tableWidths(architecture))),
    packedRowBytes: 4 * widestInput,
    expertBytes: expertBytes ?? (experts.layers.length > 0 ? experts.assumedBytes : 0),
    expertCount: experts.layers.length * experts.count,
    expertsPerLayer: experts.count,
    expertsPerToken: experts.perToken,
    imageBytes: typeof tower === "object" ? (tokens) => imageBytesOf(tower, tokens) : undefined,
  };
}

export function imageBytesOf(tower: Tower, tokens: number): number {
  const { layers, output } = partsOf(tower, true, () => "BF16");
  const { input, config } = tower;
  // The slots, and as much again on its way into them.
  const weights =
    2 * (STREAM_SLOTS * layers[0].byteLength + output.byteLength) + 4 * (input.proj.length + input.pos_emb.length);
  // A token's row and RoPE table on the host, and its pixels as they come, half resized, resized and padded.
  const tokenBytes =
    4 * config.text_hidden_size +
    (16 * config.qkv_hidden_size) / config.vt_num_attention_heads +
    64 * config.patch_size ** 2;
  return weights + towerScratchBytes(tower, tokens) + tokens * tokenBytes;
}

export function tableWidths({ tables }: Architecture): number[] {
  return tables?.matrices.map(({ columns }) => columns * tables.rowsPerToken) ?? [];
}

/** Runs the model's own forward pass on a backend that does nothing, so the plan cannot drift from the model. */
async function dryRun(
  architecture: Architecture,
  parts: Parts,
): Promise<Record<"peakBytes" | "widestInput" | "logBytes", number>> {
  let widestInput = 0;
  const memory = { byteLength: Number.POSITIVE_INFINITY, free: (): void => {} };
  const backend: Backend = {
    name: "dry run",
    allocate: (byteLength) => ({ ...memory, byteLength }),
    wrap: () => memory,
    run: async (ops: readonly Op[]) => {
      for (const op of ops) if (op.kind === "linear") widestInput = Math.max(widestInput, op.x.columns);
    },
    [Symbol.asyncDispose]: async () => {},
  };
  const supply: Supply = { wantsGuess: () => true, guess: () => {}, deliver: async () => {} };
  const scratch = new Scratch({ ...backend, allocate: () => memory });
  const queue = new Queue(backend, scratch, true);
  const sequence = new Sequence(backend, stateLayoutOf(architecture.layers));
  const segment = { sequence, tokens: Array(DRY_ROWS).fill(0), logitRows: 1, draftRows: 1 };
  const at = { memory, byteOffset: 0 };
  const readRows = async ({ columns }: Matrix): Promise<Float32Array> => new Float32Array(DRY_ROWS * columns);
  const tables = tableWidths(architecture).map(async (columns) => new Float32Array(DRY_ROWS * columns));
  await forward(
    architecture,
    { layers: parts.layers.map((part) => part.bind(at)), output: parts.output.bind(at) },
    new Pass([segment], queue, new Barrier(architecture.experts, supply), readRows, tables),
  );
  await queue.finish();
  return { peakBytes: scratch.peakBytes, widestInput, logBytes: sequence.logBytes };
}
