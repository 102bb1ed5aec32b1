"""An INT4 GEMM in NumPy, gated as a whole and case by case. Run it with `pytest`."""

from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.typing import NDArray

import gemmgate

Array = NDArray[Any]
GROUP = 128


@np.errstate(invalid="ignore")  # Some vectors hold NaNs.
def int4_gemm(a: Array, w: Array, a_scale: Array, w_scale: Array) -> Array:
    shifts = np.arange(0, 32, 4, dtype=np.uint32)
    codes = (w[:, :, None] >> shifts & 15).reshape(len(w), -1).astype(np.float32) - 8
    total = np.zeros((len(a), len(w)), np.float32)
    for group, scales in enumerate(w_scale):
        part = slice(group * GROUP, (group + 1) * GROUP)
        total += a[:, part].astype(np.float32) @ codes[:, part].T * scales.astype(np.float32)
    output: Array = (total * a_scale[:, None]).astype(ml_dtypes.bfloat16)
    return output


def test_whole() -> None:
    gemmgate.check(int4_gemm, weights="int4", tile=(16, 16, GROUP))


@pytest.mark.parametrize("case", gemmgate.cases(weights="int4", shapes="17x48x640", m=[1, 17]))
def test_case(case: gemmgate.Case) -> None:
    gemmgate.check(int4_gemm, case)
