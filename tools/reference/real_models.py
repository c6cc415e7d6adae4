"""Records what transformers computes in float32 on public models, in fixtures/architectures/real-models.json.

Usage: python tools/reference/real_models.py REPO...
The entries of other repositories are kept.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

OUTPUT = Path(__file__).resolve().parents[2] / "fixtures" / "architectures" / "real-models.json"
GREEDY_TOKENS = 32
TEXTS = [
    "It was the best of times, it was the worst of times,",
    "# Café prices, 2024: naïve totals in € 🙂\ndef total(prices):\n   ",
]
QUESTION = "Why is the sky blue?"
SYSTEM = "You are a patient physics teacher."


def greedy(model: PreTrainedModel, prompt: list[int]) -> list[int]:
    """Takes no advice from generation_config.json, and goes on past stop tokens."""
    tokens: list[int] = []
    cache = None
    while len(tokens) < GREEDY_TOKENS:
        output = model(torch.tensor([tokens[-1:] or prompt]), cache=cache, use_cache=True)
        cache = output.cache
        tokens.append(int(output.logits[0, -1].argmax()))
    return tokens


def prompts(tokenizer: PreTrainedTokenizerBase) -> list[dict[str, Any]]:
    cases: list[dict[str, Any]] = [{"text": text, "promptIds": tokenizer(text).input_ids} for text in TEXTS]
    if not tokenizer.chat_template:
        return cases
    user = {"role": "user", "content": QUESTION}
    chats = [[{"role": "system", "content": SYSTEM}, user]]
    # Granite's own system message holds today's date, so its ids would be right for one day.
    if "strftime_now" not in tokenizer.chat_template:
        chats.append([user])
    for messages in chats:
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
        cases.append({"messages": messages, "promptIds": ids})
    return cases


@torch.no_grad()
def record(repository: str) -> dict[str, Any]:
    folder = snapshot_download(repository, allow_patterns=["*.json", "*.safetensors", "*.jinja", "merges.txt"])
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    cases = prompts(AutoTokenizer.from_pretrained(folder))
    return {
        "revision": Path(folder).name,
        "transformers": transformers.__version__,
        "cases": [{**case, "greedyIds": greedy(model, case["promptIds"])} for case in cases],
    }


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    recorded = json.loads(OUTPUT.read_text("utf-8")) if OUTPUT.exists() else {}
    for repository in sys.argv[1:]:
        recorded[repository] = record(repository)
        lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(recorded.items())]
        OUTPUT.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
