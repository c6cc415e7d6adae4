// GLM-5.3's forward pass: MLA with RoPE, over the positions that the latest indexer chose.

import type { Activation } from "@k3-engine/kernels";
import { addTo, copyTo, linear, mlp, rmsNorm } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import type { Router } from "../pass/barrier.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import type { GlmCommon, GlmConfig } from "./glm-config.ts";
import { type CommonLayerSpec, glmWeights, type LayerSpec, type MoeSpec } from "./glm-weights.ts";
import { mla } from "./mla.ts";
import type { OutputSpec } from "./names.ts";
import { ropeFrequencies, ropeTable } from "./rope.ts";

/** The two norms inside MLA are built without `rms_norm_eps`, so they keep this default. */
const MLA_NORM_EPS = 1e-6;

/** The residual stream, the RoPE table, and the latest indexer's choice. */
type Carried = "sum" | "rope" | "chosen";

export function glm(config: GlmConfig, tensorNames: readonly string[]): Architecture<LayerSpec, OutputSpec, Carried> {
  const { rms_norm_eps: eps } = config;
  const weights = glmWeights(config, tensorNames);
  const frequencies = ropeFrequencies(config.rope_parameters, config.qk_rope_head_dim);

  async function embed({ sum, rope }: Carry<Carried>, pass: Pass): Promise<void> {
    copyTo(sum, await pass.embed(weights.embedding));
    pass.queue.record({ kind: "write", values: ropeTable(pass.positions, frequencies, 1), out: rope });
  }

  async function layer({ sum, rope, chosen }: Carry<Carried>, w: Loaded<LayerSpec>, pass: Pass): Promise<void> {
    const ffnInput = (): Value => rmsNorm(sum, w.post_attention_layernorm, eps);

    if (w.mlp.kind === "moe") pass.lookAhead(w.index, ffnInput, router(w.mlp, config));
    addTo(
      sum,
      mla(rmsNorm(sum, w.input_layernorm, eps), w.self_attn, pass, config, { eps: MLA_NORM_EPS, rope, chosen }),
    );
    pass.dropValues();

    addTo(sum, await feedForward(ffnInput(), w, pass, config, weights.experts.activation));
  }

  function head({ sum }: Carry<Carried>, w: Loaded<OutputSpec>, pass: Pass): Value {
    return linear(rmsNorm(pass.wantedRows(sum), w.norm, eps), w.lm_head);
  }

  return {
    contextLimit: config.max_position_embeddings,
    sampling: { temperature: 1, topP: 0.95 },
    ...weights,
    carry: { sum: config.hidden_size, rope: config.qk_rope_head_dim, chosen: config.index_topk },
    embed,
    layer,
    head,
  };
}

export async function feedForward(
  x: Value,
  { index, mlp: w }: Loaded<CommonLayerSpec>,
  pass: Pass,
  config: GlmCommon,
  activation: Activation,
): Promise<Value> {
  if (w.kind === "dense") return mlp(x, w, activation);
  // The reads start here, so the shared experts compute while the drives are busy.
  const routed = pass.experts.apply(await pass.experts.route(index, x, router(w, config)), x);
  const shared = w.shared_experts && mlp(x, w.shared_experts, activation);
  return shared ? addTo(await routed, shared) : routed;
}

export function router({ gate, e_score_correction_bias: bias }: Loaded<MoeSpec>, config: GlmCommon): Router {
  return { gate, bias, scoring: "sigmoid", renormalize: config.norm_topk_prob, scale: config.routed_scaling_factor };
}
