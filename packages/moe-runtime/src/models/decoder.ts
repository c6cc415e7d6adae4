// The forward pass of Llama, Qwen3, Qwen3-MoE, OLMoE and Granite-MoE: RoPE, grouped-query attention and SwiGLU.

import { addTo, copyTo, linear, mlp, rmsNorm, rotate, scaled } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { columnsOf } from "../compute/views.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import type { DecoderConfig } from "./decoder-config.ts";
import { type AttentionSpec, decoderWeights, type LayerSpec } from "./decoder-weights.ts";
import type { OutputSpec } from "./names.ts";
import { ropeContext, ropeFrequencies, ropeMagnitude, ropeTable } from "./rope.ts";

/** The residual stream, and the RoPE table. */
type Carried = "sum" | "rope";

export function decoder(
  config: DecoderConfig,
  tensorNames: readonly string[],
): Architecture<LayerSpec, OutputSpec, Carried> {
  const { rms_norm_eps: eps, num_attention_heads: heads, num_key_value_heads: kvHeads, head_dim: headWidth } = config;
  const weights = decoderWeights(config, tensorNames);
  const frequencies = ropeFrequencies(config.rope_parameters, headWidth);
  const magnitude = ropeMagnitude(config.rope_parameters);
  const router = { scoring: "softmax", renormalize: config.norm_topk_prob, scale: 1 } as const;

  async function embed({ sum, rope }: Carry<Carried>, pass: Pass): Promise<void> {
    copyTo(sum, scaled(await pass.embed(weights.embedding), config.embedding_multiplier));
    pass.queue.record({ kind: "write", values: ropeTable(pass.positions, frequencies, magnitude), out: rope });
  }

  async function layer({ sum, rope }: Carry<Carried>, w: Loaded<LayerSpec>, pass: Pass): Promise<void> {
    const { index, mlp: ffn } = w;
    const ffnInput = (): Value => rmsNorm(sum, w.post_attention_layernorm, eps);

    if (ffn.kind === "moe") pass.lookAhead(index, ffnInput, { gate: ffn.gate, ...router });
    addTo(sum, attention(rmsNorm(sum, w.input_layernorm, eps), w.self_attn, rope, pass), config.residual_multiplier);
    pass.dropValues();

    const x = ffnInput();
    const out =
      ffn.kind === "dense"
        ? mlp(x, ffn, weights.experts.activation)
        : await pass.experts.apply(await pass.experts.route(index, x, { gate: ffn.gate, ...router }), x);
    addTo(sum, out, config.residual_multiplier);
  }

  function head({ sum }: Carry<Carried>, w: Loaded<OutputSpec>, pass: Pass): Value {
    return linear(scaled(rmsNorm(pass.wantedRows(sum), w.norm, eps), 1 / config.logits_scaling), w.lm_head);
  }

  function attention(x: Value, w: Loaded<AttentionSpec>, rope: Value, pass: Pass): Value {
    const width = kvHeads * headWidth;
    const entry = x.queue.value(x.rows, 2 * width);
    const q = linear(x, w.q_proj);
    const k = linear(x, w.k_proj, columnsOf(entry, 0, width));
    linear(x, w.v_proj, columnsOf(entry, width, width));
    rotate(w.q_norm ? rmsNorm(q, w.q_norm, eps, q) : q, rope);
    rotate(w.k_norm ? rmsNorm(k, w.k_norm, eps, k) : k, rope);

    const scale = config.attention_multiplier ?? 1 / Math.sqrt(headWidth);
    return linear(
      pass.attend(q, entry, w.cache, { heads, kvHeads, scale, keys: [0, width], values: [width, width] }),
      w.o_proj,
    );
  }

  return {
    contextLimit: ropeContext(config.rope_parameters, config.max_position_embeddings),
    // As in transformers, these models are greedy unless their generation_config.json advises otherwise.
    sampling: { temperature: 0, topP: 1 },
    ...weights,
    carry: { sum: config.hidden_size, rope: headWidth },
    embed,
    layer,
    head,
  };
}
