// Lowers the operations that read one weight matrix.
import {
  type AbsorbKeys,
  type Address,
  type ExpandValues,
  type Linear,
  type Quantize,
  type Tensor,
  type Weights,
  weightBytes,
} from "@k3-engine/kernels";
import { type Binding, input, output, type Recorder } from "./dispatch.ts";
import { bindBytes, bindMatrix, chooseVariant, isAligned } from "./matrices.ts";

/** Of one dispatch: about a tenth of a second on a small Mac, whose watchdog ends long work. */
const MOST_MULTIPLIES = 2 ** 36;
/** Of one dispatch. A card uploads them at once if they lie on the host, and they keep the grid within its limits. */
const MOST_WEIGHTS = 2 ** 27;
const MOST_OUTPUTS = 2 ** 19;

const LINEAR_KERNELS = { one: "linear_one", two: "linear_two", tile: "linear_tile" };

export function lowerProduct(op: Linear | Quantize | AbsorbKeys | ExpandValues, recorder: Recorder): void {
  if (op.kind === "quantize") {
    inWeightPieces(op.weights, (first, count) => {
      quantize(weightRows(op.weights, first, count), weightRows(op.out, first, count), recorder);
    });
  } else if (op.kind === "linear") {
    inWeightPieces(op.weights, (first, count) => {
      const weights = weightRows(op.weights, first, count);
      const out = count === op.out.columns ? op.out : { ...moved(op.out, first * 4), columns: count };
      inRowPieces(op.x, weights, out, (x, outRows) => multiply(x, weights, outRows, 1, 0, recorder));
    });
  } else {
    inRowPieces(op.x, op.weights, op.out, (x, out) => {
      if (op.kind === "absorbKeys") absorbKeys(x, op, out, recorder);
      else multiply(x, op.weights, out, op.heads, op.keyRows, recorder);
    });
  }
}

function moved<T extends Address>(at: T, bytes: number): T {
  return { ...at, byteOffset: at.byteOffset + bytes };
}

function weightRows(weights: Weights, first: number, rows: number): Weights {
  if (rows === weights.rows) return weights;
  const skipped = weightBytes(weights.format, first, weights.columns);
  const scales = weights.scales && moved(weights.scales, skipped.scales);
  return { ...weights, rows, values: moved(weights.values, skipped.values), scales };
}

/** The size of about equal pieces of `total`: a multiple of `unit`, and at most `most` once that is rounded up. */
function pieceSize(total: number, most: number, unit: number): number {
  return Math.ceil(total / Math.ceil(total / most) / unit) * unit;
}

function inWeightPieces({ rows, columns }: Weights, lower: (first: number, count: number) => void): void {
  const size = pieceSize(rows, Math.min(MOST_OUTPUTS, MOST_WEIGHTS / columns), 128);
  for (let first = 0; first < rows; first += size) lower(first, Math.min(size, rows - first));
}

function inRowPieces(x: Tensor, weights: Weights, out: Tensor, lower: (x: Tensor, out: Tensor) => void): void {
  const size = pieceSize(x.rows, MOST_MULTIPLIES / (weights.rows * weights.columns), 64);
  for (let first = 0; first < x.rows; first += size) {
    const rows = Math.min(size, x.rows - first);
    if (rows === x.rows) lower(x, out);
    else lower({ ...moved(x, first * x.stride * 4), rows }, { ...moved(out, first * out.stride * 4), rows });
  }
}

/** Starts `args` with the matrix, and returns the buffers x, out, values and scales. */
function bindOperands(x: Tensor, weights: Weights, out: Tensor, args: number[]): Binding[] {
  const buffers = [input(x), output(out)];
  bindMatrix(weights, buffers, args, 0);
  if (buffers.length === 3) buffers.push(buffers[2]);
  return buffers;
}

/** Each head's rows of weights from `firstRow` on, times its part of x. */
function multiply(x: Tensor, weights: Weights, out: Tensor, heads: number, firstRow: number, recorder: Recorder): void {
  const { columns } = weights;
  const outputs = out.columns / heads;
  const { name, groupRows, groupOutputs } = chooseVariant(x.rows, outputs, columns, heads, false);
  const args: number[] = [];
  const buffers = bindOperands(x, weights, out, args);
  const headRows = weights.rows / heads;
  args.push(x.rows, columns, outputs, x.stride, out.stride, Number(isAligned(x)), groupOutputs, firstRow, headRows);
  const groups = [Math.ceil(x.rows / groupRows), Math.ceil(outputs / groupOutputs), heads] as const;
  recorder.dispatch({ kernel: LINEAR_KERNELS[name], args, buffers, groups });
}

function absorbKeys(x: Tensor, op: AbsorbKeys, out: Tensor, recorder: Recorder): void {
  const { weights, heads, keyRows } = op;
  const args: number[] = [];
  const buffers = bindOperands(x, weights, out, args);
  args.push(x.rows, weights.columns, keyRows, weights.rows / heads, x.columns / heads - keyRows, x.stride, out.stride);
  const groups = [Math.ceil(x.rows / 8), Math.ceil(out.columns / heads / 128), heads] as const;
  recorder.dispatch({ kernel: "absorb_keys", args, buffers, groups });
}

function quantize(weights: Weights, out: Weights, recorder: Recorder): void {
  const { rows, columns } = weights;
  const args: number[] = [];
  const buffers: Binding[] = [];
  bindMatrix(weights, buffers, args, 0);
  args.push(rows, columns, out.values.byteOffset % 4);
  buffers.push(
    { ...bindBytes(out.values, rows * columns), written: true },
    { ...bindBytes(out.scales as Address, rows * 4), written: true },
  );
  recorder.dispatch({ kernel: "quantize_rows", args, buffers, groups: [Math.ceil(rows / 4)] });
}
