"""A plug-in for a routed, block-scaled fp8 GEMM in Triton, with each config of its tuner.

    gemmgate gate --kernels examples/python/triton_moe.py
    gemmgate bench --kernels examples/python/triton_moe.py --shape 256x2048x4096

It needs an fp8 GPU, or TRITON_INTERPRET=1 for Triton's interpreter.
"""

import os

import torch
import triton
import triton.language as tl

import gemmgate

ROWS = 16  # of a tile, to which the routing is padded
BLOCK = 128  # the k, and the columns, that share a scale


@triton.autotune(  # type: ignore[untyped-decorator]
    [triton.Config({"BN": columns}, num_warps=4) for columns in (32, 64, 128)], key=["n", "k"]
)
@triton.jit(do_not_specialize=["slots", "top_k", "n", "k"])  # type: ignore[untyped-decorator]
def moe_kernel(
    a: tl.tensor,
    w: tl.tensor,
    a_scale: tl.tensor,
    w_scale: tl.tensor,
    out: tl.tensor,
    sorted_ids: tl.tensor,
    expert_ids: tl.tensor,
    row_counts: tl.tensor,
    topk_weights: tl.tensor,
    slots: tl.tensor,
    top_k: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BM: tl.constexpr,
    BK: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    if tile * BM >= tl.load(row_counts):
        return
    slot = tl.load(sorted_ids + tile * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    token, is_slot = slot // top_k, slot < slots
    expert = tl.load(expert_ids + tile).to(tl.int64)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    groups = tl.cdiv(k, BK)
    block_row = expert * tl.cdiv(n, BK) + tl.program_id(1) * BN // BK

    total = tl.zeros((BM, BN), tl.float32)
    for group in range(0, tl.where(expert >= 0, groups, 0)):  # another rank's expert gives zeros
        along = group * BK + tl.arange(0, BK)[None, :]
        down = group * BK + tl.arange(0, BK)[:, None]
        left = tl.load(a + token * k + along, mask=is_slot & (along < k), other=0.0)
        right = tl.load(
            w + (expert * n + columns) * k + down, mask=(columns < n) & (down < k), other=0.0
        )
        scale = tl.load(a_scale + token * groups + group, mask=is_slot, other=0.0)
        total += tl.dot(left, right) * scale * tl.load(w_scale + block_row * groups + group)
    total *= tl.load(topk_weights + slot, mask=is_slot, other=0.0)
    tl.store(out + slot * n + columns, total, mask=is_slot & (columns < n))


@gemmgate.kernel(
    "moe",
    arrays="torch",
    device="cpu" if os.environ.get("TRITON_INTERPRET") else "cuda",
    autotuner=moe_kernel,
    weights="fp8-block",
    output="f32",
    accumulator="promoted",
    experts=("vllm", ROWS),
    routing_weight=True,
    expert_parallel=True,
    tile=(ROWS, "BN", BLOCK),
)
def moe(
    a: torch.Tensor,
    w: torch.Tensor,
    a_scale: torch.Tensor,
    w_scale: torch.Tensor,
    sorted_ids: torch.Tensor,
    expert_ids: torch.Tensor,
    row_counts: torch.Tensor,
    topk_weights: torch.Tensor,
    out: torch.Tensor,
) -> None:
    (tokens, top_k), (_, n, k) = topk_weights.shape, w.shape
    routing = sorted_ids, expert_ids, row_counts, topk_weights
    moe_kernel[lambda config: (len(expert_ids), triton.cdiv(n, config["BN"]))](
        a, w, a_scale, w_scale, out, *routing, tokens * top_k, top_k, n, k, ROWS, BLOCK
    )
