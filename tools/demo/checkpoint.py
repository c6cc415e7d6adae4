"""Writes the model in the layout of K3's release, and reads it back."""

import json
from pathlib import Path
from typing import Any

import model as m
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

MAGNITUDES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
FLOAT32 = ("conv1d.weight", "A_log", "dt_bias", "o_norm.weight", "e_score_correction_bias")
END_OF_MESSAGE = m.VOCABULARY - 254
CONFIG = {
    "model_type": "kimi_k3",
    "dtype": "bfloat16",
    "eos_token_id": END_OF_MESSAGE,
    "tie_word_embeddings": False,
    "text_config": {
        "model_type": "kimi_linear",
        "vocab_size": m.VOCABULARY,
        "hidden_size": m.HIDDEN,
        "num_hidden_layers": m.LAYERS,
        "max_position_embeddings": 8192,
        "rms_norm_eps": m.EPS,
        "tie_word_embeddings": False,
        "attn_res_block_size": m.BLOCK_LAYERS,
        "hidden_act": "situ",
        "activation_situ_beta": m.GATE_CAP,
        "activation_situ_linear_beta": m.UP_CAP,
        "linear_attn_config": {
            "full_attn_layers": [index + 1 for index in m.MLA_LAYERS],
            "kda_layers": [index + 1 for index in range(m.LAYERS) if index not in m.MLA_LAYERS],
            "num_heads": m.HEADS,
            "head_dim": m.HEAD_DIM,
            "short_conv_kernel_size": m.TAPS,
            "gate_lower_bound": m.LOG_DECAY_BOUND,
            "use_full_rank_gate": True,
        },
        "num_attention_heads": m.HEADS,
        "num_key_value_heads": m.HEADS,
        "q_lora_rank": m.Q_RANK,
        "kv_lora_rank": m.KV_RANK,
        "qk_nope_head_dim": m.HEAD_DIM,
        "qk_rope_head_dim": m.HEAD_DIM,
        "v_head_dim": m.HEAD_DIM,
        "mla_use_nope": True,
        "mla_use_output_gate": True,
        "first_k_dense_replace": 1,
        "intermediate_size": m.DENSE_WIDTH,
        "num_experts": m.EXPERTS,
        "num_experts_per_token": m.EXPERTS_PER_TOKEN,
        "num_shared_experts": 1,
        "num_expert_group": 1,
        "moe_intermediate_size": m.EXPERT_WIDTH,
        "routed_expert_hidden_size": m.LATENT,
        "routed_scaling_factor": 1.0,
        "latent_moe_use_norm": True,
        "moe_layer_freq": 1,
        "moe_renormalize": True,
        "moe_router_activation_func": "sigmoid",
        "quantization_config": {"quant_method": "compressed-tensors", "format": "mxfp4-pack-quantized"},
    },
}


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def released(name: str) -> str:
    return f"language_model.{name}" if name.startswith("lm_head") else f"language_model.model.{name}"


def matrices(name: str) -> list[str]:
    """The stems of a layer's expert matrices, in the order of `Moe.experts`."""
    return [f"{released(name)}.{expert}.w{w}.weight" for w in (1, 2, 3) for expert in range(m.EXPERTS)]


def pack(stem: str, weight: Tensor) -> dict[str, Tensor]:
    values, exponent = m.mxfp4(weight)
    codes = (torch.bucketize(values.abs(), MAGNITUDES) + 8 * (values < 0)).flatten(1).byte()
    return {f"{stem}_packed": codes[:, ::2] | codes[:, 1::2] << 4, f"{stem}_scale": (exponent[..., 0] + 127).byte()}


def unpack(stem: str, tensors: dict[str, Tensor]) -> Tensor:
    packed, scale = tensors[f"{stem}_packed"].long(), tensors[f"{stem}_scale"].float()
    codes = torch.stack([packed & 15, packed >> 4], -1).flatten(1)
    return torch.cat([MAGNITUDES, -MAGNITUDES])[codes] * (scale - 127).exp2().repeat_interleave(32, 1)


def save(state: dict[str, Tensor], folder: Path) -> None:
    """One shard for each layer, and a last one for the embedding and the head."""
    shards: list[dict[str, Tensor]] = [{} for _ in range(m.LAYERS + 1)]
    for name, tensor in state.items():
        shard = shards[int(name.split(".")[1]) if name.startswith("layers.") else -1]
        if name.endswith(".experts"):
            for stem, weight in zip(matrices(name), tensor.cpu().flatten(0, 1), strict=True):
                shard.update(pack(stem, weight))
        else:
            shard[released(name)] = tensor.to("cpu", torch.float32 if name.endswith(FLOAT32) else torch.bfloat16)
    files = {f"model-{at:05}-of-{len(shards):06}.safetensors": shard for at, shard in enumerate(shards, 1)}
    for file, shard in files.items():
        save_file(shard, folder / file)
    index = {
        "metadata": {"total_size": sum(tensor.nbytes for shard in shards for tensor in shard.values())},
        "weight_map": {name: file for file, shard in files.items() for name in shard},
    }
    write_json(folder / "model.safetensors.index.json", index)
    write_json(folder / "config.json", CONFIG)
    sampling = {"do_sample": True, "temperature": 1.0, "top_p": 0.95}
    write_json(folder / "generation_config.json", {"eos_token_id": END_OF_MESSAGE, **sampling})


def load(folder: Path) -> m.Model:
    tensors = {name: tensor for file in folder.glob("*.safetensors") for name, tensor in load_file(file).items()}
    model = m.Model()
    for name, tensor in model.state_dict().items():
        if name.endswith(".experts"):
            tensor.copy_(torch.stack([unpack(stem, tensors) for stem in matrices(name)]).view_as(tensor))
        else:
            tensor.copy_(tensors[released(name)])
    return model.eval()
