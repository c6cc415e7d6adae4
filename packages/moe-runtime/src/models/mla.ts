// Multi-head latent attention, and the indexer that chooses what it attends to.
import { absorbKeys, expandValues, gateBy, layerNorm, linear, rmsNorm, rotate } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { columnsOf } from "../compute/views.ts";
import { attendChosen, choose, pool } from "../pass/attention.ts";
import type { Pass } from "../pass/pass.ts";
import { Cache, type Window } from "../state/state.ts";
import { type Loaded, Matrix, Vector } from "../weights/spec.ts";
import { FLOATS, type Storage } from "../weights/storage.ts";
import type { Names } from "./names.ts";

interface MlaConfig
  extends Record<"hidden_size" | "num_attention_heads" | "kv_lora_rank", number>,
    Record<"qk_nope_head_dim" | "qk_rope_head_dim" | "v_head_dim", number> {
  readonly q_lora_rank?: number | null;
}

export interface IndexerSpec extends Record<"wq_b" | "wk" | "weights_proj", Matrix> {
  readonly k_norm: { readonly weight: Vector; readonly bias: Vector; readonly eps: number };
  /** With this a key stands for a group of tokens, which are chosen together. */
  readonly kpool?: { readonly gate: Matrix; readonly ape: Vector; readonly window: Window };
  readonly keys: Cache;
  /** The most positions that it chooses. */
  readonly topk: number;
}

export type MlaSpec = ReturnType<typeof mlaWeights> & { readonly indexer?: IndexerSpec };

export function mlaWeights(
  names: Names,
  config: MlaConfig,
  { isGated = false, released = FLOATS }: { isGated?: boolean; released?: Storage },
) {
  const { hidden_size: hidden, num_attention_heads: heads, q_lora_rank: qRank, kv_lora_rank: kvRank } = config;
  const { qk_nope_head_dim: nope, qk_rope_head_dim: rope, v_head_dim: value } = config;
  const matrix = (name: string, rows: number, columns: number): Matrix => names.matrix(name, rows, columns, released);
  return {
    kind: "mla" as const,
    // With this the queries have a low rank, and `q_proj` is their second half.
    q_a: qRank
      ? { proj: matrix("q_a_proj", qRank, hidden), layernorm: names.vector("q_a_layernorm", qRank) }
      : undefined,
    q_proj: matrix(qRank ? "q_b_proj" : "q_proj", heads * (nope + rope), qRank ?? hidden),
    kv_a_proj_with_mqa: matrix("kv_a_proj_with_mqa", kvRank + rope, hidden),
    kv_a_layernorm: names.vector("kv_a_layernorm", kvRank),
    kv_b_proj: matrix("kv_b_proj", heads * (nope + value), kvRank),
    g_proj: isGated ? matrix("g_proj", heads * value, hidden) : undefined,
    o_proj: matrix("o_proj", hidden, heads * value),
    cache: new Cache(kvRank + rope),
  };
}

export function indexerWeights(
  names: Names,
  { hidden_size: hidden, q_lora_rank: qRank }: MlaConfig,
  { heads, width, topk, eps }: Record<"heads" | "width" | "topk" | "eps", number>,
  released: Storage = FLOATS,
): IndexerSpec {
  return {
    wq_b: names.matrix("wq_b", heads * width, qRank ?? hidden, released),
    wk: names.matrix("wk", width, hidden, released),
    weights_proj: new Matrix(names.of("weights_proj.weight"), heads, hidden, true),
    k_norm: { weight: names.vector("k_norm", width), bias: new Vector(names.of("k_norm.bias"), [width]), eps },
    keys: new Cache(width),
    topk,
  };
}

export interface MlaOptions {
  /** Of the two norms inside. */
  readonly eps: number;
  /** Without a RoPE table nothing is rotated, though the "rope" channels still count in the score. */
  readonly rope?: Value;
  /** Where layers share their choice. One that has an indexer overwrites it. */
  readonly chosen?: Value;
}

/** It is absorbed: queries move into the latent space, so all heads share one cached vector a token. */
export function mla(x: Value, w: Loaded<MlaSpec>, pass: Pass, config: MlaConfig, options: MlaOptions): Value {
  const { num_attention_heads: heads, kv_lora_rank: rank, qk_nope_head_dim: nope } = config;
  const { eps, rope } = options;
  const c = w.q_a ? rmsNorm(linear(x, w.q_a.proj), w.q_a.layernorm, eps) : x;
  const chosen = w.indexer ? index(x, c, w.indexer, pass, options) : options.chosen;
  const q = linear(c, w.q_proj);
  const entry = linear(x, w.kv_a_proj_with_mqa);
  const latent = columnsOf(entry, 0, rank);
  rmsNorm(latent, w.kv_a_layernorm, eps, latent);
  if (rope) {
    rotate(q, rope, { adjacent: true, before: nope });
    rotate(entry, rope, { adjacent: true, before: rank });
  }

  const absorbed = absorbKeys(q, w.kv_b_proj, heads, nope);
  const shape = { heads, scale: 1 / Math.sqrt(nope + config.qk_rope_head_dim) };
  if (chosen) pass.append(w.cache, entry);
  const attended = chosen
    ? attendChosen(pass, absorbed, w.cache, chosen, { ...shape, valueWidth: rank })
    : pass.attend(absorbed, entry, w.cache, { ...shape, kvHeads: 1, keys: [0, entry.columns], values: [0, rank] });
  const o = expandValues(attended, w.kv_b_proj, heads, nope);
  return linear(w.g_proj ? gateBy(o, linear(x, w.g_proj)) : o, w.o_proj);
}

/** The positions with the best Σ_h weights[h] * relu(q[h] · key), where `c` is the queries' latent. */
function index(x: Value, c: Value, w: Loaded<IndexerSpec>, pass: Pass, { rope, chosen }: MlaOptions): Value {
  const { k_norm: norm, kpool, keys } = w;
  const out = chosen ?? x.queue.value(x.rows, w.topk);
  using _values = x.queue.scratch.scope();
  const q = linear(c, w.wq_b);
  const key = layerNorm(linear(x, w.wk), norm.weight, norm.bias, norm.eps);
  if (rope) for (const heads of [q, key]) rotate(heads, rope, { adjacent: true, after: key.columns - rope.columns });
  pass.append(keys, kpool ? pool(pass, key, linear(x, kpool.gate), kpool.window, kpool.ape) : key);
  return choose(pass, { q, weights: linear(x, w.weights_proj), keys }, out, { unit: kpool ? "tokens" : "keys" });
}
