#!/usr/bin/env python3
"""Gates torch._scaled_mm with one scale for each tensor, and a bias. Needs an fp8 GPU."""

import torch
from torch import Tensor

import gemmgate

DECLARED: gemmgate.Options = {
    "weights": "e4m3:block=tensor",
    "activations": "e4m3:block=tensor",
    "bias": "bf16",
    "accumulator": "promoted",
    "n_multiple": 16,
    "k_multiple": 16,
}


def gemm(a: Tensor, w: Tensor, a_scale: Tensor, w_scale: Tensor, bias: Tensor) -> Tensor:
    return torch._scaled_mm(a, w.t(), a_scale, w_scale, bias=bias, out_dtype=torch.bfloat16)


if __name__ == "__main__":
    print(gemmgate.check(gemm, device="cuda", **DECLARED))
