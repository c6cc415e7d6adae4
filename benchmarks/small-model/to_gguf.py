"""Granite-MoE as a GGUF with k3's bytes a weight: BF16 experts and a Q8_0 trunk. Usage: to_gguf.py CHECKPOINT GGUF"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
file = np.memmap(folder / "model.safetensors", mode="r")
start = 8 + int(file[:8].view("<u8")[0])
header = json.loads(bytes(file[8:start]))
writer = gguf.GGUFWriter(sys.argv[2], "granitemoe", use_temp_file=True)


def stored(name: str) -> NDArray[np.uint16]:
    entry = header[f"model.{name}.weight"]
    first, end = entry["data_offsets"]
    return np.asarray(file[start + first : start + end]).view(np.uint16).reshape(entry["shape"])


def add(name: str, bits: NDArray[np.uint16], kind: str) -> None:
    dtype = gguf.GGMLQuantizationType[kind]
    if kind == "BF16":
        data = np.ascontiguousarray(bits).view(np.uint8)
    else:
        data = gguf.quantize((bits.astype(np.uint32) << 16).view(np.float32), dtype)
    writer.add_tensor(f"{name}.weight", data, raw_dtype=dtype)


def interleaved(bits: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """llama.cpp rotates neighbours where transformers rotates halves."""
    return bits.reshape(heads, 2, -1, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)


writer.add_tokenizer_model("none")
for setter, key in {
    writer.add_vocab_size: "vocab_size",
    writer.add_context_length: "max_position_embeddings",
    writer.add_embedding_length: "hidden_size",
    writer.add_block_count: "num_hidden_layers",
    writer.add_feed_forward_length: "intermediate_size",
    writer.add_head_count: "num_attention_heads",
    writer.add_head_count_kv: "num_key_value_heads",
    writer.add_layer_norm_rms_eps: "rms_norm_eps",
    writer.add_rope_freq_base: "rope_theta",
    writer.add_expert_count: "num_local_experts",
    writer.add_expert_used_count: "num_experts_per_tok",
    writer.add_attention_scale: "attention_multiplier",
    writer.add_embedding_scale: "embedding_multiplier",
    writer.add_residual_scale: "residual_multiplier",
    writer.add_logit_scale: "logits_scaling",
}.items():
    setter(config[key])

add("token_embd", stored("embed_tokens"), "Q8_0")
add("output_norm", stored("norm"), "F32")
for layer in range(config["num_hidden_layers"]):
    own, to = f"layers.{layer}", f"blk.{layer}"
    gate, up = np.split(stored(f"{own}.block_sparse_moe.input_linear"), 2, axis=1)
    add(f"{to}.attn_norm", stored(f"{own}.input_layernorm"), "F32")
    add(f"{to}.attn_q", interleaved(stored(f"{own}.self_attn.q_proj"), config["num_attention_heads"]), "Q8_0")
    add(f"{to}.attn_k", interleaved(stored(f"{own}.self_attn.k_proj"), config["num_key_value_heads"]), "Q8_0")
    add(f"{to}.attn_v", stored(f"{own}.self_attn.v_proj"), "Q8_0")
    add(f"{to}.attn_output", stored(f"{own}.self_attn.o_proj"), "Q8_0")
    add(f"{to}.ffn_norm", stored(f"{own}.post_attention_layernorm"), "F32")
    add(f"{to}.ffn_gate_inp", stored(f"{own}.block_sparse_moe.router.layer"), "F32")
    add(f"{to}.ffn_gate_exps", gate, "BF16")
    add(f"{to}.ffn_up_exps", up, "BF16")
    add(f"{to}.ffn_down_exps", stored(f"{own}.block_sparse_moe.output_linear"), "BF16")

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
