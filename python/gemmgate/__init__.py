"""Gates a quantized GEMM on NumPy arrays or PyTorch tensors against exact reference vectors.

def gemm(a, w, a_scale, w_scale): ...

gemmgate.check(gemm, weights="e4m3")

A file whose functions are under `@gemmgate.kernel("name", ...)` is a plug-in for the command.
"""

from . import _core
from ._check import Case, cases, check
from ._codecs import decode_activations, decode_weights, round_output
from ._core import Error
from ._kernel import kernel
from ._launcher import Decline
from ._options import Declarations, Options
from ._results import CaseResult, GateFailure, Hazard, HazardWarning, NotTested, Result

__version__ = _core.version

__all__ = [
    "Case",
    "CaseResult",
    "Declarations",
    "Decline",
    "Error",
    "GateFailure",
    "Hazard",
    "HazardWarning",
    "NotTested",
    "Options",
    "Result",
    "cases",
    "check",
    "decode_activations",
    "decode_weights",
    "kernel",
    "round_output",
]
