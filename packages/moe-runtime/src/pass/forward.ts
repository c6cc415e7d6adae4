// The loop over a model's layers.
import type { Value } from "../compute/queue.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Pass } from "./pass.ts";

/** All that one stage of a pass leaves for the next: some values for each row. */
export type Carry<Name extends string> = Readonly<Record<Name, Value>>;

/** What a model computes. Any other value that a stage makes ends with it. */
export interface Stages<Layer = unknown, Output = unknown, Name extends string = string> {
  /** The width of each part of the carry. */
  readonly carry: Readonly<Record<Name, number>>;
  /** Fills the carry from the pass's tokens. */
  embed(carry: Carry<Name>, pass: Pass): Promise<void>;
  layer(carry: Carry<Name>, weights: Loaded<Layer>, pass: Pass): Promise<void>;
  /** The logits of the rows that want them. */
  head(carry: Carry<Name>, weights: Loaded<Output>, pass: Pass): Value;
}

/** `onLayer` hears how many layers are done. */
export async function forward(
  model: Stages,
  trunk: { readonly layers: Iterable<unknown> | AsyncIterable<unknown>; readonly output: unknown },
  pass: Pass,
  onLayer?: (layersDone: number) => void,
): Promise<Value> {
  const carry = pass.reserve(model.carry);
  await model.embed(carry, pass);
  pass.dropValues();
  let done = 0;
  for await (const weights of trunk.layers) {
    pass.queue.signal?.throwIfAborted();
    await model.layer(carry, weights, pass);
    pass.dropValues();
    onLayer?.(++done);
  }
  return model.head(carry, trunk.output, pass);
}
