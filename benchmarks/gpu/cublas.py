"""Times cuBLAS, through PyTorch, at the shapes of kernels.ts, for scale. See README.md."""

from collections.abc import Callable

import torch

STEPS = 20


def seconds(step: Callable[[], object]) -> float:
    for _ in range(3):
        step()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(STEPS):
        step()
    end.record()
    torch.cuda.synchronize()
    return start.elapsed_time(end) / 1000 / STEPS


def report(name: str, x: torch.Tensor, weights: torch.Tensor, multiply: Callable[..., object]) -> None:
    taken = seconds(lambda: multiply(x, weights.mT))
    rows = x.shape[-2]
    print(f"| {name} | {rows} | {taken * 1e6:.1f} | {2 * rows * weights.numel() / taken / 1e12:.1f} |")


def integers(*shape: int) -> torch.Tensor:
    return torch.randint(-127, 128, shape, dtype=torch.int8, device="cuda")


def bfloats(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


print("| cuBLAS | Rows | µs | TFLOP/s |\n| --- | --: | --: | --: |")
report("int8 12288x7168, 8-bit inputs", integers(4096, 7168), integers(12288, 7168), torch._int_mm)
for count in (16, 4096):
    report("bf16 12288x7168", bfloats(count, 7168), bfloats(12288, 7168), torch.mm)
report("bf16, 16 experts' three matrices", bfloats(48, 73, 3584), bfloats(48, 3072, 3584), torch.bmm)
