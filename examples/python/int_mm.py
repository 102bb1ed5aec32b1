#!/usr/bin/env python3
"""Gates torch._int_mm, with the scales of W8A8 applied to its int32 sums. Needs a GPU."""

import torch
from torch import Tensor

import gemmgate

DECLARED: gemmgate.Options = {
    "weights": "i8",
    "activations": "i8",
    "accumulator": "i32",
    "m_range": (17, None),
    "n_multiple": 8,
    "k_multiple": 8,
}


def gemm(a: Tensor, w: Tensor, a_scale: Tensor, w_scale: Tensor) -> Tensor:
    return (torch._int_mm(a, w.t()).float() * a_scale[:, None] * w_scale).bfloat16()


if __name__ == "__main__":
    print(gemmgate.check(gemm, device="cuda", **DECLARED))
