"""The keywords that `check`, `cases` and `kernel` share, and their way into the C++ core."""

import functools
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypedDict, TypeVar

from . import _core
from ._core import Error

_T = TypeVar("_T")
_NO_LIMIT = 2**63 - 1


_Size = int | str
SIZES = ("tile", "m_multiple", "n_multiple", "k_multiple", "splits")
"""With an autotuner, these may give the name of a config's value in place of a number."""


class Declarations(TypedDict, total=False):
    """What a function declares about itself."""

    weights: str
    activations: str
    bias: str | None
    layout: str
    output: str
    accumulator: str
    rounds_before_bias: bool
    code_offset: int
    tile: tuple[_Size, _Size, _Size]
    m_multiple: _Size
    n_multiple: _Size
    k_multiple: _Size
    m_range: tuple[int, int | None]
    n_range: tuple[int, int | None]
    k_range: tuple[int, int | None]
    m_switches: Iterable[int]
    n_switches: Iterable[int]
    k_switches: Iterable[int]
    splits: _Size
    stride_multiple: int
    weight_strides: int
    alignment: int
    binades: int
    special_codes: bool
    large_offsets: bool
    concurrent: bool
    repeatable: bool
    batch_invariant: bool
    tolerance: float
    experts: str | tuple[str, _Size]
    routing_weight: bool
    sums_slots: bool
    slot_inputs: bool
    expert_parallel: bool
    expert_range: tuple[int, int | None]
    top_k_range: tuple[int, int | None]


class Options(Declarations, total=False):
    """A function's declarations, and which vectors it gets."""

    shapes: str | Iterable[str | tuple[int, int, int]]
    patterns: str | Iterable[str]
    vectors: str | os.PathLike[str]
    select: str | Iterable[str]
    m: int | Iterable[int]
    seed: int
    exact_bits: int
    strict: bool
    fail_fast: bool


# For a plug-in, the command line has what steers a run.
_ON_THE_COMMAND_LINE = {
    "shapes": "--shape",
    "patterns": "`gemmgate generate --for FILE --pattern NAME`",
    "vectors": "`gemmgate gate VECTORS`",
    "select": "--vector",
    "m": "--m",
    "seed": "--seed",
    "exact_bits": "--exact-bits",
    "strict": "--strict",
    "fail_fast": "--fail-fast",
    "report": "--report",
    "verbose": "--verbose",
}


def _of_type(kind: type[_T], what: str) -> Callable[[object], _T]:
    def convert(value: object) -> _T:
        if not isinstance(value, kind):
            raise ValueError(f"{value!r} is not {what}")
        return value

    return convert


_text = _of_type(str, "a string")
_flag = _of_type(bool, "True or False")


def _count(value: object, most: int = _NO_LIMIT) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 0:
        raise ValueError(f"{value!r} is not a whole number from 0 up")
    if int(value) > most:
        raise ValueError(f"{value!r} is above {most}")
    return int(value)


def _triple(value: Any) -> tuple[int, int, int]:
    if not isinstance(value, Iterable) or len(sizes := list(value)) != 3:
        raise ValueError(f"{value!r} is not (M, N, K)")
    return _count(sizes[0]), _count(sizes[1]), _count(sizes[2])


def _range(value: Any) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ValueError(f"{value!r} is not (least, most)")
    return _count(value[0]), _NO_LIMIT if value[1] is None else _count(value[1])


def _routing_layout(value: Any) -> tuple[str, int]:
    if isinstance(value, str):
        return value, 0
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ValueError(f"{value!r} is not a layout, or (layout, rows of a tile)")
    return _text(value[0]), _count(value[1])


def _shape(value: object) -> str:
    return value if isinstance(value, str) else "{}x{}x{}".format(*_triple(value))


def _several(convert: Callable[[Any], _T]) -> Callable[[Any], list[_T]]:
    return lambda value: [
        convert(each)
        for each in (
            value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        )
    ]


def _some(convert: Callable[[Any], _T]) -> Callable[[Any], list[_T]]:
    """An empty choice is a mistake: it must mean neither nothing nor everything."""

    def convert_all(value: object) -> list[_T]:
        if not (items := _several(convert)(value)):
            raise ValueError("it is empty")
        return items

    return convert_all


def _path(value: Any) -> str:
    if not (path := os.fsdecode(value)):
        raise ValueError("it is empty")
    return path


_DECLARATIONS: Mapping[str, Callable[[Any], object]] = {
    **dict.fromkeys(["weights", "activations", "layout", "output", "accumulator"], _text),
    **dict.fromkeys(["splits", "stride_multiple", "alignment", "binades", "code_offset"], _count),
    **dict.fromkeys(["repeatable", "batch_invariant", "rounds_before_bias"], _flag),
    **dict.fromkeys(["special_codes", "large_offsets", "concurrent"], _flag),
    **dict.fromkeys(["routing_weight", "sums_slots", "slot_inputs", "expert_parallel"], _flag),
    "bias": lambda value: "" if value is None else _text(value),
    "tolerance": float,
}


def _refuse_unknown(options: Iterable[str], known: Collection[str]) -> None:
    for key in options:
        if key not in known:
            raise TypeError(f"unknown keyword '{key}' (known: {', '.join(known)})")


def refuse_options_of_a_run(options: Collection[str]) -> None:
    """Only declarations may remain. To ignore the rest would test less than was asked for."""
    for key in options:
        if flag := _ON_THE_COMMAND_LINE.get(key):
            raise TypeError(
                f"'{key}' steers a run, and is no declaration; for a plug-in, use {flag}"
            )
    _refuse_unknown(options, Declarations.__annotations__)


def _read(options: Mapping[str, object], key: str, convert: Callable[[Any], _T], default: _T) -> _T:
    try:
        return convert(options[key]) if key in options else default
    except (TypeError, ValueError) as error:
        raise Error(f"{key}: {error}") from None


def make_configuration(options: Mapping[str, object], name: str) -> _core.Configuration:
    read = functools.partial(_read, options)
    kernel = _core.Configuration()
    kernel.name = name
    for key, convert in _DECLARATIONS.items():
        setattr(kernel, key, read(key, convert, getattr(kernel, key)))
    kernel.weight_stride_multiple = read("weight_strides", _count, 0)
    for axis, tile in zip("mnk", read("tile", _triple, (0, 0, 0)), strict=True):
        least, most = read(f"{axis}_range", _range, (1, _NO_LIMIT))
        if axis == "m":
            kernel.empty_batch = least < 1
        multiple = read(f"{axis}_multiple", _count, 1)
        switches = read(f"{axis}_switches", _several(_count), list[int]())
        setattr(kernel, axis, _core.Extent(least, most, multiple, tile, switches))
    kernel.routing, kernel.routing_tile = read("experts", _routing_layout, ("", 0))
    kernel.experts = _core.Extent(*read("expert_range", _range, (1, _NO_LIMIT)), 1, 0, [])
    kernel.top_k = _core.Extent(*read("top_k_range", _range, (1, _NO_LIMIT)), 1, 0, [])
    return kernel


def make_campaign(options: Mapping[str, object], name: str) -> _core.Campaign:
    _refuse_unknown(options, Options.__annotations__)
    kernel = make_configuration(options, name)
    read = functools.partial(_read, options)
    choice = _core.VectorChoice(
        read("vectors", _path, ""),
        read("shapes", _some(_shape), list[str]()),
        read("patterns", _some(_text), list[str]()),
        read("select", _some(_text), list[str]()),
        read("m", _some(_count), list[int]()),
        read("seed", lambda value: _count(value, 2**64 - 1), 0),
        read("exact_bits", lambda value: _count(value, 24), 24),
        read("strict", _flag, False),
        read("fail_fast", _flag, False),
    )
    return _core.Campaign(kernel, choice)
