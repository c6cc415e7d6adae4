// Attention, cut into passes whose temporaries fit. kernels/attend.metal describes the four steps of a pass.
import type { Attend } from "@k3-engine/kernels";
import { type Binding, floatBits, input, output, type Recorder } from "./dispatch.ts";
import { isAligned } from "./matrices.ts";
import { ATTEND_SCRATCH_BYTES, LEAST_LARGE_TILES } from "./row-limits.ts";
import { rowsOf, written } from "./views.ts";

const CHUNK_POSITIONS = 512;
const MOST_GRID_ROWS = 65_535;

interface Tile {
  readonly scores: string;
  readonly values: string;
  readonly heads: number;
  readonly columns: number;
}

const SMALL: Tile = { scores: "attend_scores_small", values: "attend_values_small", heads: 32, columns: 32 };
const LARGE: Tile = { scores: "attend_scores_large", values: "attend_values_large", heads: 96, columns: 128 };

interface Scratch {
  readonly scores: Binding;
  readonly totals: Binding;
  readonly sums: Binding;
  readonly carried: Binding;
}

/** Some rows against the positions from `start` to `end`. Only a single row ever needs more than one pass. */
interface Pass {
  readonly firstRow: number;
  readonly rows: number;
  readonly start: number;
  readonly end: number;
}

export function lowerAttend(op: Attend, r: Recorder): void {
  const { q, keys, heads, out } = op;
  const earlier = keys.rows - q.rows;
  const chunksThrough = (rows: number): number => Math.ceil((earlier + rows) / CHUNK_POSITIONS);
  // For one chunk of one row.
  const scoreBytes = heads * CHUNK_POSITIONS * 4;
  const totalBytes = heads * 8;
  const sumBytes = heads * Math.ceil(out.columns / heads / 4) * 16;
  const fitting = Math.max(1, Math.floor(ATTEND_SCRATCH_BYTES / (scoreBytes + totalBytes + sumBytes)));
  const room = Math.min(fitting, MOST_GRID_ROWS, q.rows * chunksThrough(q.rows));
  const scratch: Scratch = {
    scores: r.temporary(room * scoreBytes),
    totals: r.temporary(room * totalBytes),
    sums: r.temporary(room * sumBytes),
    carried: r.temporary(chunksThrough(q.rows) > room ? out.columns * 16 : 16),
  };

  for (let firstRow = 0, rows = 0; firstRow < q.rows; firstRow += rows) {
    // Later rows have more chunks, so the count that the first row allows is checked against its last.
    const hoped = Math.min(q.rows - firstRow, Math.ceil(room / chunksThrough(firstRow + 1)));
    rows = Math.max(1, Math.min(hoped, Math.floor(room / chunksThrough(firstRow + hoped))));
    const positions = earlier + firstRow + rows;
    for (let start = 0; start < positions; start += room * CHUNK_POSITIONS) {
      lowerPass(op, { firstRow, rows, start, end: Math.min(positions, start + room * CHUNK_POSITIONS) }, scratch, r);
    }
  }
}

function lowerPass(op: Attend, { firstRow, rows, start, end }: Pass, scratch: Scratch, r: Recorder): void {
  const { heads, kvHeads } = op;
  const { scores, totals, sums, carried } = scratch;
  const [q, out] = [rowsOf(op.q, firstRow, rows), rowsOf(op.out, firstRow, rows)];
  const [keys, values] = [rowsOf(op.keys, start, end - start), rowsOf(op.values, start, end - start)];
  const [keyWidth, valueWidth] = [q.columns / heads, out.columns / heads];
  const firstLength = op.keys.rows - op.q.rows + firstRow + 1 - start;
  const chunks = Math.ceil(keys.rows / CHUNK_POSITIONS);

  const sharing = Math.ceil(heads / kvHeads);
  const largeTiles = rows * kvHeads * Math.ceil(keys.rows / LARGE.columns);
  const tile = sharing > SMALL.heads && largeTiles >= LEAST_LARGE_TILES ? LARGE : SMALL;
  const headTiles = Math.ceil(sharing / tile.heads);
  const shape = [firstLength, chunks, heads, kvHeads, headTiles, keyWidth, valueWidth];
  const alignedKeys = isAligned(q) && isAligned(keys) && keyWidth % 4 === 0;
  const alignedValues = isAligned(values) && valueWidth % 4 === 0;
  const layout = [q.stride, keys.stride, values.stride, Number(alignedKeys), Number(alignedValues)];
  const args = [...shape, ...layout, floatBits(op.scale)];
  r.dispatch({
    kernel: tile.scores,
    args,
    buffers: [input(q), input(keys), written(scores)],
    groups: [Math.ceil(keys.rows / tile.columns), rows, kvHeads * headTiles],
  });
  r.dispatch({
    kernel: "attend_powers",
    args,
    buffers: [written(scores), written(totals)],
    groups: [chunks, rows, Math.ceil(heads / 4)],
  });
  r.dispatch({
    kernel: tile.values,
    args,
    buffers: [scores, input(values), written(sums)],
    groups: [chunks * Math.ceil(valueWidth / tile.columns), rows, kvHeads * headTiles],
  });
  r.dispatch({
    kernel: "attend_merge",
    args: [firstLength, chunks, heads, valueWidth, out.stride, Number(start > 0), Number(firstLength > keys.rows)],
    buffers: [totals, sums, written(carried), output(out)],
    groups: [Math.ceil(out.columns / 128), rows],
  });
}
