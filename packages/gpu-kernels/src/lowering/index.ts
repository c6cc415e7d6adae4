// From operations to dispatches and transfers.
import type { Op, Tensor } from "@k3-engine/kernels";
import { type Binding, input, type Recorder } from "./dispatch.ts";
import { lowerExperts } from "./experts.ts";
import { isInt8Product, lowerInt8 } from "./int8.ts";
import { lowerProduct } from "./products.ts";
import { lowerRows } from "./rows.ts";
import { lowerSequence, temporaryLike } from "./sequence.ts";
import { isSame } from "./views.ts";

export interface Transfers extends Recorder {
  write(values: ArrayBufferView, to: Binding): void;
  read(from: Binding, into: ArrayBufferView): void;
  dropTemporaries(): void;
}

export function lower(ops: readonly Op[], recorder: Transfers): void {
  for (let next = 0; next < ops.length; ) {
    const first = next++;
    const op = ops[first];
    recorder.dropTemporaries();
    switch (op.kind) {
      case "write": {
        const dense = denseFor(op.out, recorder);
        recorder.write(op.values, input(dense));
        if (dense !== op.out) lowerRows({ kind: "copy", x: dense, out: op.out }, recorder);
        break;
      }
      case "read": {
        const dense = denseFor(op.x, recorder);
        if (dense !== op.x) lowerRows({ kind: "copy", x: op.x, out: dense }, recorder);
        recorder.read(input(dense), op.into);
        break;
      }
      case "expert":
      case "biasedExpert":
        while (ops[next]?.kind === op.kind) next++;
        lowerExperts(ops.slice(first, next) as Op<"expert" | "biasedExpert">[], recorder);
        break;
      case "linear": {
        const joins = (other?: Op): boolean =>
          other?.kind === "linear" && isInt8Product(other) && isSame(other.x, op.x);
        if (isInt8Product(op)) {
          while (joins(ops[next])) next++;
          lowerInt8(ops.slice(first, next) as Op<"linear">[], recorder);
        } else {
          lowerProduct(op, recorder);
        }
        break;
      }
      case "quantize":
      case "pack":
      case "absorbKeys":
      case "expandValues":
        lowerProduct(op, recorder);
        break;
      case "convolve":
      case "deltaRule":
      case "attend":
      case "attendChosen":
      case "choose":
        lowerSequence(op, recorder);
        break;
      default:
        lowerRows(op, recorder);
    }
  }
}

/** The tensor itself if it has no gaps between rows, and else a temporary of its shape. */
function denseFor(tensor: Tensor, recorder: Recorder): Tensor {
  return tensor.rows <= 1 || tensor.stride === tensor.columns ? tensor : temporaryLike(tensor, recorder);
}
