"""A plug-in for PyTorch's grouped fp8 GEMM. Needs an H100.

gemmgate gate --kernels examples/python/grouped_mm.py
"""

import torch

import gemmgate


@gemmgate.kernel(
    "scaled_grouped_mm",
    device="cuda",
    weights="e4m3",
    experts="segments",
    accumulator="promoted",
    n_multiple=16,
    k_multiple=16,
    expert_parallel=True,
)
def gemm(
    a: torch.Tensor,
    w: torch.Tensor,
    a_scale: torch.Tensor,
    w_scale: torch.Tensor,
    group_ends: torch.Tensor,
) -> torch.Tensor:
    return torch._scaled_grouped_mm(
        a, w.transpose(1, 2), a_scale, w_scale, offs=group_ends, out_dtype=torch.bfloat16
    )
