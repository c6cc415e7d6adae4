"""Writes fixtures/architectures: tiny checkpoints of seeded random weights, and transformers' float32 logits on them.

Usage: python tools/reference/tiny_models.py
"""

import json
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures" / "architectures"
VOCABULARY = 80
PROMPT_TOKENS = 40

Config = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    config: Config
    # Keeps `config` as the config.json, with the keys that the model's makers use. Otherwise transformers writes it.
    as_released: bool = False
    # Saves the tensors as transformers holds them in memory, with each layer's experts fused.
    as_held: bool = False
    dtype: torch.dtype = torch.bfloat16
    shard_size: str = "1GB"


COMMON: Config = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "hidden_act": "silu",
    # Large enough to move the logits, and unlike any default.
    "rms_norm_eps": 1e-3,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": None,
}
ROPE: Config = {**COMMON, "num_key_value_heads": 2, "max_position_embeddings": 256, "rope_theta": 500.0}
LLAMA: Config = {**ROPE, "model_type": "llama"}
# Of a head's eight frequencies, these numbers keep one, blend two and slow the rest.
LLAMA3_SCALING: Config = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 48,
}
QWEN3_MOE: Config = {
    **ROPE,
    "model_type": "qwen3_moe",
    "head_dim": 24,
    "num_experts": 6,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
}
GRANITE: Config = {
    **ROPE,
    "model_type": "granitemoe",
    "intermediate_size": 32,
    "num_local_experts": 5,
    "num_experts_per_tok": 3,
    "tie_word_embeddings": True,
    "embedding_multiplier": 12.0,
    "attention_multiplier": 0.15,
    "residual_multiplier": 0.6,
    "logits_scaling": 6.0,
}
KIMI_LINEAR: Config = {
    **COMMON,
    "model_type": "kimi_linear",
    "num_hidden_layers": 3,
    "model_max_length": 256,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "q_lora_rank": None,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 24,
    "qk_rope_head_dim": 8,
    "v_head_dim": 16,
    "mla_use_nope": True,
    "linear_attn_config": {
        "full_attn_layers": [2],
        "kda_layers": [1, 3],
        "num_heads": 2,
        "head_dim": 32,
        "short_conv_kernel_size": 4,
    },
    "first_k_dense_replace": 1,
    "moe_intermediate_size": 32,
    "moe_layer_freq": 1,
    "moe_renormalize": True,
    "moe_router_activation_func": "sigmoid",
    "num_experts": 5,
    "num_experts_per_token": 2,
    "num_shared_experts": 1,
    "num_expert_group": 1,
    "topk_group": 1,
    "use_grouped_topk": True,
    "routed_scaling_factor": 2.446,
}
# What Moonshot's config has and one that starts from transformers' own keys lacks.
MOONSHOT_KEYS = (
    "linear_attn_config",
    "first_k_dense_replace",
    "mla_use_nope",
    "moe_layer_freq",
    "moe_router_activation_func",
    "use_grouped_topk",
)
KIMI_LINEAR_NATIVE: Config = {
    **{key: value for key, value in KIMI_LINEAR.items() if key not in MOONSHOT_KEYS},
    "layer_types": ["linear_attention", "linear_attention", "full_attention"],
    "mlp_layer_types": ["dense", "sparse", "sparse"],
    "linear_num_heads": 1,
    "linear_head_dim": 32,
    "linear_conv_kernel_dim": 3,
    "q_lora_rank": 32,
    "moe_renormalize": False,
}

CASES = [
    Case("llama-3", {**LLAMA, "rope_scaling": LLAMA3_SCALING}, as_released=True),
    Case(
        "llama-linear",
        {**LLAMA, "num_key_value_heads": 4, "rope_scaling": {"type": "linear", "factor": 3.0}},
        as_released=True,
    ),
    Case("qwen3", {**ROPE, "model_type": "qwen3", "head_dim": 40, "tie_word_embeddings": True}),
    Case(
        "qwen3-moe",
        {**QWEN3_MOE, "num_hidden_layers": 3, "mlp_only_layers": [1], "norm_topk_prob": True},
        as_released=True,
        shard_size="100KB",
    ),
    Case("qwen3-moe-fused", {**QWEN3_MOE, "decoder_sparse_step": 2}, as_held=True, dtype=torch.float32),
    Case(
        "olmoe",
        {**ROPE, "model_type": "olmoe", "intermediate_size": 32, "num_experts": 6, "num_experts_per_tok": 2},
        as_released=True,
    ),
    Case("granite-moe", GRANITE, as_released=True),
    Case("granite-moe-fused", {**GRANITE, "rope_scaling": LLAMA3_SCALING}, as_held=True),
    Case("kimi-linear", KIMI_LINEAR, as_released=True),
    Case("kimi-linear-saved", KIMI_LINEAR_NATIVE),
]


def randomize(model: PreTrainedModel) -> None:
    """transformers starts norms at one, biases at zero and matrices small, which would hide mistakes."""
    for name, tensor in model.state_dict().items():
        if name.endswith("A_log"):
            tensor.uniform_(-2.0, 1.0)
        elif name.endswith("e_score_correction_bias"):
            tensor.normal_(0.0, 0.2)
        elif name.endswith("dt_bias"):
            tensor.normal_(-1.0, 1.0)
        elif tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
        else:
            tensor.normal_(0.0, tensor.shape[-1] ** -0.5)


def restore_dense_names(folder: Path) -> None:
    """transformers saves Kimi-Linear's dense layer as `block_sparse_moe`. Moonshot's release calls it `mlp`."""
    file = folder / "model.safetensors"
    tensors = load_file(file)
    renamed = {name.replace("layers.0.block_sparse_moe.", "layers.0.mlp."): t.clone() for name, t in tensors.items()}
    save_file(renamed, file, {"format": "pt"})


def write_checkpoint(case: Case, folder: Path) -> None:
    torch.manual_seed(zlib.crc32(case.name.encode()))
    released = json.dumps(case.config, indent=2) + "\n"
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**json.loads(released)))
    randomize(model)
    model.to(case.dtype).save_pretrained(folder, max_shard_size=case.shard_size, save_original_format=not case.as_held)
    (folder / "generation_config.json").unlink()
    if case.as_released:
        (folder / "config.json").write_text(released)
        if case.config["model_type"] == "kimi_linear":
            restore_dense_names(folder)


def round_trunk(model: PreTrainedModel) -> None:
    """Rounds what the engine's default path holds in row-int8. Routers, experts and embeddings are not `Linear`."""
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            scales = module.weight.abs().amax(dim=1, keepdim=True) / 127
            # A new parameter, because the old one may also be the embedding table.
            module.weight = torch.nn.Parameter((module.weight / scales).round() * scales)


def load(folder: Path) -> PreTrainedModel:
    """Loads the files afresh, so that the logits belong to exactly what the engine reads."""
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if any(report.values()):
        raise ValueError(f"Expected transformers to load all of {folder}, found {report}.")
    return model


@torch.no_grad()
def main() -> None:
    prompt = torch.randint(VOCABULARY, (PROMPT_TOKENS,), generator=torch.Generator().manual_seed(1))
    expected = {"prompt": prompt[None].int()}
    for case in CASES:
        folder = FIXTURES / case.name
        shutil.rmtree(folder, ignore_errors=True)
        write_checkpoint(case, folder)
        model = load(folder)
        expected[case.name] = model(prompt[None], use_cache=False).logits[0]
        round_trunk(model)
        expected[f"{case.name}.int8"] = model(prompt[None], use_cache=False).logits[0]
    made_by = f"transformers {transformers.__version__}, torch {torch.__version__}"
    save_file(expected, FIXTURES / "logits.safetensors", {"made_by": made_by})


if __name__ == "__main__":
    main()
