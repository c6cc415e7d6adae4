// Lowers the operations that read one weight matrix.
import { type Address, type Op, type Tensor, type Weights, weightBytes, weightRows } from "@k3-engine/kernels";
import { type Binding, input, output, type Recorder } from "./dispatch.ts";
import { bindBytes, bindMatrix, chooseVariant, isAligned } from "./matrices.ts";
import { rowPieces, weightPieces } from "./pieces.ts";
import { columnsOf, rowsOf } from "./views.ts";

const LINEAR_KERNELS = { one: "linear_one", two: "linear_two", tile: "linear_tile" };

export function lowerProduct(
  op: Op<"linear" | "quantize" | "pack" | "absorbKeys" | "expandValues">,
  recorder: Recorder,
): void {
  if (op.kind === "quantize" || op.kind === "pack") {
    for (const piece of weightPieces(op.weights)) {
      convert(weightRows(op.weights, piece.first, piece.count), weightRows(op.out, piece.first, piece.count), recorder);
    }
  } else if (op.kind !== "linear") {
    for (const { first, count } of rowPieces(op.x, op.weights)) {
      const [x, out] = [rowsOf(op.x, first, count), rowsOf(op.out, first, count)];
      if (op.kind === "absorbKeys") absorbKeys(x, op, out, recorder);
      else multiply(x, op.weights, out, op.heads, op.keyRows, recorder);
    }
  } else {
    for (const piece of weightPieces(op.weights)) {
      const [weights, out] = [
        weightRows(op.weights, piece.first, piece.count),
        columnsOf(op.out, piece.first, piece.count),
      ];
      for (const { first, count } of rowPieces(op.x, weights)) {
        multiply(rowsOf(op.x, first, count), weights, rowsOf(out, first, count), 1, 0, recorder);
      }
    }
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
  args.push(x.rows, columns, outputs, x.stride, out.stride, Number(isAligned(x)), firstRow, headRows);
  const groups = [Math.ceil(x.rows / groupRows), Math.ceil(outputs / groupOutputs), heads] as const;
  recorder.dispatch({ kernel: LINEAR_KERNELS[name], args, buffers, groups });
}

function absorbKeys(x: Tensor, op: Op<"absorbKeys">, out: Tensor, recorder: Recorder): void {
  const { weights, heads, keyRows } = op;
  const args: number[] = [];
  const buffers = bindOperands(x, weights, out, args);
  args.push(x.rows, weights.columns, keyRows, weights.rows / heads, x.columns / heads - keyRows, x.stride, out.stride);
  const groups = [Math.ceil(x.rows / 8), Math.ceil(out.columns / heads / 128), heads] as const;
  recorder.dispatch({ kernel: "absorb_keys", args, buffers, groups });
}

function convert(weights: Weights, out: Weights, recorder: Recorder): void {
  const { rows, columns } = weights;
  const args: number[] = [];
  const buffers: Binding[] = [];
  bindMatrix(weights, buffers, args, 0);
  const [isInt8, bytes] = [out.format === "int8", weightBytes(out.format, rows, columns)];
  args.push(rows, columns, ...(isInt8 ? [out.values.byteOffset % 4] : []));
  buffers.push(
    { ...bindBytes(out.values, bytes.values), written: true },
    { ...bindBytes(out.scales as Address, bytes.scales), written: true },
  );
  recorder.dispatch({ kernel: isInt8 ? "quantize_rows" : "pack_rows", args, buffers, groups: [Math.ceil(rows / 4)] });
}
