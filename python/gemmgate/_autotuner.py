"""Holds a Triton autotuner to one of its configs, so that each can be gated by itself.

Left alone, a tuner runs the fastest config, whether or not that is right.
Triton is not imported here, because only the tuner's own object is needed.
"""

import copy
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from ._core import Error
from ._launcher import BadCall, Decline
from ._options import SIZES
from ._signature import Signature

# A tuner passes over a config that raises one of these, so no user ever runs it.
_CANNOT_BE_BUILT = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")


def find_autotuner(kernel: Any) -> Any:
    """It may lie inside other decorators, such as `@triton.heuristics`."""
    inner = kernel
    while inner is not None and not hasattr(inner, "configs"):
        inner = getattr(inner, "fn", None)
    if inner is None:
        raise Error(f"autotuner: {kernel!r} is not a kernel under @triton.autotune")
    return inner


def configs_by_name(tuner: Any) -> list[tuple[str, Any]]:
    """A name comes from its config alone, so it stays when others are added, as an audit needs."""
    configs = {}
    for config in tuner.configs:
        own = config.kwargs
        # The rest are Triton's, such as num_warps. Nearly every config has num_ctas=1.
        values = [
            f"{key if key in own else key.removeprefix('num_')}={value}"
            for key, value in config.all_kwargs().items()
            if (key, value) != ("num_ctas", 1)
        ]
        configs[",".join(values), config.pre_hook] = config  # Lists often hold one config twice.
    return [(name, config) for (name, _), config in configs.items()]


def declarations_for(config: Any, declarations: Mapping[str, object]) -> dict[str, object]:
    """Puts the config's values in place of their names."""

    def resolve(key: str, size: object) -> object:
        if isinstance(size, tuple | list):
            return [resolve(key, each) for each in size]
        if not isinstance(size, str):
            return size
        if size not in config.kwargs:
            raise Error(f"{key}: a config has no {size!r}, only {', '.join(config.kwargs)}")
        return config.kwargs[size]

    resolved = {key: resolve(key, it) if key in SIZES else it for key, it in declarations.items()}
    if isinstance(experts := declarations.get("experts"), tuple | list):
        resolved["experts"] = [*experts[:1], *(resolve("experts", tile) for tile in experts[1:])]
    return resolved


class _Pin:
    """Stands in for the tuner during one call of the function."""

    def __init__(self, tuner: Any, config: Any) -> None:
        self.tuner, self._config = tuner, config
        self.launched = False

    def run(self, *args: Any, **kwargs: Any) -> Any:
        self._decline_if_pruned(args, kwargs)
        alone = copy.copy(self.tuner)
        alone.configs = [self._config]  # A tuner with one config runs it without tuning.
        try:
            launch = type(alone).run(alone, *args, **kwargs)
        except Exception as error:
            if type(error).__name__ not in _CANNOT_BE_BUILT:
                raise
            raise Decline(f"the tuner passes over it, for {type(error).__name__}") from error
        self.tuner.best_config = self._config  # A function may read its split count from here.
        self.launched = True
        return launch

    def _decline_if_pruned(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        tuner = self.tuner
        if tuner.early_config_prune is None or len(tuner.configs) == 1:
            return
        named = dict(zip(tuner.arg_names, args, strict=False))
        kept = list(tuner.early_config_prune(list(tuner.configs), named, **kwargs))
        listed = [each.all_kwargs() for each in tuner.configs]
        if any(each.all_kwargs() not in listed for each in kept):
            raise BadCall("early_config_prune made a config that the tuner does not list")
        if all(each.all_kwargs() != self._config.all_kwargs() for each in kept):
            raise Decline("early_config_prune leaves it out")


# Two calls may overlap on two threads, and each has its own.
_current_pin: ContextVar[_Pin | None] = ContextVar("current_pin", default=None)


def _intercept(tuner: Any) -> None:
    """`tuner[grid](...)` calls `tuner.run`. Outside a pinned call, that still tunes."""

    def run(*args: Any, **kwargs: Any) -> Any:
        pin = _current_pin.get()
        if pin is not None and pin.tuner is tuner:
            return pin.run(*args, **kwargs)
        return type(tuner).run(tuner, *args, **kwargs)

    tuner.run = run


class PinnedSignature(Signature):
    """Calls the function while its tuner runs one config."""

    def __init__(self, function: Callable[..., object], tuner: Any, config: Any) -> None:
        super().__init__(function)
        self._tuner, self._config = tuner, config

    def call(self, operands: Mapping[str, Any]) -> object:
        _intercept(self._tuner)
        pin = _Pin(self._tuner, self._config)
        is_empty = len(operands["a"]) == 0
        token = _current_pin.set(pin)
        try:
            result = super().call(operands)
        finally:
            _current_pin.reset(token)
        # Otherwise every config would pass on the strength of some other code.
        if not pin.launched and not is_empty:
            raise BadCall(
                "it did not launch its autotuner; declare the sizes at which it does, such as "
                "with m_range"
            )
        return result
