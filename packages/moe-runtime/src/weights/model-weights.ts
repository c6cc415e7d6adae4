// All that a model reads from its checkpoint.
import type { ExpertLayout, StoreLayout } from "@k3-engine/expert-store";
import type { Activation, WeightFormat, Weights } from "@k3-engine/kernels";
import { type Matrix, weightsIn } from "./spec.ts";

/** One of an expert's matrices, in the buffer that it was read into. */
export interface HostWeights extends Pick<Weights, "format" | "rows" | "columns"> {
  readonly values: Uint8Array;
  readonly scales?: Uint8Array;
}

export type HostExpert = Record<"gate" | "up" | "down", HostWeights> | Record<"gateUp" | "down", HostWeights>;

/** The routed experts of a model: the weights that stay on disk. */
export interface ExpertsSpec extends ExpertLayout {
  readonly perToken: number;
  readonly activation: Activation;
  /** What is assumed where no header has been read, and the size of one expert then. */
  readonly assumedFormat: WeightFormat;
  readonly assumedBytes: number;
  /** Says what the bytes of `parts` mean, given their tensors' types. */
  assemble(parts: readonly Uint8Array[], dtypes: readonly string[]): HostExpert;
}

/** The rows of a table that a token reads. `ngram` has that token and then those before it, as far as there are any. */
export type NgramHash = (table: number, ngram: readonly number[]) => number[];

/** Tables that stay on disk. Their rows follow from token ids alone, so a pass reads them before its layers ask. */
export interface TablesSpec {
  readonly matrices: readonly Matrix[];
  /** The most tokens of an n-gram. */
  readonly longest: number;
  /** Of each table. */
  readonly rowsPerToken: number;
  open(): Promise<NgramHash>;
}

export interface ModelWeights<Layer = unknown, Output = unknown> {
  readonly embedding: Matrix;
  readonly tables?: TablesSpec;
  readonly layers: readonly Layer[];
  readonly output: Output;
  readonly experts: ExpertsSpec;
}

export function layoutOf({ embedding, tables, layers, output, experts }: ModelWeights): StoreLayout {
  const onDisk = [embedding, ...(tables?.matrices ?? [])];
  return {
    tensors: [...new Set(weightsIn([onDisk, layers, output]))].flatMap((spec) => spec.needs),
    experts,
    tables: onDisk.flatMap(({ needs }) => needs.map(({ name }) => name)),
  };
}
