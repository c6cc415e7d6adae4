// Kimi K3's vision tower and projector. A row is a patch, and in the end a token: 2 x 2 patches.
import { type Weights, weightRows } from "@k3-engine/kernels";
import type { Pixels } from "@k3-engine/tokenizer";
import { addTo, copyTo, gelu, linear, rmsNorm, rotate } from "../compute/functions.ts";
import type { Queue, Value } from "../compute/queue.ts";
import { columnsOf, rowsOf } from "../compute/views.ts";
import { type Grid, placeOf, readPatch } from "../images/preprocess.ts";
import type { Loaded } from "../weights/spec.ts";
import type { BlockSpec, ProjectorSpec, Tower } from "./tower-config.ts";

/** Moonshot's code gives these norms no eps, so they have PyTorch's default for float32. */
const NORM_EPS = 2 ** -23;
const ROPE_BASE = 10_000;
/** What treats each patch alone takes this many at a time, so that its wide values stay small. */
const RUN_ROWS = 4096;
/** Queries that share one reading of a head's keys: whole tiles on the CPU and the GPU. */
const QUERY_ROWS = 1920;

export interface TowerWeights {
  readonly proj: Float32Array;
  readonly pos_emb: Float32Array;
  readonly layers: AsyncIterable<Loaded<BlockSpec>>;
  readonly output: Loaded<ProjectorSpec>;
}

/** The embedding rows of an image that was fitted to `grid`. */
export async function runTower(
  tower: Tower,
  w: TowerWeights,
  image: Pixels,
  grid: Grid,
  queue: Queue,
): Promise<Float32Array> {
  const { vt_hidden_size: channels, qkv_hidden_size: qkv, vt_num_attention_heads: heads } = tower.config;
  const d = qkv / heads;
  const patches = grid.rows * grid.columns;

  async function embed(x: Value): Promise<void> {
    using _weights = queue.scratch.scope();
    const [size, padded] = [w.proj.length / channels, paddedPatchSize(tower)];
    const values = writeRows(channels, padded, (into, row) => into.set(w.proj.subarray(row * size, (row + 1) * size)));
    const proj: Weights = { format: "f32", rows: channels, columns: padded, values };
    for (const [run, first] of runsOf(x)) {
      const place = (row: number): number[] => placeOf(first + row, grid);
      linear(
        writeRows(run.rows, padded, (into, row) => readPatch(image, place(row), tower.pixels, into)),
        proj,
        run,
      );
      addTo(
        run,
        writeRows(run.rows, channels, (into, row) => position(place(row), into)),
      );
      await queue.finish();
    }
  }

  /** Samples the learned table bilinearly, with the image stretched over all of it. */
  function position([row, column]: readonly number[], into: Float32Array): void {
    const { init_pos_emb_height: height, init_pos_emb_width: width } = tower.config;
    for (const [y, yShare] of neighbours(row, grid.rows, height)) {
      for (const [x, xShare] of neighbours(column, grid.columns, width)) {
        const [at, share] = [(y * width + x) * channels, yShare * xShare];
        for (let c = 0; c < channels; c++) into[c] += share * w.pos_emb[at + c];
      }
    }
  }

  /** A head's pairs of channels turn by the patch's column and by its row, alternately. */
  function ropeTable(): Value {
    const frequencies = Array.from({ length: d / 2 }, (_, pair) => Math.fround(ROPE_BASE ** ((-4 * (pair >> 1)) / d)));
    return writeRows(patches, d, (into, patch) => {
      const [row, column] = placeOf(patch, grid);
      for (const [pair, frequency] of frequencies.entries()) {
        const angle = Math.fround((pair % 2 ? row : column) * frequency);
        into[pair] = Math.cos(angle);
        into[d / 2 + pair] = Math.sin(angle);
      }
    });
  }

  function attention(x: Value, { norm0, wqkv, wo }: Loaded<BlockSpec>, table: Value): void {
    using _values = queue.scratch.scope();
    const h = rmsNorm(x, norm0, NORM_EPS);
    const attended = queue.value(patches, qkv);
    for (let head = 0; head < heads; head++) {
      using _head = queue.scratch.scope();
      const [q, k, v] = [0, 1, 2].map((third) => linear(h, weightRows(wqkv, third * qkv + head * d, d)));
      for (const each of [q, k]) rotate(each, table, { adjacent: true });
      copyTo(columnsOf(attended, head * d, d), attendToAll(q, k, v));
    }
    addTo(x, linear(attended, wo, h));
  }

  function feedForward(x: Value, { norm1, fc0, fc1 }: Loaded<BlockSpec>): void {
    for (const [run] of runsOf(x)) addTo(run, linear(gelu(linear(rmsNorm(run, norm1, NORM_EPS), fc0), "tanh"), fc1));
  }

  async function project(
    x: Value,
    { final_layernorm, proj0, proj2, post_norm }: Loaded<ProjectorSpec>,
  ): Promise<Float32Array> {
    const rows = new Float32Array(grid.tokens * proj2.rows);
    for (const [run, first] of runsOf(x)) {
      const merged = reshape(rmsNorm(run, final_layernorm, NORM_EPS, run), run.rows / 4);
      const y = linear(gelu(linear(merged, proj0), "erf"), proj2);
      const into = rows.subarray((first / 4) * y.columns, (first / 4 + y.rows) * y.columns);
      queue.record({ kind: "read", x: rmsNorm(y, post_norm, tower.config.projector_ln_eps, y), into });
      await queue.finish();
    }
    return rows;
  }

  function writeRows(rows: number, columns: number, fill: (into: Float32Array, row: number) => void): Value {
    const values = new Float32Array(rows * columns);
    for (let row = 0; row < rows; row++) fill(values.subarray(row * columns, (row + 1) * columns), row);
    return queue.write(values, columns);
  }

  const x = queue.value(patches, channels);
  await embed(x);
  const table = ropeTable();
  for await (const block of w.layers) {
    attention(x, block, table);
    feedForward(x, block);
  }
  return project(x, w.output);
}

/** The most that `runTower` holds of its scratch, for an image of this many tokens. */
export function towerScratchBytes(tower: Tower, tokens: number): number {
  const {
    vt_hidden_size: channels,
    qkv_hidden_size: qkv,
    vt_intermediate_size: inner,
    text_hidden_size,
  } = tower.config;
  const [patches, d] = [4 * tokens, qkv / tower.config.vt_num_attention_heads];
  const run = Math.min(patches, RUN_ROWS);
  const stages = [
    (channels + run) * paddedPatchSize(tower) + run * channels,
    patches * (channels + qkv + 4 * d),
    run * (2 * channels + inner),
    run * (channels + text_hidden_size / 4),
  ];
  // The last term is for aligning each value.
  return 4 * (patches * (channels + d) + Math.max(...stages)) + 4096;
}

/** A product takes a multiple of 32 columns. */
function paddedPatchSize({ config }: Tower): number {
  return Math.ceil((3 * config.patch_size ** 2) / 32) * 32;
}

/**
 * One head's attention without a mask. A sequence's last row sees every position, and the kernels tile over the heads
 * that share their keys. So a run of queries goes in as the heads of one such row.
 */
function attendToAll(q: Value, keys: Value, values: Value): Value {
  const out = q.queue.value(q.rows, values.columns);
  const scale = 1 / Math.sqrt(q.columns);
  for (let first = 0; first < q.rows; first += QUERY_ROWS) {
    const heads = Math.min(QUERY_ROWS, q.rows - first);
    const [queries, results] = [q, out].map((all) => reshape(rowsOf(all, first, heads), 1));
    q.queue.record({ kind: "attend", heads, kvHeads: 1, q: queries, keys, values, scale, out: results });
  }
  return out;
}

/** Each run with its first row. The values that are made for one end with it. */
function* runsOf(x: Value): Generator<[Value, number]> {
  for (let first = 0; first < x.rows; first += RUN_ROWS) {
    using _values = x.queue.scratch.scope();
    yield [rowsOf(x, first, Math.min(RUN_ROWS, x.rows - first)), first];
  }
}

/** Of a value without gaps. */
function reshape(x: Value, rows: number): Value {
  const columns = (x.rows * x.columns) / rows;
  return { ...x, rows, columns, stride: columns };
}

/** The two entries of a table's axis that lie around a patch's centre, each with its share. */
function neighbours(patch: number, patches: number, entries: number): [entry: number, share: number][] {
  const at = Math.max(0, ((patch + 0.5) * entries) / patches - 0.5);
  const below = Math.floor(at);
  return [
    [below, 1 - (at - below)],
    [Math.min(below + 1, entries - 1), at - below],
  ];
}
