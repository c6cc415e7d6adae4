"""Trains the demo on what prepare.py wrote, for a fixed time, and exports the step that does best on validation."""

import argparse
import copy
import math
import shutil
import time
from collections import defaultdict
from pathlib import Path

import checkpoint
import numpy as np
import torch
import torch.nn.functional as F
from model import Model
from torch import Tensor

WINDOW_TOKENS = 512
MUON_RATE, ADAM_RATE, WEIGHT_DECAY, BIAS_RATE, IMBALANCE_WEIGHT = 0.01, 0.004, 0.2, 0.004, 0.004
WARMUP_STEPS, VALIDATION_STEPS = 50, 150


class Muon:
    """Orthogonalised momentum. Unlike PyTorch's, it takes stacked experts, and all matrices of a shape at once."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for parameter in parameters:
            self.groups[parameter.shape].append(parameter)
        self.momenta = {shape: torch.zeros_like(torch.stack(group)) for shape, group in self.groups.items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for shape, group in self.groups.items():
            gradient = torch.stack([parameter.grad for parameter in group])
            x = gradient.lerp(self.momenta[shape].lerp_(gradient, 0.05), 0.95).flatten(0, -3)
            x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
            for _ in range(5):
                gram = x @ x.mT
                x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            torch._foreach_mul_(group, 1 - rate * WEIGHT_DECAY)
            torch._foreach_add_(group, x.view_as(gradient).unbind(), alpha=-rate * max(1, shape[-2] / shape[-1]) ** 0.5)


@torch.no_grad()
def perplexity(model: Model, ids: Tensor) -> float:
    """Over consecutive windows, each from a fresh state, scoring all but a window's first token."""
    windows = F.pad(ids, (0, -len(ids) % WINDOW_TOKENS), value=-1).view(-1, WINDOW_TOKENS)
    with torch.compiler.set_stance("force_eager"):
        logits = model.eval()(windows.clamp_min(0))
    return math.exp(F.cross_entropy(logits[:, :-1].flatten(0, 1), windows[:, 1:].flatten(), ignore_index=-1))


def batch(data: dict[str, Tensor], rows: int) -> tuple[Tensor, Tensor]:
    """Inputs and targets. One row in eight is a conversation."""
    device, chat_rows = data["train"].device, max(1, rows // 8)
    starts = torch.randint(len(data["train"]) - WINDOW_TOKENS, (rows - chat_rows, 1), device=device)
    prose = data["train"][starts + torch.arange(WINDOW_TOKENS + 1, device=device)]
    chats = data["chats"][torch.randint(len(data["chats"]), (chat_rows,), device=device)]
    return torch.cat([prose[:, :-1], chats[:, 0]]), torch.cat([prose[:, 1:], chats[:, 1]])


def train(data: dict[str, Tensor], seconds: float, rows: int) -> dict[str, Tensor]:
    device = data["train"].device
    model = Model().to(device)
    tables = [model.embed_tokens.weight, model.lm_head.weight]
    inner = [p for p in model.parameters() if all(p is not table for table in tables)]
    muon = Muon([p for p in inner if p.ndim > 1 and min(p.shape[-2:]) >= 32])
    small = [p for p in inner if p.shape not in muon.groups]
    groups = [{"params": tables, "weight_decay": WEIGHT_DECAY}, {"params": small, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    best, best_state, step, elapsed, started = math.inf, {}, 0, 0.0, 0.0
    while elapsed < seconds:
        step += 1
        pace = min(step / WARMUP_STEPS, 1, (1 - elapsed / seconds) / 0.7)
        inputs, targets = batch(data, rows)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = F.cross_entropy(model.train()(inputs).flatten(0, 1), targets.flatten(), ignore_index=-1)
        model.zero_grad()
        (loss + IMBALANCE_WEIGHT * sum(moe.imbalance for moe in model.moes())).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
        for group in adam.param_groups:
            group["lr"] = ADAM_RATE * pace
        adam.step()
        muon.step(MUON_RATE * pace)
        for moe in model.moes():
            moe.gate.e_score_correction_bias += BIAS_RATE * max(pace, 0.2) * (1 - moe.load).clamp_min(-1)
        started = started or time.monotonic()  # The first step compiles.
        elapsed = time.monotonic() - started
        if step % VALIDATION_STEPS == 0 or elapsed >= seconds:
            score = perplexity(model, data["validation"])
            loads = torch.stack([moe.load for moe in model.moes()])
            print(f"step {step}, {elapsed:.0f} s: loss {loss.item():.3f}, validation perplexity {score:.2f}", end=", ")
            print(f"loads {loads.min():.2f} to {loads.max():.2f}", flush=True)
            if score < best:
                best, best_state = score, copy.deepcopy(model.state_dict())
    return best_state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", type=Path, help="the folder that prepare.py wrote")
    parser.add_argument("model", type=Path, help="the folder to write")
    parser.add_argument("--seconds", type=float, default=210)
    parser.add_argument("--rows", type=int, default=32, help="windows in a step")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    data = {name: torch.tensor(ids).long().to(device) for name, ids in np.load(args.prepared / "tokens.npz").items()}

    args.model.mkdir(parents=True, exist_ok=True)
    checkpoint.save(train(data, args.seconds, args.rows), args.model)
    for file in ("tiktoken.model", "tokenizer_config.json"):
        shutil.copyfile(args.prepared / file, args.model / file)
    # On the CPU, which is float32 throughout.
    score = perplexity(checkpoint.load(args.model), data["held_out"].cpu())
    record = {"version": 1, "windowTokens": WINDOW_TOKENS, "tokens": len(data["held_out"]), "perplexity": score}
    checkpoint.write_json(Path(__file__).with_name("held-out.json"), record)
    print(record)


if __name__ == "__main__":
    main()
