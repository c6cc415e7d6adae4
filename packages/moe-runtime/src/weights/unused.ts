// Weights in a checkpoint that would change its results, and that the model does not read.
import type { StoreLayout } from "@k3-engine/expert-store";
import { ModelError } from "../errors.ts";

/** The layer that a tensor belongs to, or else its module. */
function ownerOf(name: string): string {
  return /^.*?\.\d+\./.exec(name)?.[0] ?? name.slice(0, name.lastIndexOf(".") + 1);
}

/**
 * Refuses a tensor in a module that the model runs, such as a bias or a scale. Other modules are passed over: a vision
 * tower, draft layers, a reward head. So are RoPE's frequencies, which transformers too computes afresh, and
 * DeepSeek's router bias for images.
 */
export function refuseUnusedWeights(folder: string, { tensors }: StoreLayout, unused: readonly string[]): void {
  const owners = new Set(["lm_head.", ...tensors.map(({ name }) => ownerOf(name))]);
  const strays = unused.filter(
    (name) => owners.has(ownerOf(name)) && !/\.(rotary_emb\.inv_freq|gate\.bias_vl)$/.test(name),
  );
  if (strays.length > 0) {
    throw new ModelError(
      `${folder} has the tensor ${strays[0]}${strays.length > 1 ? ` and ${strays.length - 1} more` : ""}, which the ` +
        "model in its config.json does not use, so the results would be wrong. Use the config.json that came with " +
        "these weights, or another model.",
    );
  }
}
