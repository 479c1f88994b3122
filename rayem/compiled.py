"""Compile the few inner loops that NumPy cannot express, with Numba. They release the GIL, and check no bounds."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_type_hints

import numpy as np

Floats = Annotated[np.ndarray, np.float32]
Doubles = Annotated[np.ndarray, np.float64]
Ints = Annotated[np.ndarray, np.int32]
Longs = Annotated[np.ndarray, np.int64]
Bytes = Annotated[np.ndarray, np.uint8]
Shorts = Annotated[np.ndarray, np.uint16]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile the function at its first call, and keep the machine code for later processes.

    Its arguments are cast to the types that it is annotated with, so that one compiled version serves every caller.
    It can write only to arrays that it makes itself.
    """
    hints = get_type_hints(function, include_extras=True)
    kinds = [kind for name, kind in hints.items() if name != "return"]

    @wraps(function)
    def call(*arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        return _compiled(function)(*(_cast(each, kind) for each, kind in zip(arguments, kinds, strict=True)))

    return call


@cache
def _compiled(function: Callable[..., Result]) -> Callable[..., Result]:
    import numba

    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # Where no folder can be written to, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def _cast(value: Any, kind: Any) -> Any:
    if not get_args(kind):
        return kind(value)
    array = np.require(value, get_args(kind)[1], ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    array.flags.writeable = False
    return array
