// All that a model reads from its checkpoint.
import type { ExpertLayout, StoreLayout } from "@k3-engine/expert-store";
import type { Activation, Weights } from "@k3-engine/kernels";
import { type Matrix, weightsIn } from "./spec.ts";

/** One of an expert's matrices, in the buffer that it was read into. */
export interface HostWeights extends Pick<Weights, "format" | "rows" | "columns"> {
  readonly values: Uint8Array;
  readonly scales?: Uint8Array;
}

export type HostExpert = Record<"gate" | "up" | "down", HostWeights>;

/** The routed experts of a model: the weights that stay on disk. */
export interface ExpertsSpec extends ExpertLayout {
  readonly perToken: number;
  readonly activation: Activation;
  /** Of one expert, in the formats that are assumed where no header has been read. */
  readonly assumedBytes: number;
  /** Says what the bytes of `parts` mean, given their tensors' types. */
  assemble(parts: readonly Uint8Array[], dtypes: readonly string[]): HostExpert;
}

export interface ModelWeights<Layer = unknown, Output = unknown> {
  readonly embedding: Matrix;
  readonly layers: readonly Layer[];
  readonly output: Output;
  readonly experts: ExpertsSpec;
}

export function layoutOf({ embedding, layers, output, experts }: ModelWeights): StoreLayout {
  return {
    tensors: [...new Set(weightsIn([embedding, layers, output]))].flatMap((spec) => spec.needs),
    experts,
    tables: [embedding.name],
  };
}
