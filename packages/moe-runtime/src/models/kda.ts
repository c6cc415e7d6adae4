// Kimi Delta Attention: a gated delta rule whose state has a fixed size, with one decay per key channel.
import { z } from "zod";
import { gateBy, linear, rmsNorm } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import type { Pass } from "../pass/pass.ts";
import { Recurrent } from "../state/state.ts";
import { type Loaded, Vector } from "../weights/spec.ts";
import { count, LIMITS, whole } from "./config.ts";
import type { Names } from "./names.ts";

/** A `linear_attn_config`. */
export const kdaConfig = z.object({
  num_heads: count,
  head_dim: count.multipleOf(32),
  short_conv_kernel_size: whole(2, LIMITS.count),
});

interface KdaConfig {
  readonly hidden_size: number;
  readonly rms_norm_eps: number;
  readonly linear_attn_config: z.infer<typeof kdaConfig> & { readonly gate_lower_bound?: number | null };
}

export type KdaSpec = ReturnType<typeof kdaWeights>;

export function kdaWeights(names: Names, config: KdaConfig, hasFullRankGate = false) {
  const { num_heads: heads, head_dim: headDim, short_conv_kernel_size: taps } = config.linear_attn_config;
  const hidden = config.hidden_size;
  const width = heads * headDim;
  const convolved = (name: string) => ({
    proj: names.matrix(`${name}_proj`, width, hidden),
    conv1d: names.vector(`${name}_conv1d`, width, 1, taps),
    history: new Recurrent(taps - 1, width),
  });
  return {
    kind: "kda" as const,
    q: convolved("q"),
    k: convolved("k"),
    v: convolved("v"),
    f_a_proj: names.matrix("f_a_proj", headDim, hidden),
    f_b_proj: names.matrix("f_b_proj", width, headDim),
    b_proj: names.matrix("b_proj", heads, hidden),
    // One value per head. K3's release pads it with zeros to 128, which looks like one per channel.
    A_log: new Vector(names.of("A_log"), [heads], true),
    dt_bias: new Vector(names.of("dt_bias"), [width]),
    o_norm: names.vector("o_norm", headDim),
    // With this the output gate has a low rank, and `g_proj` is its second half.
    g_a_proj: hasFullRankGate ? undefined : names.matrix("g_a_proj", headDim, hidden),
    g_proj: hasFullRankGate ? names.matrix("g_proj", width, hidden) : names.matrix("g_b_proj", width, headDim),
    o_proj: names.matrix("o_proj", hidden, width),
    state: new Recurrent(width, headDim),
  };
}

export function kda(x: Value, w: Loaded<KdaSpec>, pass: Pass, config: KdaConfig): Value {
  // A GPU rounds x once for products that follow each other.
  const projections = [w.g_a_proj ?? w.g_proj, w.f_a_proj, w.b_proj, w.q.proj, w.k.proj, w.v.proj];
  const [g, f, beta, ...qkv] = projections.map((weights) => linear(x, weights));
  const [q, k, v] = [w.q, w.k, w.v].map(({ conv1d, history }, i) => pass.convolve(qkv[i], conv1d, history));
  const forget = linear(f, w.f_b_proj);
  const lowerBound = config.linear_attn_config.gate_lower_bound ?? 0;
  const o = pass.deltaRule({ q, k, v, forget, beta }, { forgetBias: w.dt_bias, aLog: w.A_log, lowerBound }, w.state);
  const gate = w.g_a_proj ? linear(g, w.g_proj) : g;
  return linear(gateBy(rmsNorm(o, w.o_norm, config.rms_norm_eps, o), gate), w.o_proj);
}
