// The tensors of the RoPE and grouped-query family, under the checkpoints' own names.
import { Cache } from "../state/state.ts";
import type { ModelWeights } from "../weights/model-weights.ts";
import { Matrix, type Vector } from "../weights/spec.ts";
import { FP8_BLOCKS, released } from "../weights/storage.ts";
import type { DecoderConfig } from "./decoder-config.ts";
import { fusedExperts, separateExperts } from "./experts.ts";
import { type MlpSpec, Names, type OutputSpec } from "./names.ts";

export type AttentionSpec = ReturnType<typeof attention>;

export interface LayerSpec extends Record<"input_layernorm" | "post_attention_layernorm", Vector> {
  readonly index: number;
  readonly self_attn: AttentionSpec;
  readonly mlp: { readonly kind: "moe"; readonly gate: Matrix } | (MlpSpec & { readonly kind: "dense" });
}

function attention(names: Names, config: DecoderConfig) {
  const { hidden_size: hidden, head_dim: headWidth, model_type: type } = config;
  const [queries, keys] = [config.num_attention_heads * headWidth, config.num_key_value_heads * headWidth];
  // Qwen3 norms each head, and OLMoE all heads together.
  const norm = (name: string, allHeads: number): Vector | undefined =>
    type === "llama" || type === "granitemoe" ? undefined : names.vector(name, type === "olmoe" ? allHeads : headWidth);
  return {
    q_proj: names.matrix("q_proj", queries, hidden, released(config)),
    k_proj: names.matrix("k_proj", keys, hidden, released(config)),
    v_proj: names.matrix("v_proj", keys, hidden, released(config)),
    o_proj: names.matrix("o_proj", hidden, queries, released(config)),
    q_norm: norm("q_norm", queries),
    k_norm: norm("k_norm", keys),
    // A token's keys, then its values.
    cache: new Cache(2 * keys),
  };
}

/** As in transformers, tying only stands in for a tensor that is missing: a merged adapter may have trained both. */
function embeddingAndHead(root: Names, config: DecoderConfig, tensorNames: readonly string[]): [Matrix, Matrix] {
  const embedding = new Matrix("model.embed_tokens.weight", config.vocab_size, config.hidden_size);
  const head = root.matrix("lm_head", config.vocab_size, config.hidden_size);
  if (!config.tie_word_embeddings) return [embedding, head];
  if (!tensorNames.includes(head.name)) return [embedding, embedding];
  return [tensorNames.includes(embedding.name) ? embedding : head, head];
}

/** A model's experts lie as it was released, or fused as transformers 5 holds them. `tensorNames` tells which. */
export function decoderWeights(
  config: DecoderConfig,
  tensorNames: readonly string[],
): ModelWeights<LayerSpec, OutputSpec> {
  const { hidden_size: hidden, num_experts: count } = config;
  const root = new Names(
    "",
    config.quantization_config ? { storage: FP8_BLOCKS, tensorNames: new Set(tensorNames) } : undefined,
  );
  const layerNames = (layer: number): Names => root.in(`model.layers.${layer}`);
  const isGranite = config.model_type === "granitemoe";
  const isTransformers5 = tensorNames.some((name) => name.endsWith(".experts.gate_up_proj"));
  const moe = (layer: number): Names => layerNames(layer).in(isGranite ? "block_sparse_moe" : "mlp");
  const router = !isGranite ? "gate.weight" : isTransformers5 ? "router.weight" : "router.layer.weight";
  const shape = { count, width: hidden, innerWidth: config.moe_intermediate_size };
  const arrangement = isTransformers5
    ? fusedExperts(moe, { gateUp: "experts.gate_up_proj", down: "experts.down_proj" }, shape)
    : isGranite && !config.quantization_config
      ? fusedExperts(moe, { gateUp: "input_linear.weight", down: "output_linear.weight" }, shape)
      : separateExperts(
          (layer) => moe(layer).in("experts"),
          { gate: "gate_proj", up: "up_proj", down: "down_proj" },
          shape,
          moe(config.num_hidden_layers - 1).storageOf("experts.0.gate_proj", released(config)),
        );

  const layers = Array.from({ length: config.num_hidden_layers }, (_, index): LayerSpec => {
    const names = layerNames(index);
    const isSparse =
      count > 0 && (index + 1) % config.decoder_sparse_step === 0 && !config.mlp_only_layers?.includes(index);
    return {
      index,
      input_layernorm: names.vector("input_layernorm", hidden),
      self_attn: attention(names.in("self_attn"), config),
      post_attention_layernorm: names.vector("post_attention_layernorm", hidden),
      mlp: isSparse
        ? { kind: "moe", gate: new Matrix(moe(index).of(router), count, hidden, true) }
        : { kind: "dense", ...names.in("mlp").mlp(hidden, config.intermediate_size, released(config)) },
    };
  });
  const [embedding, head] = embeddingAndHead(root, config, tensorNames);
  return {
    embedding,
    layers,
    output: { norm: root.vector("model.norm", hidden), lm_head: head },
    experts: {
      layers: layers.filter(({ mlp }) => mlp.kind === "moe").map(({ index }) => index),
      count,
      perToken: config.num_experts_per_tok,
      activation: { gateCap: 0, upCap: 0 },
      ...arrangement,
    },
  };
}
