"""A block-scaled fp8 GEMM in NumPy, as a plug-in with two configurations. It needs no GPU.

gemmgate gate --kernels numpy_plugin.py
gemmgate bench --kernels numpy_plugin.py
gemmgate audit numpy_plugin.py --pair block128/whole block128/split2   # the sums' order differs
"""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import gemmgate

Array = NDArray[Any]
BLOCK = 128
DECLARED: gemmgate.Declarations = {
    "weights": "e4m3:block=128x128",
    "activations": "e4m3:block=1x128",
    "tile": (16, BLOCK, BLOCK),
}


@np.errstate(invalid="ignore")  # Some vectors hold NaNs.
def sum_blocks(a: Array, w: Array, a_scale: Array, w_scale: Array, blocks: range) -> Array:
    column_scales = np.repeat(w_scale, BLOCK, axis=0)[: len(w)]
    total = np.zeros((len(a), len(w)), np.float32)
    for block in blocks:
        part = slice(block * BLOCK, (block + 1) * BLOCK)
        products = a[:, part].astype(np.float32) @ w[:, part].astype(np.float32).T
        total += products * (a_scale[:, block, None] * column_scales[:, block])
    return total


@gemmgate.kernel("block128/whole", **DECLARED)
def whole(a: Array, w: Array, a_scale: Array, w_scale: Array) -> Array:
    return sum_blocks(a, w, a_scale, w_scale, range(w_scale.shape[1])).astype(ml_dtypes.bfloat16)


@gemmgate.kernel("block128/split2", **DECLARED)
def split(a: Array, w: Array, a_scale: Array, w_scale: Array, out: Array) -> None:
    blocks = range(w_scale.shape[1])
    even, odd = (sum_blocks(a, w, a_scale, w_scale, blocks[first::2]) for first in (0, 1))
    out[:] = even + odd
