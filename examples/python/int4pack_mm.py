#!/usr/bin/env python3
"""Gates torch._weight_int4pack_mm (tinygemm). Needs an Ampere or CDNA2 GPU, or a newer one."""

import torch
from torch import Tensor

import gemmgate

GROUP = 128  # or 32, 64 or 256
DECLARED: gemmgate.Options = {
    # It rounds each scaled weight to bf16 before the product.
    "weights": f"u4:scale=bf16:block=1x{GROUP}:zero=8:round=bf16",
    "activations": "bf16",
    "layout": "column-major-scales:w",
    "n_multiple": 16,
    "k_multiple": max(GROUP, 128),
}


def gemm(a: Tensor, w: Tensor, w_scale: Tensor) -> Tensor:
    # PyTorch has the even k in the high nibble, and an offset beside each scale.
    packed = torch._convert_weight_to_int4pack(w << 4 | w >> 4, 8)
    scales_and_offsets = torch.stack([w_scale, torch.zeros_like(w_scale)], dim=2)
    return torch._weight_int4pack_mm(a, packed, GROUP, scales_and_offsets)


if __name__ == "__main__":
    print(gemmgate.check(gemm, device="cuda", **DECLARED))
