"""The pieces of a NumPy reference:

round_output(decode_activations(a, a_scale) @ decode_weights(w, w_scale, "int4").T)
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import NUMPY_TYPES

Array = NDArray[Any]


def _require_own_type(name: str, dtype: np.dtype[Any], own: str, text: str) -> None:
    """The core reads bits, so floats of another type would silently become other numbers."""
    if "float" not in dtype.name:  # integers, or raw words
        return
    if own in NUMPY_TYPES and dtype == NUMPY_TYPES[own]:
        return
    if own == "e8m0" and dtype.name == "float8_e8m0fnu":
        return
    is_float = own in NUMPY_TYPES and "float" in NUMPY_TYPES[own].name
    wanted = f"{own} or its raw words" if is_float else "integers"
    raise _core.Error(f"{name} does not fit {text}: expected {wanted}, got {dtype}")


def _decode(is_weights: bool, text: str, **arrays: Array | None) -> NDArray[np.float64]:
    given = {name: np.atleast_1d(array) for name, array in arrays.items() if array is not None}
    rows, k, values = _core.decode(
        is_weights,
        text,
        {name: (array.shape, array.itemsize, array.tobytes()) for name, array in given.items()},
    )
    types = _core.operand_types(is_weights, text)
    for name, array in given.items():
        _require_own_type(name, array.dtype, types.get(name, ""), text)
    return np.frombuffer(values, np.float64).reshape(rows, k)


def decode_activations(
    a: Array,
    a_scale: Array | None = None,
    activations: str | None = None,
    *,
    a_zero: Array | None = None,
    a_offset: Array | None = None,
    a_global: Array | None = None,
) -> NDArray[np.float64]:
    """The exact [M][K] values of activations in the format `activations`.

    Without a format, `a` holds floats, and `a_scale` has one scale for each token.
    """
    further = {"a_zero": a_zero, "a_offset": a_offset, "a_global": a_global}
    if activations is not None:
        return _decode(False, activations, a=a, a_scale=a_scale, **further)
    if a.dtype.kind in "iu":
        raise _core.Error(
            f"a holds {a.dtype} codes; give their format, or view them as their floating-point type"
        )
    has_token_scales = a_scale is None or a_scale.size == len(a)
    if not has_token_scales or any(each is not None for each in further.values()):
        raise _core.Error(
            "these activations have more than a scale for each token; give the format"
        )
    values = a.astype(np.float64)
    return values if a_scale is None else values * a_scale.astype(np.float64).reshape(len(a), 1)


def decode_weights(
    w: Array,
    w_scale: Array | None,
    weights: str,
    w_ref: Array | None = None,
    *,
    w_zero: Array | None = None,
    w_offset: Array | None = None,
    w_global: Array | None = None,
) -> NDArray[np.float64]:
    """The exact [N][K] values of weights in the format `weights`, and in the layout `rows`."""
    further = {"w_zero": w_zero, "w_offset": w_offset, "w_global": w_global}
    return _decode(True, weights, w=w, w_scale=w_scale, w_ref=w_ref, **further)


def round_output(values: ArrayLike, output: str = "bf16") -> NDArray[Any]:
    """Rounds to nearest even in one step. A cast from float64 may round twice, through float32."""
    exact = np.asarray(values, np.float64)
    words = _core.round_output(output, exact.tobytes())
    return np.frombuffer(words, NUMPY_TYPES[output.strip().lower()]).reshape(exact.shape)
