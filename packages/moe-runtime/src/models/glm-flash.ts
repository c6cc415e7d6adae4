// GLM-5.3-Flash's forward pass: KDA and sparse MLA, between residual streams that each block mixes anew.

import { linear, rmsNorm } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { collapse, connection, mixStreams, startStreams } from "../compute/streams.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import { feedForward, router } from "./glm.ts";
import type { GlmFlashConfig } from "./glm-config.ts";
import { type FlashLayerSpec, glmFlashWeights } from "./glm-weights.ts";
import { kda } from "./kda.ts";
import { mla } from "./mla.ts";
import type { OutputSpec } from "./names.ts";

export function glmFlash(
  config: GlmFlashConfig,
  tensorNames: readonly string[],
): Architecture<FlashLayerSpec, OutputSpec, "streams"> {
  const { rms_norm_eps: eps, hc_mult: count } = config;
  const weights = glmFlashWeights(config, tensorNames);
  const shape = { streams: count, iterations: config.hc_sinkhorn_iters, eps: config.hc_eps, normEps: eps };

  async function embed({ streams }: Carry<"streams">, pass: Pass): Promise<void> {
    startStreams(streams, await pass.embed(weights.embedding));
  }

  async function layer({ streams }: Carry<"streams">, w: Loaded<FlashLayerSpec>, pass: Pass): Promise<void> {
    const { self_attn: attention, mlp: ffn } = w;
    const ffnInput = ({ pre } = connection(streams, w.hc_ffn, shape)): Value =>
      rmsNorm(collapse(streams, pre), w.post_attention_layernorm, eps);

    if (ffn.kind === "moe") pass.lookAhead(w.index, ffnInput, router(ffn, config));
    const first = connection(streams, w.hc_attn, shape);
    const x = rmsNorm(collapse(streams, first.pre), w.input_layernorm, eps);
    const y = attention.kind === "kda" ? kda(x, attention, pass, config) : mla(x, attention, pass, config, { eps });
    mixStreams(streams, y, first);
    pass.dropValues();

    const second = connection(streams, w.hc_ffn, shape);
    mixStreams(streams, await feedForward(ffnInput(second), w, pass, config, weights.experts.activation), second);
  }

  function head({ streams }: Carry<"streams">, w: Loaded<OutputSpec>, pass: Pass): Value {
    const last = pass.wantedRows(streams);
    const mean = collapse(last, pass.queue.write(new Float32Array(last.rows * count).fill(1 / count), count));
    return linear(rmsNorm(mean, w.norm, eps), w.lm_head);
  }

  return {
    contextLimit: config.max_position_embeddings,
    sampling: { temperature: 1, topP: 0.95 },
    ...weights,
    carry: { streams: count * config.hidden_size },
    embed,
    layer,
    head,
  };
}
