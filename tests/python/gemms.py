"""A correct GEMM, and what the tests need around it."""

import subprocess
import sys

import numpy as np
import pytest

import gemmgate

SMALL = {"shapes": "9x32x256", "m": 9}


def product(a, w, a_scale, w_scale, weights="e4m3", w_ref=None):
    decoded = gemmgate.decode_weights(w, w_scale, weights, w_ref)
    return gemmgate.decode_activations(a, a_scale) @ decoded.T


def correct(a, w, a_scale, w_scale):
    return gemmgate.round_output(product(a, w, a_scale, w_scale))


def reference(weights, activations, output):
    """A correct GEMM for any formats, from the gate's own decoders."""

    def gemm(a, w, a_scale, w_scale, bias=0, **further):
        own = {side: {k: v for k, v in further.items() if k[0] == side} for side in "aw"}
        left = gemmgate.decode_activations(a, a_scale, activations, **own["a"])
        right = gemmgate.decode_weights(w, w_scale, weights, **own["w"])
        return gemmgate.round_output(left @ right.T + np.float64(bias), output)

    return gemm


def failure_of(function, **options):
    with pytest.raises(gemmgate.GateFailure) as caught:
        gemmgate.check(function, **(SMALL | options))
    assert caught.value.result.failed > 0
    return caught.value


def causes(failure):
    return {case.cause for case in failure.result.cases if case.verdict == "fail"}


def command(*arguments):
    words = [sys.executable, "-m", "gemmgate", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True)
