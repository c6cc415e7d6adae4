// gpt-oss's forward pass: Llama's, with biases everywhere, sinks, and a window in every other layer.
import { addBias, addTo, copyTo, linear, rmsNorm, rotate } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { columnsOf } from "../compute/views.ts";
import type { Router } from "../pass/barrier.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import type { GptOssConfig } from "./gpt-oss-config.ts";
import { type AffineSpec, gptOssWeights, type LayerSpec } from "./gpt-oss-weights.ts";
import type { OutputSpec } from "./names.ts";
import { ropeFrequencies, ropeMagnitude, ropeTable } from "./rope.ts";

/** The residual stream, and the RoPE table. */
type Carried = "sum" | "rope";

export function gptOss(config: GptOssConfig): Architecture<LayerSpec, OutputSpec, Carried> {
  const { rms_norm_eps: eps, num_attention_heads: heads, num_key_value_heads: kvHeads, head_dim: headWidth } = config;
  const weights = gptOssWeights(config);
  const frequencies = ropeFrequencies(config.rope_parameters, headWidth);

  async function embed({ sum, rope }: Carry<Carried>, pass: Pass): Promise<void> {
    copyTo(sum, await pass.embed(weights.embedding));
    const values = ropeTable(pass.positions, frequencies, ropeMagnitude(config.rope_parameters));
    pass.queue.record({ kind: "write", values, out: rope });
  }

  async function layer({ sum, rope }: Carry<Carried>, w: Loaded<LayerSpec>, pass: Pass): Promise<void> {
    const ffnInput = (): Value => rmsNorm(sum, w.post_attention_layernorm, eps);

    pass.lookAhead(w.index, ffnInput, router(w.router));
    addTo(sum, attention(rmsNorm(sum, w.input_layernorm, eps), w.self_attn, rope, pass));
    pass.dropValues();

    const x = ffnInput();
    const routes = await pass.experts.route(w.index, x, router(w.router));
    addTo(sum, await pass.experts.applyBiased(routes, x, w.biases, config.swiglu_alpha));
  }

  function head({ sum }: Carry<Carried>, w: Loaded<OutputSpec>, pass: Pass): Value {
    return linear(rmsNorm(pass.wantedRows(sum), w.norm, eps), w.lm_head);
  }

  function attention(x: Value, w: Loaded<LayerSpec["self_attn"]>, rope: Value, pass: Pass): Value {
    const width = kvHeads * headWidth;
    const entry = x.queue.value(x.rows, 2 * width);
    const q = affine(x, w.q_proj);
    rotate(q, rope);
    rotate(affine(x, w.k_proj, columnsOf(entry, 0, width)), rope);
    affine(x, w.v_proj, columnsOf(entry, width, width));

    const shape = { heads, kvHeads, scale: 1 / Math.sqrt(headWidth), sinks: w.sinks };
    return affine(pass.attend(q, entry, w.cache, { ...shape, keys: [0, width], values: [width, width] }), w.o_proj);
  }

  return {
    contextLimit: config.max_position_embeddings,
    sampling: { temperature: 1, topP: 1 },
    ...weights,
    carry: { sum: config.hidden_size, rope: headWidth },
    embed,
    layer,
    head,
  };
}

function affine(x: Value, { weight, bias }: Loaded<AffineSpec>, out?: Value): Value {
  return addBias(linear(x, weight, out), bias);
}

/** The softmax of the best logits alone, which is the same as renormalising that of all. */
function router({ weight, bias }: Loaded<AffineSpec>): Router {
  return { gate: weight, logitBias: bias, scoring: "softmax", renormalize: true, scale: 1 };
}
