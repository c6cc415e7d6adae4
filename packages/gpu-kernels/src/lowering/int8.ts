// Lowers a product with int8 weights to the integer kernels of kernels/int8.metal.
import { type Address, type Op, type Weights, weightRows } from "@k3-engine/kernels";
import { realigned, valueBytes } from "./alignment.ts";
import { input, output, type Recorder } from "./dispatch.ts";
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

export function lowerInt8(op: Op<"linear">, recorder: Recorder): void {
  const { columns } = op.x;
  const paddedColumns = Math.ceil(columns / PADDING_COLUMNS) * PADDING_COLUMNS;
  const ofWeights = weightPieces(op.weights);
  if (ofWeights.length === 0 || op.x.rows === 0) return;
  const largest = weightRows(op.weights, ofWeights[0].first, ofWeights[0].count);
  const ofRows = rowPieces(op.x, largest, MOST_ROUNDED_BYTES / (2 * paddedColumns));
  const rounded = recorder.temporary(ofRows[0].count * 2 * paddedColumns);
  const xScales = recorder.temporary(ofRows[0].count * 4);
  const aligned = op.weights.values.byteOffset % 16 === 0 ? undefined : recorder.temporary(valueBytes(largest));

  for (const piece of ofWeights) {
    let weights = weightRows(op.weights, piece.first, piece.count);
    if (aligned) weights = realigned(weights, aligned, recorder);
    const matrix = [
      bindBytes(weights.values, valueBytes(weights)),
      bindBytes(weights.scales as Address, piece.count * 4),
    ];
    for (const { first, count } of ofRows) {
      const x = rowsOf(op.x, first, count);
      const out = columnsOf(rowsOf(op.out, first, count), piece.first, piece.count);
      if (piece.first === 0 || ofRows.length > 1) {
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
