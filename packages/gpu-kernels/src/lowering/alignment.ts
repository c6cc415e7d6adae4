// The integer kernels load many weights at once. Those that a checkpoint has not aligned are copied first.
import { type Weights, weightBytes } from "@k3-engine/kernels";
import type { Binding, Recorder } from "./dispatch.ts";
import { bindBytes } from "./matrices.ts";
import { written } from "./views.ts";

export function valueBytes({ format, rows, columns }: Weights): number {
  return weightBytes(format, rows, columns).values;
}

/** The same matrix, with its values copied to the temporary `to`. */
export function realigned(weights: Weights, to: Binding, recorder: Recorder): Weights {
  const words = valueBytes(weights) / 4;
  recorder.dispatch({
    kernel: "align_bytes",
    args: [words, weights.values.byteOffset % 4],
    buffers: [bindBytes(weights.values, words * 4), written(to)],
    groups: [Math.ceil(words / 256)],
  });
  return { ...weights, values: to };
}
