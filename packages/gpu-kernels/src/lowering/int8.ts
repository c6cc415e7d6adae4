// Lowers a product with int8 weights to the integer kernels of kernels/int8.metal.
import { type Address, type Op, type Weights, weightRows } from "@k3-engine/kernels";
import { realigned, valueBytes } from "./alignment.ts";
import { type Binding, input, output, type Recorder } from "./dispatch.ts";
import { bindBytes, isAligned } from "./matrices.ts";
import { rowPieces, weightPieces } from "./pieces.ts";
import { LEAST_WIDE_TILES } from "./row-limits.ts";
import { columnsOf, rowsOf, written } from "./views.ts";

/** Longer rows could overflow a 32-bit sum. */
const MOST_COLUMNS = 2 ** 17;
/** The most columns that a tile stages at once. */
const PADDING_COLUMNS = 256;
const MOST_ROUNDED_BYTES = 32 * 2 ** 20;

const ONE = { kernel: "int8_one", rows: 1, outputs: 8 };
const NARROW = { kernel: "int8_narrow", rows: 16, outputs: 32 };
const WIDE = { kernel: "int8_wide", rows: 64, outputs: 128 };

/** The answer depends on nothing that differs between a row alone and among others. */
export function isInt8Product({ weights, exact }: Op<"linear">): boolean {
  return !exact && weights.format === "int8" && weights.columns <= MOST_COLUMNS;
}

/** The products share their `x`, which is rounded once if it fits. */
export function lowerInt8(ops: readonly Op<"linear">[], recorder: Recorder): void {
  const [{ x: allRows }] = ops;
  const { columns } = allRows;
  const paddedColumns = Math.ceil(columns / PADDING_COLUMNS) * PADDING_COLUMNS;
  const pieces = ops.flatMap(({ weights, out }) =>
    weightPieces(weights).map(({ first, count }) => ({
      weights: weightRows(weights, first, count),
      out: columnsOf(out, first, count),
    })),
  );
  if (pieces.length === 0 || allRows.rows === 0) return;
  const largest = pieces.reduce((a, b) => (b.weights.rows > a.weights.rows ? b : a)).weights;
  const ofRows = rowPieces(allRows, largest, MOST_ROUNDED_BYTES / (2 * paddedColumns));
  const rounded = recorder.temporary(ofRows[0].count * 2 * paddedColumns);
  const xScales = recorder.temporary(ofRows[0].count * 4);
  let aligned: Binding | undefined;

  for (const piece of pieces) {
    let { weights } = piece;
    if (weights.values.byteOffset % 16 !== 0) {
      aligned ??= recorder.temporary(valueBytes(largest));
      weights = realigned(weights, aligned, recorder);
    }
    const matrix = [
      bindBytes(weights.values, valueBytes(weights)),
      bindBytes(weights.scales as Address, weights.rows * 4),
    ];
    for (const { first, count } of ofRows) {
      const [x, out] = [rowsOf(allRows, first, count), rowsOf(piece.out, first, count)];
      if (piece === pieces[0] || ofRows.length > 1) {
        recorder.dispatch({
          kernel: "round_rows",
          args: [count, columns, paddedColumns, x.stride, Number(isAligned(x))],
          buffers: [input(x), written(rounded), written(xScales)],
          groups: [count],
        });
      }
      const shape = chooseShape(count, weights);
      recorder.dispatch({
        kernel: shape.kernel,
        args: [count, columns, out.columns, out.stride],
        buffers: [rounded, xScales, ...matrix, output(out)],
        groups: [Math.ceil(count / shape.rows), Math.ceil(out.columns / shape.outputs)],
      });
    }
  }
}

function chooseShape(rows: number, weights: Weights): typeof ONE {
  if (rows <= 2) return ONE;
  const wideTiles = Math.ceil(rows / WIDE.rows) * Math.ceil(weights.rows / WIDE.outputs);
  return rows > 2 * NARROW.rows && wideTiles >= LEAST_WIDE_TILES ? WIDE : NARROW;
}
