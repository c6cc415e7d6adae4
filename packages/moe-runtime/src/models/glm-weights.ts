// The tensors of GLM-5.3 and GLM-5.3-Flash, under the checkpoints' own names.
import { Cache, Window } from "../state/state.ts";
import type { ModelWeights } from "../weights/model-weights.ts";
import { Matrix, Vector } from "../weights/spec.ts";
import { FLOATS, FP8_BLOCKS, released, type Storage } from "../weights/storage.ts";
import { separateExperts } from "./experts.ts";
import type { GlmCommon, GlmConfig, GlmFlashConfig } from "./glm-config.ts";
import { type KdaSpec, kdaWeights } from "./kda.ts";
import { type IndexerSpec, indexerWeights, type MlaSpec, mlaWeights } from "./mla.ts";
import { type ConnectionSpec, type MlpSpec, Names, type OutputSpec } from "./names.ts";

export interface MoeSpec {
  readonly kind: "moe";
  readonly gate: Matrix;
  readonly e_score_correction_bias: Vector;
  readonly shared_experts?: MlpSpec;
}

export interface CommonLayerSpec extends Record<"input_layernorm" | "post_attention_layernorm", Vector> {
  readonly index: number;
  readonly mlp: MoeSpec | (MlpSpec & { readonly kind: "dense" });
}

export interface LayerSpec extends CommonLayerSpec {
  readonly self_attn: MlaSpec;
}

export interface FlashLayerSpec extends CommonLayerSpec, Record<"hc_attn" | "hc_ffn", ConnectionSpec> {
  readonly self_attn: KdaSpec | MlaSpec;
}

function indexer(names: Names, config: GlmCommon, storage: Storage): IndexerSpec {
  const { index_n_heads: heads, index_head_dim: width, index_topk: topk } = config;
  return indexerWeights(names, config, { heads, width, topk, eps: 1e-6 }, storage);
}

function pooledIndexer(names: Names, config: GlmFlashConfig): IndexerSpec {
  const { index_kpool: members, index_head_dim: width } = config;
  return {
    ...indexer(names, config, FLOATS),
    kpool: {
      gate: new Matrix(names.of("index_kpool_compress_gate"), width, config.hidden_size),
      ape: new Vector(names.of("index_kpool_compress_ape"), [members, width]),
      window: new Window(members, 2 * width),
    },
    keys: new Cache(width, members),
    // The incomplete group comes on top.
    topk: config.index_topk + members - 1,
  };
}

function mlp(names: Names, index: number, config: GlmCommon): CommonLayerSpec["mlp"] {
  const { hidden_size: hidden, n_routed_experts: experts } = config;
  if (config.mlp_layer_types[index] === "dense") {
    return { kind: "dense", ...names.mlp(hidden, config.intermediate_size, released(config)) };
  }
  const sharedWidth = config.n_shared_experts * config.moe_intermediate_size;
  return {
    kind: "moe",
    gate: new Matrix(names.of("gate.weight"), experts, hidden, true),
    e_score_correction_bias: new Vector(names.of("gate.e_score_correction_bias"), [experts]),
    shared_experts: sharedWidth > 0 ? names.in("shared_experts").mlp(hidden, sharedWidth, released(config)) : undefined,
  };
}

/** `ownOf` declares what a layer does not share with those of the other model. */
function weightsOf<Own>(
  config: GlmCommon & { readonly swiglu_limit?: number | null },
  tensorNames: readonly string[],
  module: string,
  ownOf: (names: Names, index: number) => Own,
): ModelWeights<CommonLayerSpec & Own, OutputSpec> {
  const { hidden_size: hidden, vocab_size: vocabulary, n_routed_experts: count } = config;
  const root = new Names("", { storage: FP8_BLOCKS, tensorNames: new Set(tensorNames) });
  const layerNames = (index: number): Names => root.in(`${module}.layers.${index}`);
  const expertNames = (index: number): Names => layerNames(index).in("mlp.experts");
  const layers = Array.from({ length: config.num_hidden_layers }, (_, index) => ({
    index,
    input_layernorm: layerNames(index).vector("input_layernorm", hidden),
    ...ownOf(layerNames(index), index),
    post_attention_layernorm: layerNames(index).vector("post_attention_layernorm", hidden),
    mlp: mlp(layerNames(index).in("mlp"), index, config),
  }));
  const sparse = layers.filter(({ mlp }) => mlp.kind === "moe").map(({ index }) => index);
  return {
    embedding: new Matrix(`${module}.embed_tokens.weight`, vocabulary, hidden),
    layers,
    output: { norm: root.vector(`${module}.norm`, hidden), lm_head: root.matrix("lm_head", vocabulary, hidden) },
    experts: {
      layers: sparse,
      count,
      perToken: config.num_experts_per_tok,
      activation: { gateCap: 0, upCap: 0, limit: config.swiglu_limit ?? 0 },
      ...separateExperts(
        expertNames,
        { gate: "gate_proj", up: "up_proj", down: "down_proj" },
        { count, width: hidden, innerWidth: config.moe_intermediate_size },
        expertNames(sparse[0]).storageOf("0.gate_proj", released(config)),
      ),
    },
  };
}

export function glmWeights(config: GlmConfig, tensorNames: readonly string[]): ModelWeights<LayerSpec, OutputSpec> {
  return weightsOf(config, tensorNames, "model", (names, index) => ({
    self_attn: {
      ...mlaWeights(names.in("self_attn"), config, { released: released(config) }),
      indexer:
        config.indexer_types[index] === "full"
          ? indexer(names.in("self_attn.indexer"), config, released(config))
          : undefined,
    },
  }));
}

export function glmFlashWeights(
  config: GlmFlashConfig,
  tensorNames: readonly string[],
): ModelWeights<FlashLayerSpec, OutputSpec> {
  function attention(names: Names, index: number): KdaSpec | MlaSpec {
    if (config.layer_types[index] === "linear_attention") return kdaWeights(names, config);
    const mla = mlaWeights(names, config, { released: released(config) });
    // The release keeps this one in BF16.
    const kv_b_proj = names.matrix("kv_b_proj", mla.kv_b_proj.rows, mla.kv_b_proj.columns);
    return { ...mla, kv_b_proj, indexer: pooledIndexer(names.in("indexer"), config) };
  }
  return weightsOf(config, tensorNames, "model.language_model", (names, index) => ({
    hc_attn: names.connection("hc_attn", config.hc_mult, config.hidden_size),
    self_attn: attention(names.in("self_attn"), index),
    hc_ffn: names.connection("hc_ffn", config.hc_mult, config.hidden_size),
  }));
}
