// The tensors of gpt-oss, under the checkpoint's own names.
import { Cache, Window } from "../state/state.ts";
import type { ModelWeights } from "../weights/model-weights.ts";
import { Matrix, Vector } from "../weights/spec.ts";
import { interleavedExperts } from "./experts.ts";
import type { GptOssConfig } from "./gpt-oss-config.ts";
import { Names, type OutputSpec } from "./names.ts";

export type AffineSpec = ReturnType<typeof affine>;
export type LayerSpec = ReturnType<typeof layer>;

function affine(names: Names, rows: number, columns: number, sensitive = false) {
  return {
    weight: new Matrix(names.of("weight"), rows, columns, sensitive),
    bias: new Vector(names.of("bias"), [rows]),
  };
}

function layer(names: Names, index: number, config: GptOssConfig) {
  const { hidden_size: hidden, num_attention_heads: heads, num_local_experts: experts } = config;
  const [queries, keys] = [heads * config.head_dim, config.num_key_value_heads * config.head_dim];
  const slides = config.layer_types[index] === "sliding_attention";
  return {
    index,
    input_layernorm: names.vector("input_layernorm", hidden),
    self_attn: {
      q_proj: affine(names.in("self_attn.q_proj"), queries, hidden),
      k_proj: affine(names.in("self_attn.k_proj"), keys, hidden),
      v_proj: affine(names.in("self_attn.v_proj"), keys, hidden),
      o_proj: affine(names.in("self_attn.o_proj"), hidden, queries),
      sinks: new Vector(names.of("self_attn.sinks"), [heads]),
      // A token's keys, then its values.
      cache: slides ? new Window(config.sliding_window, 2 * keys) : new Cache(2 * keys),
    },
    post_attention_layernorm: names.vector("post_attention_layernorm", hidden),
    router: affine(names.in("mlp.router"), experts, hidden, true),
    // A row for each expert. They are held with the trunk, which saves each expert two tiny reads.
    biases: {
      gateUp: new Vector(names.of("mlp.experts.gate_up_proj_bias"), [experts, 2 * config.intermediate_size]),
      down: new Vector(names.of("mlp.experts.down_proj_bias"), [experts, hidden]),
    },
  };
}

export function gptOssWeights(config: GptOssConfig): ModelWeights<LayerSpec, OutputSpec> {
  const { hidden_size: hidden, vocab_size: vocabulary, num_local_experts: count } = config;
  const root = new Names();
  const layerNames = (index: number): Names => root.in(`model.layers.${index}`);
  const indices = [...Array(config.num_hidden_layers).keys()];
  return {
    embedding: root.matrix("model.embed_tokens", vocabulary, hidden),
    layers: indices.map((index) => layer(layerNames(index), index, config)),
    output: { norm: root.vector("model.norm", hidden), lm_head: root.matrix("lm_head", vocabulary, hidden) },
    experts: {
      layers: indices,
      count,
      perToken: config.num_experts_per_tok,
      activation: { gateCap: 0, upCap: 0, limit: config.swiglu_limit },
      ...interleavedExperts((index) => layerNames(index).in("mlp.experts"), {
        count,
        width: hidden,
        innerWidth: config.intermediate_size,
      }),
    },
  };
}
