#!/usr/bin/env python3
"""Gates torch._scaled_mm with DeepSeek's block scales. Needs a Hopper GPU and CUDA 12.9."""

import torch
from torch import Tensor

import gemmgate

DECLARED: gemmgate.Options = {
    "weights": "e4m3:block=128x128",
    "activations": "e4m3:block=1x128",
    "layout": "column-major-scales:a",
    "accumulator": "promoted",
    # cuBLAS wants each line of scales to be a multiple of 16 bytes. torch._scaled_mm cannot pad
    # those of the weights, and with any other K it gives wrong results without an error.
    "m_multiple": 4,
    "n_multiple": 128,
    "k_multiple": 512,
}


def gemm(a: Tensor, w: Tensor, a_scale: Tensor, w_scale: Tensor) -> Tensor:
    return torch._scaled_mm(a, w.t(), a_scale.t(), w_scale.t(), out_dtype=torch.bfloat16)


if __name__ == "__main__":
    print(gemmgate.check(gemm, device="cuda", **DECLARED))
