"""The decorator that makes a function a configuration of a Python plug-in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ._autotuner import PinnedSignature, configs_by_name, declarations_for, find_autotuner
from ._core import Configuration, Error, find_architecture
from ._devices import choose_library
from ._options import Declarations, make_configuration, refuse_options_of_a_run
from ._signature import Signature

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Function = TypeVar("_Function", bound=Callable[..., object])


@dataclass(frozen=True)
class Kernel:
    """One configuration: what it declares, how it is called, and where it runs."""

    configuration: Configuration
    signature: Signature
    library: str
    device: str
    architecture: str | None  # None: that of the device


registered: list[Kernel] = []
"""In the order of their decorators. Only the worker of a plug-in reads it."""


def kernel(
    name: str,
    *,
    arrays: Literal["numpy", "torch"] | None = None,
    device: object = "cpu",
    arch: str | None = None,
    autotuner: Any = None,
    **declarations: Unpack[Declarations],
) -> Callable[[_Function], _Function]:
    """Makes the function a configuration of its file, for `gemmgate gate --kernels mine.py`.

    The function and the keywords are those of `check`, but the command line chooses the vectors.
    The function itself stays as it is, and may have several of these decorators.

    `autotuner` is a kernel under `@triton.autotune` that the function launches. Each of its configs
    then becomes a configuration, such as "name/BM=64,BN=32,warps=4,stages=3". A declared size may
    be the name of a config's value, as in `tile=("BM", "BN", "BK")`.
    """
    if not isinstance(name, str) or not name:
        raise Error('a kernel needs a name, as in @gemmgate.kernel("mine/gemm")')
    refuse_options_of_a_run(declarations)
    library = choose_library(arrays, device)
    architecture = None if arch is None else find_architecture(str(arch))

    def register(full_name: str, signature: Signature, declared: Mapping[str, object]) -> None:
        configuration = make_configuration(declared, full_name)
        configuration.check()
        signature.check_takes(configuration)
        registered.append(Kernel(configuration, signature, library, str(device), architecture))

    def decorate(function: _Function) -> _Function:
        if autotuner is None:
            register(name, Signature(function), declarations)
            return function
        tuner = find_autotuner(autotuner)
        for label, config in configs_by_name(tuner):
            signature = PinnedSignature(function, tuner, config)
            register(f"{name}/{label}", signature, declarations_for(config, declarations))
        return function

    return decorate
