"""Works out which operands a callable takes, and how."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ._core import Configuration, Error

_IN_ORDER = ("a", "w", "a_scale", "w_scale")
_ROUTING = (
    "group_ends",
    "topk_ids",
    "topk_weights",
    "sorted_ids",
    "sorted_weights",
    "expert_ids",
    "row_counts",
)
_FURTHER = ("a_zero", "a_offset", "a_global", "w_zero", "w_offset", "w_global", "bias", *_ROUTING)
_BY_NAME = (*_IN_ORDER, "w_ref", *_FURTHER, "out")


def name_of(function: Callable[..., object]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


class Signature:
    """A parameter that is named after an operand gets it. The other required ones get what is left
    of (a, w, a_scale, w_scale), in that order. `**kwargs` gets the further operands."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._positional: list[str] = []
        self._keywords: list[str] = []
        self._extra: list[str] = []  # for *args, which get only the operands that exist
        self._optional: list[str] = []  # keywords that are passed only if they exist
        if not callable(function):
            raise Error(f"the function to check is {function!r}, which cannot be called")
        try:  # a torch.nn.Module is called with the parameters of its forward()
            parameters = inspect.signature(getattr(function, "forward", function)).parameters
        except (TypeError, ValueError):  # compiled functions may have no signature
            self._extra = list(_IN_ORDER)
            return

        left = [operand for operand in _IN_ORDER if operand not in parameters]
        in_position = True
        for name, parameter in parameters.items():
            has_default = parameter.default is not parameter.empty
            if parameter.kind == parameter.KEYWORD_ONLY:
                in_position = False
            if parameter.kind == parameter.VAR_POSITIONAL:
                self._extra = left if in_position else []
            elif parameter.kind == parameter.VAR_KEYWORD:
                self._optional += [each for each in _FURTHER if each not in parameters]
            elif name in _FURTHER and has_default and parameter.kind != parameter.POSITIONAL_ONLY:
                self._optional.append(name)
                in_position = False
            elif name in _BY_NAME:
                (self._positional if in_position else self._keywords).append(name)
            elif has_default:
                in_position = False
            elif in_position and left:
                self._positional.append(left.pop(0))
            else:
                raise Error(
                    f"there is no operand for the parameter '{name}' of {name_of(function)}; "
                    f"the operands are {', '.join(_BY_NAME)}"
                )

    @property
    def takes_out(self) -> bool:
        return "out" in self._positional + self._keywords

    def check_takes(self, kernel: Configuration) -> None:
        """A function that cannot see one of its operands would fail every case for that reason."""
        taken = self._positional + self._keywords + self._extra + self._optional
        if missing := [name for name in kernel.needed_operands() if name not in taken]:
            formats = kernel.formats()
            raise Error(
                f"{name_of(self._function)} does not take {' or '.join(missing)}, which {formats} "
                f"have; add {'a parameter of that name' if len(missing) == 1 else 'them by name'}"
            )
        if not kernel.routing:
            return
        offered = kernel.layout_operands()
        for name in self._positional + self._keywords:
            if name in _ROUTING and name not in offered:
                raise Error(
                    f"{name_of(self._function)} takes {name}, and the layout {kernel.routing} has "
                    f"only {', '.join(offered)}; declare another layout, or write {name}=None"
                )
        if not set(offered) & set(taken):
            raise Error(
                f"{name_of(self._function)} has experts, and takes none of {', '.join(offered)}"
            )

    def call(self, operands: Mapping[str, Any]) -> object:
        """An operand that the formats do not have is passed as None, or keeps its default."""
        return self._function(
            *(operands.get(name) for name in self._positional),
            *(operands[name] for name in self._extra if name in operands),
            **{name: operands.get(name) for name in self._keywords},
            **{name: operands[name] for name in self._optional if name in operands},
        )
