// Kimi K3's forward pass. A row is a token; the rows of a pass may belong to several sequences.
// Kimi-Linear runs here too: it is K3 without the weights that are optional below.
import { absorbKeys, addTo, copyTo, expandValues, gateBy, linear, mlp, rmsNorm } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { Residuals } from "../compute/residuals.ts";
import { columnsOf } from "../compute/views.ts";
import type { Router } from "../pass/barrier.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import type { KimiConfig } from "./kimi-config.ts";
import {
  type KdaSpec,
  kimiWeights,
  type LayerSpec,
  type MlaSpec,
  type MoeSpec,
  type OutputSpec,
} from "./kimi-weights.ts";

/** Moonshot's code builds the two norms inside MLA without `rms_norm_eps`, so they keep this default. */
const MLA_NORM_EPS = 1e-6;

export function kimi(config: KimiConfig): Architecture<LayerSpec, OutputSpec, "slots"> {
  const { rms_norm_eps: eps, hidden_size: hidden } = config;
  const weights = kimiWeights(config);
  const situ = weights.experts.activation;
  const blocks = weights.layers.filter((layer) => layer.startsBlock).length;

  async function embed({ slots }: Carry<"slots">, pass: Pass): Promise<void> {
    copyTo(new Residuals(slots, hidden, 0).sum, await pass.embed(weights.embedding));
  }

  async function layer({ slots }: Carry<"slots">, w: Loaded<LayerSpec>, pass: Pass): Promise<void> {
    const { self_attn: attention, mlp: ffn } = w;
    const residuals = new Residuals(slots, hidden, w.blocks);
    const ffnInput = (): Value => rmsNorm(residuals.mix(w.mlp_res, eps), w.post_attention_layernorm, eps);

    const h = rmsNorm(residuals.mix(w.self_attention_res, eps), w.input_layernorm, eps);
    if (w.startsBlock) residuals.startBlock();
    if (ffn.kind === "moe") pass.lookAhead(w.index, ffnInput, router(ffn));
    addTo(residuals.sum, attention.kind === "kda" ? kda(h, attention, pass) : mla(h, attention, pass));
    pass.dropValues();

    const x = ffnInput();
    addTo(residuals.sum, ffn.kind === "dense" ? mlp(x, ffn, situ) : await latentMoe(x, w.index, ffn, pass));
  }

  function head({ slots }: Carry<"slots">, w: Loaded<OutputSpec>, pass: Pass): Value {
    const last = pass.wantedRows(new Residuals(slots, hidden, blocks).mix(w.output_attn_res, eps));
    return linear(rmsNorm(last, w.norm, eps), w.lm_head);
  }

  /** Kimi Delta Attention: a gated delta rule whose state has a fixed size, with one decay per key channel. */
  function kda(x: Value, w: Loaded<KdaSpec>, pass: Pass): Value {
    const [q, k, v] = [w.q, w.k, w.v].map(({ proj, conv1d, history }) =>
      pass.convolve(linear(x, proj), conv1d, history),
    );
    const forget = linear(linear(x, w.f_a_proj), w.f_b_proj);
    const beta = linear(x, w.b_proj);
    const lowerBound = config.linear_attn_config.gate_lower_bound ?? 0;
    const o = pass.deltaRule({ q, k, v, forget, beta }, { forgetBias: w.dt_bias, aLog: w.A_log, lowerBound }, w.state);
    const gate = linear(w.g_a_proj ? linear(x, w.g_a_proj) : x, w.g_proj);
    return linear(gateBy(rmsNorm(o, w.o_norm, eps, o), gate), w.o_proj);
  }

  /**
   * Multi-head latent attention, absorbed: queries move into the latent space, so all heads share one cached vector
   * a token. Nothing is rotated, though the "rope" channels still count in the score.
   */
  function mla(x: Value, w: Loaded<MlaSpec>, pass: Pass): Value {
    const { num_attention_heads: heads, kv_lora_rank: rank, qk_nope_head_dim: nope, qk_rope_head_dim: rope } = config;
    const q = linear(w.q_a ? rmsNorm(linear(x, w.q_a.proj), w.q_a.layernorm, MLA_NORM_EPS) : x, w.q_proj);
    const entry = linear(x, w.kv_a_proj_with_mqa);
    const latent = columnsOf(entry, 0, rank);
    rmsNorm(latent, w.kv_a_layernorm, MLA_NORM_EPS, latent);

    const attended = pass.attend(absorbKeys(q, w.kv_b_proj, heads, nope), entry, w.cache, {
      heads,
      kvHeads: 1,
      scale: 1 / Math.sqrt(nope + rope),
      keys: [0, rank + rope],
      values: [0, rank],
    });
    const o = expandValues(attended, w.kv_b_proj, heads, nope);
    return linear(w.g_proj ? gateBy(o, linear(x, w.g_proj)) : o, w.o_proj);
  }

  /** Routed experts work in a narrower latent space; the router and the shared experts see the full width. */
  async function latentMoe(x: Value, layer: number, w: Loaded<MoeSpec>, pass: Pass): Promise<Value> {
    const routes = await pass.experts.route(layer, x, router(w));
    // The reads start here, so the shared experts compute while the drives are busy.
    const routed = pass.experts.apply(routes, w.latent ? linear(x, w.latent.down_proj) : x);
    const shared = w.shared_experts && mlp(x, w.shared_experts, situ);
    const out = w.latent ? linear(rmsNorm(await routed, w.latent.norm, eps), w.latent.up_proj) : await routed;
    return shared ? addTo(out, shared) : out;
  }

  /** The bias picks the experts, and stays out of their weights. */
  function router({ gate, e_score_correction_bias: bias }: Loaded<MoeSpec>): Router {
    return { gate, bias, scoring: "sigmoid", renormalize: config.moe_renormalize, scale: config.routed_scaling_factor };
  }

  return {
    contextLimit: config.max_position_embeddings,
    sampling: { temperature: 1, topP: 0.95 },
    ...weights,
    carry: { slots: (blocks + 1) * hidden },
    embed,
    layer,
    head,
  };
}
