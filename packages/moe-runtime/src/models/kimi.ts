// Kimi K3's forward pass. A row is a token; the rows of a pass may belong to several sequences.
// K3.1 is K3 with an indexer in its MLA layers, and Kimi-Linear is K3 without the weights that are optional below.
import { addTo, copyTo, linear, mlp, rmsNorm } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { Residuals } from "../compute/residuals.ts";
import type { Router } from "../pass/barrier.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import { kda } from "./kda.ts";
import type { KimiConfig } from "./kimi-config.ts";
import { kimiWeights, type LayerSpec, type MoeSpec, type OutputSpec } from "./kimi-weights.ts";
import { mla } from "./mla.ts";

/** Moonshot's code builds the two norms inside MLA without `rms_norm_eps`, so they keep this default. */
const MLA = { eps: 1e-6 };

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
    addTo(
      residuals.sum,
      attention.kind === "kda" ? kda(h, attention, pass, config) : mla(h, attention, pass, config, MLA),
    );
    pass.dropValues();

    const x = ffnInput();
    addTo(residuals.sum, ffn.kind === "dense" ? mlp(x, ffn, situ) : await latentMoe(x, w.index, ffn, pass));
  }

  function head({ slots }: Carry<"slots">, w: Loaded<OutputSpec>, pass: Pass): Value {
    const last = pass.wantedRows(new Residuals(slots, hidden, blocks).mix(w.output_attn_res, eps));
    return linear(rmsNorm(last, w.norm, eps), w.lm_head);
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
