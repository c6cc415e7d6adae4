// The tensors of DeepSeek V4.1, under the checkpoint's own names, and the state that each layer keeps.
import { Cache, Window } from "../state/state.ts";
import type { ModelWeights } from "../weights/model-weights.ts";
import { Matrix, Vector } from "../weights/spec.ts";
import type { Storage } from "../weights/storage.ts";
import type { DeepseekConfig } from "./deepseek-config.ts";
import { engramHash, type Vocabulary } from "./engram.ts";
import { separateExperts } from "./experts.ts";
import { type ConnectionSpec, Names, type OutputSpec } from "./names.ts";

const scales = { ending: "scale", dtype: "F8_E8M0" };
const FP8: Storage = { values: "weight", formats: { F8_E4M3: "fp8x32" }, scales };
const FP8_ROWS: Storage = { values: "weight", formats: { F8_E4M3: "mxfp8" }, scales };
const FP4: Storage = { values: "weight", formats: { I8: "mxfp4" }, scales };

/** What a source layer makes of each complete group of tokens. The layers after it read the same. */
export type CompressedSpec = Readonly<Record<"entries" | "keys", Cache>>;

export type CompressorSpec = ReturnType<typeof compressor>;
export type IndexerSpec = ReturnType<typeof indexer>;
export type AttentionSpec = ReturnType<typeof attention>;
export type EngramSpec = ReturnType<typeof engram>;
export type MoeSpec = ReturnType<typeof moe>;

export interface LayerSpec
  extends Record<"hc_attn" | "hc_ffn", ConnectionSpec>,
    Record<"attn_norm" | "ffn_norm", Vector> {
  readonly index: number;
  readonly engram?: EngramSpec;
  readonly attn: AttentionSpec;
  readonly ffn: MoeSpec;
}

function compressor(names: Names, ratio: number, config: DeepseekConfig) {
  const { hidden_size: hidden, head_dim: width, index_head_dim: keyWidth } = config;
  return {
    wkv: names.matrix("compressor.wkv", width, hidden),
    // A group of one token has no gate.
    pooling:
      ratio > 1
        ? { wgate: names.matrix("compressor.wgate", width, hidden), window: new Window(ratio, 2 * width) }
        : undefined,
    norm: names.vector("compressor.norm", width),
    wk: names.matrix("indexer.wk", keyWidth, width),
    k_norm: names.vector("indexer.k_norm", keyWidth),
  };
}

function indexer(names: Names, index: number, config: DeepseekConfig) {
  const { index_n_heads: heads, candidate_source_layer_id: source } = config;
  return {
    wq_b: names.matrix("wq_b", heads * config.index_head_dim, config.q_lora_rank, FP8),
    weights_proj: new Matrix(names.of("weights_proj.weight"), heads, config.hidden_size, true),
    // Whether it also picks the candidate blocks, or keeps to those that an earlier layer picked.
    picksCandidates: index === source,
    usesCandidates: source >= 0 && index > source,
  };
}

function attention(names: Names, index: number, config: DeepseekConfig, compressed?: CompressedSpec) {
  const { hidden_size: hidden, num_attention_heads: heads, head_dim: width, q_lora_rank: qRank } = config;
  const [ratio, outRank] = [config.compress_ratios[index], config.o_groups * config.o_lora_rank];
  return {
    ratio,
    wq_a: names.matrix("wq_a", qRank, hidden, FP8),
    q_norm: names.vector("q_norm", qRank),
    wq_b: names.matrix("wq_b", heads * width, qRank, FP8),
    wkv: names.matrix("wkv", width, hidden, FP8),
    kv_norm: names.vector("kv_norm", width),
    attn_sink: new Vector(names.of("attn_sink"), [heads]),
    wo_a: names.matrix("wo_a", outRank, (heads * width) / config.o_groups, FP8),
    wo_b: names.matrix("wo_b", hidden, outRank, FP8),
    window: new Window(config.sliding_window, width),
    compressed: ratio > 0 ? compressed : undefined,
    compressor: config.kv_source_layer_ids.includes(index) ? compressor(names, ratio, config) : undefined,
    indexer: config.index_source_layer_ids.includes(index) ? indexer(names.in("indexer"), index, config) : undefined,
  };
}

/** `table` is its place among the model's tables. */
function engram(names: Names, table: number, config: DeepseekConfig) {
  const { hidden_size: hidden, hc_mult: streams } = config;
  const rows = (config.engram_max_ngram_size - 1) * config.engram_n_heads;
  return {
    table,
    wkv: names.matrix("wkv", (streams + 1) * hidden, rows * config.engram_head_dim, FP8),
    q_weight: new Vector(names.of("q_weight"), [streams, hidden]),
    k_weight: new Vector(names.of("k_weight"), [streams, hidden]),
  };
}

function moe(names: Names, config: DeepseekConfig) {
  const { hidden_size: hidden, n_routed_experts: experts, moe_intermediate_size: inner } = config;
  return {
    gate: new Matrix(names.of("gate.weight"), experts, hidden, true),
    bias: new Vector(names.of("gate.bias"), [experts]),
    shared_experts: {
      gate_proj: names.matrix("shared_experts.w1", inner, hidden, FP8),
      up_proj: names.matrix("shared_experts.w3", inner, hidden, FP8),
      down_proj: names.matrix("shared_experts.w2", hidden, inner, FP8),
    },
  };
}

export function deepseekWeights(
  config: DeepseekConfig,
  tensorNames: readonly string[],
  vocabulary: Vocabulary,
): ModelWeights<LayerSpec, OutputSpec> {
  const { hidden_size: hidden, hc_mult: streams, n_routed_experts: count } = config;
  const engrams = config.engram_layer_ids.filter((layer) => layer < config.num_hidden_layers);
  const root = new Names("", { storage: FP8, tensorNames: new Set(tensorNames) });
  let compressed: CompressedSpec | undefined;
  const layers = config.compress_ratios.slice(0, config.num_hidden_layers).map((ratio, index): LayerSpec => {
    const names = root.in(`layers.${index}`);
    if (config.kv_source_layer_ids.includes(index)) {
      compressed = { entries: new Cache(config.head_dim, ratio), keys: new Cache(config.index_head_dim, ratio) };
    }
    return {
      index,
      engram: engrams.includes(index) ? engram(names.in("engram"), engrams.indexOf(index), config) : undefined,
      hc_attn: names.connection("hc_attn", streams, hidden),
      attn_norm: names.vector("attn_norm", hidden),
      attn: attention(names.in("attn"), index, config, compressed),
      hc_ffn: names.connection("hc_ffn", streams, hidden),
      ffn_norm: names.vector("ffn_norm", hidden),
      ffn: moe(names.in("ffn"), config),
    };
  });
  const matrices = engrams.map((layer, table) => {
    const rows = config.engram_num_embeddings[table];
    return new Matrix(`layers.${layer}.engram.embed.weight`, rows, config.engram_head_dim, false, FP8_ROWS);
  });
  return {
    embedding: new Matrix("embed.weight", config.vocab_size, hidden),
    tables: engrams.length > 0 ? { matrices, ...engramHash(config, vocabulary) } : undefined,
    layers,
    output: { norm: root.vector("norm", hidden), lm_head: root.matrix("head", config.vocab_size, hidden) },
    experts: {
      layers: layers.map(({ index }) => index),
      count,
      perToken: config.num_experts_per_tok,
      activation: { gateCap: 0, upCap: 0, limit: config.swiglu_limit },
      ...separateExperts(
        (index) => root.in(`layers.${index}.ffn.experts`),
        { gate: "w1", down: "w2", up: "w3" },
        { count, width: hidden, innerWidth: config.moe_intermediate_size },
        FP4,
      ),
    },
  };
}
