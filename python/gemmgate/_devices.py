"""From the keywords `arrays` and `device` to the library that holds a function's arrays."""

from ._arrays import Arrays, NumpyArrays
from ._core import Error


def choose_library(arrays: str | None, device: object) -> str:
    """Imports nothing, so it also works on a machine that lacks the device."""
    if arrays in (None, "numpy") and str(device) == "cpu":
        return "numpy"
    if arrays == "numpy":
        raise Error(f"NumPy has no device {device!r}; use arrays='torch'")
    if arrays not in (None, "torch"):
        raise Error(f"unknown arrays {arrays!r} (known: numpy, torch)")
    return "torch"


def open_arrays(arrays: str | None, device: object) -> Arrays:
    if choose_library(arrays, device) == "numpy":
        return NumpyArrays()
    try:
        from ._torch import TorchArrays
    except ImportError as error:
        raise Error(f"tensors need PyTorch, which cannot be imported: {error}") from error
    return TorchArrays(device)
