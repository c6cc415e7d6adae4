import type { ExpertPart, StoreLayout } from "@k3-engine/expert-store";
import type { Activation, WeightFormat } from "@k3-engine/kernels";
import type { Value } from "../compute/queue.ts";
import type { Pass } from "../pass/pass.ts";
import { type Loaded, type Matrix, weightsIn } from "../weights/spec.ts";

/** One of an expert's matrices, in the buffer that it was read into. */
export interface HostWeights {
  readonly format: WeightFormat;
  readonly rows: number;
  readonly columns: number;
  readonly values: Uint8Array;
  readonly scales?: Uint8Array;
}

/** The routed experts of a model: the weights that stay on disk. */
export interface ExpertsSpec {
  /** The layers that have experts. */
  readonly layers: readonly number[];
  /** Experts in each of those layers. */
  readonly count: number;
  readonly perToken: number;
  readonly activation: Activation;
  parts(layer: number, expert: number): readonly ExpertPart[];
  /** Says what the bytes of `parts` mean. */
  assemble(parts: readonly Uint8Array[]): Record<"gate" | "up" | "down", HostWeights>;
}

export interface Trunk<Layer, Output> {
  readonly layers: Iterable<Loaded<Layer>> | AsyncIterable<Loaded<Layer>>;
  readonly output: Loaded<Output>;
}

export interface Weighted<Layer = unknown, Output = unknown> {
  readonly embedding: Matrix;
  readonly layers: readonly Layer[];
  readonly output: Output;
  readonly experts: ExpertsSpec;
}

/** A model file's whole job: declare the weights, and say what to compute with them. */
export interface Architecture<Layer = unknown, Output = unknown> extends Weighted<Layer, Output> {
  readonly contextLimit: number;
  /** The sampling settings that the model's makers advise. */
  readonly sampling: { readonly temperature: number; readonly topP: number };
  /** From the embedded rows of a pass to the logits of the rows that want them. */
  forward(embedded: Value, trunk: Trunk<Layer, Output>, pass: Pass): Promise<Value>;
}

export function layoutOf({ embedding, layers, output, experts }: Architecture): StoreLayout {
  return {
    tensors: [...new Set(weightsIn([embedding, layers, output]))].map((spec) => spec.need),
    experts,
    tables: [embedding.name],
  };
}
