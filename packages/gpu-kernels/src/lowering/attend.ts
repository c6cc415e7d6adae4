// Attention, cut into passes whose temporaries fit. kernels/attend.metal describes the four steps of a pass.
import type { Op, Tensor } from "@k3-engine/kernels";
import { type Binding, floatBits, input, output, type Recorder } from "./dispatch.ts";
import { isAligned } from "./matrices.ts";
import { ATTEND_SCRATCH_BYTES, LEAST_LARGE_TILES, MOST_GRID_ROWS } from "./row-limits.ts";
import { columnsOf, rowsOf, written } from "./views.ts";

const CHUNK_POSITIONS = 512;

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

/** What rows attend to: the entries that `chosen` lists, or else the last `window` positions up to their own. */
interface Source {
  readonly keys: Tensor;
  readonly values: Tensor;
  readonly chosen?: Tensor;
  readonly window: number;
}

/** Some rows against what they see of a source, from place `start` to `end`. Only a single row ever needs several. */
interface Pass {
  readonly source: Source;
  readonly firstRow: number;
  readonly rows: number;
  readonly start: number;
  readonly end: number;
  readonly resumes: boolean;
  readonly pauses: boolean;
}

function sourcesOf(op: Op<"attend" | "attendChosen">): Source[] {
  const windowed = (keys: Tensor, values: Tensor): Source => {
    return { keys, values, window: Math.min(op.window || keys.rows, keys.rows) };
  };
  if (op.kind === "attend") return [windowed(op.keys, op.values)];
  const { entries, chosen, recent } = op;
  const valuesOf = (keys: Tensor): Tensor => columnsOf(keys, 0, op.out.columns / op.heads);
  const listed = { keys: entries, values: valuesOf(entries), chosen, window: chosen.columns };
  return recent ? [listed, windowed(recent, valuesOf(recent))] : [listed];
}

export function lowerAttend(op: Op<"attend" | "attendChosen">, r: Recorder): void {
  const { q, heads, out } = op;
  const sources = sourcesOf(op);
  const seenThrough = ({ keys, chosen, window }: Source, rows: number): number =>
    chosen ? window : Math.min(window, keys.rows - q.rows + rows);
  const chunksThrough = (rows: number): number =>
    Math.ceil(Math.max(...sources.map((source) => seenThrough(source, rows))) / CHUNK_POSITIONS);
  // For one chunk of one row.
  const scoreBytes = heads * CHUNK_POSITIONS * 4;
  const totalBytes = heads * 8;
  const sumBytes = heads * Math.ceil(out.columns / heads / 4) * 16;
  const carriedBytes = sources.length > 1 ? out.columns * 16 : 0;
  const fitting = Math.max(1, Math.floor(ATTEND_SCRATCH_BYTES / (scoreBytes + totalBytes + sumBytes + carriedBytes)));
  const room = Math.min(fitting, MOST_GRID_ROWS, q.rows * chunksThrough(q.rows));
  const scratch: Scratch = {
    scores: r.temporary(room * scoreBytes),
    totals: r.temporary(room * totalBytes),
    sums: r.temporary(room * sumBytes),
    carried: r.temporary(room * carriedBytes || (chunksThrough(q.rows) > room ? out.columns * 16 : 16)),
  };

  for (let firstRow = 0, rows = 0; firstRow < q.rows; firstRow += rows) {
    // Later rows have more chunks, so the count that the first row allows is checked against its last.
    const hoped = Math.min(q.rows - firstRow, Math.ceil(room / chunksThrough(firstRow + 1)));
    rows = Math.max(1, Math.min(hoped, Math.floor(room / chunksThrough(firstRow + hoped))));
    for (const [index, source] of sources.entries()) {
      const seen = seenThrough(source, firstRow + rows);
      for (let start = 0; start < seen; start += room * CHUNK_POSITIONS) {
        const end = Math.min(seen, start + room * CHUNK_POSITIONS);
        const [resumes, pauses] = [index > 0 || start > 0, index < sources.length - 1 || end < seen];
        lowerPass(op, { source, firstRow, rows, start, end, resumes, pauses }, scratch, r);
      }
    }
  }
}

/** What a pass binds of its source, and how many of those places lie up to its first row. */
function boundBy({ source, firstRow, rows, start, end }: Pass, allRows: number): Source & { firstLength: number } {
  if (source.chosen) {
    const chosen = columnsOf(rowsOf(source.chosen, firstRow, rows), start, end - start);
    return { ...source, chosen, window: end - start, firstLength: end - start };
  }
  const firstEnd = source.keys.rows - allRows + firstRow + 1;
  const first = Math.max(0, firstEnd - source.window) + start;
  const count = rows === 1 ? end - start : firstEnd + rows - 1 - first;
  const [keys, values] = [rowsOf(source.keys, first, count), rowsOf(source.values, first, count)];
  return { keys, values, window: source.window, firstLength: Math.min(count, firstEnd - first) };
}

function lowerPass(
  op: Op<"attend" | "attendChosen">,
  pass: Pass,
  { scores, totals, sums, carried }: Scratch,
  r: Recorder,
): void {
  const { heads, sinks } = op;
  const { firstRow, rows } = pass;
  const kvHeads = op.kind === "attend" ? op.kvHeads : 1;
  const [q, out] = [rowsOf(op.q, firstRow, rows), rowsOf(op.out, firstRow, rows)];
  const { keys, values, chosen, window, firstLength } = boundBy(pass, op.q.rows);
  const [keyWidth, valueWidth] = [q.columns / heads, out.columns / heads];
  const positions = pass.end - pass.start;
  const chunks = Math.ceil(positions / CHUNK_POSITIONS);
  // A GPU may refuse to bind nothing.
  const bound = (x?: Tensor): Binding => input(x?.rows ? x : q);

  const sharing = Math.ceil(heads / kvHeads);
  const largeTiles = rows * kvHeads * Math.max(1, sharing / LARGE.heads) * Math.ceil(positions / LARGE.columns);
  const tile = sharing > SMALL.heads && largeTiles >= LEAST_LARGE_TILES ? LARGE : SMALL;
  const headTiles = Math.ceil(sharing / tile.heads);
  const seen = [firstLength, window, chosen ? 1 : 0, chosen?.stride ?? 0, keys.rows];
  const alignedKeys = isAligned(q) && isAligned(keys) && keyWidth % 4 === 0;
  const alignedValues = isAligned(values) && valueWidth % 4 === 0;
  const layout = [q.stride, keys.stride, values.stride, Number(alignedKeys), Number(alignedValues)];
  const args = [...seen, chunks, heads, kvHeads, headTiles, keyWidth, valueWidth, ...layout, floatBits(op.scale)];
  r.dispatch({
    kernel: tile.scores,
    args,
    buffers: [input(q), bound(keys), bound(chosen), written(scores)],
    groups: [Math.ceil(positions / tile.columns), rows, kvHeads * headTiles],
  });
  r.dispatch({
    kernel: "attend_powers",
    args,
    buffers: [bound(chosen), written(scores), written(totals)],
    groups: [chunks, rows, Math.ceil(heads / 4)],
  });
  r.dispatch({
    kernel: tile.values,
    args,
    buffers: [scores, bound(values), bound(chosen), written(sums)],
    groups: [chunks * Math.ceil(valueWidth / tile.columns), rows, kvHeads * headTiles],
  });
  const switches = [sinks !== undefined, pass.resumes, pass.pauses].map(Number);
  r.dispatch({
    kernel: "attend_merge",
    args: [firstLength, window, chunks, heads, valueWidth, out.stride, ...switches],
    buffers: [totals, sums, bound(sinks), written(carried), output(out)],
    groups: [Math.ceil(out.columns / 128), rows],
  });
}
