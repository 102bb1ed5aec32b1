"""What the tests of Python plug-ins share."""

import textwrap
from pathlib import Path

import pytest
from program import BUILD, results

PACKAGE = BUILD / "python" / "gemmgate"
MARKS = [
    pytest.mark.skipif(not any(PACKAGE.glob("_core*.so")), reason="there is no Python module"),
    pytest.mark.usefixtures("with_this_python"),
]

# Two vectors, and one M of each.
SMALL = ["--shape", "9x32x256", "--vector", "*-dense-*", "--vector", "*-normal-*", "--m", "9"]

PRELUDE = """\
import ctypes, os, sys, time
import numpy as np
import gemmgate

def correct(a, w, a_scale, w_scale):
    weights = gemmgate.decode_weights(w, w_scale, "e4m3")
    return gemmgate.round_output(gemmgate.decode_activations(a, a_scale) @ weights.T)
"""
GOOD = "gemmgate.kernel('good')(correct)\n"


def write_plugin(*parts, path="mine.py"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(PRELUDE + "".join(map(textwrap.dedent, parts)))
    return path


def cases(folder="report"):
    return results(folder)["results"]


def failures(folder="report"):
    return [case for case in cases(folder) if case["verdict"] == "fail"]
