"""The decorators that say where a Python function runs on the device."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from spmd_ascend.lang.functions import DeviceFunction, Role
from spmd_ascend.lang.kernel import Kernel

__all__ = ["Kernel", "aicore", "simd_callee", "simd_vf", "simt_callee", "simt_kernel", "simt_vf", "vector_kernel"]

Body = Callable[..., object]
Function = TypeVar("Function", bound=Body)


def _decorate(function: Body | None, role: Role, mix: bool = False, **options: int | None) -> Any:
    """Serves both `@decorator` and `@decorator(option=...)`. Each option is a qualifier of Ascend C."""
    qualifiers = {"__mix__": "0, 1"} if mix else {}
    for name, value in options.items():
        if value is not None:
            if not isinstance(value, numbers.Integral):
                raise TypeError(f"{name} is {value!r}, and must be an integer")
            qualifiers[f"__{name}__"] = str(int(value))

    def decorate(body: Body) -> Kernel | DeviceFunction:
        made = DeviceFunction(body, role, qualifiers)
        return Kernel(made) if role.is_kernel else made

    return decorate if function is None else decorate(function)


@overload
def simt_kernel(function: Body, /) -> Kernel: ...
@overload
def simt_kernel(*, launch_bounds: int | None = None, maxnreg: int | None = None) -> Callable[[Body], Kernel]: ...
def simt_kernel(
    function: Body | None = None, /, *, launch_bounds: int | None = None, maxnreg: int | None = None
) -> Any:
    """A kernel that runs once for each thread. Launch it as `kernel[blocks, threads, dynUBufSize, stream](...)`."""
    return _decorate(function, Role.SIMT_KERNEL, launch_bounds=launch_bounds, maxnreg=maxnreg)


@overload
def vector_kernel(function: Body, /) -> Kernel: ...
@overload
def vector_kernel(*, mix: bool = False, schedmode: int | None = None) -> Callable[[Body], Kernel]: ...
def vector_kernel(function: Body | None = None, /, *, mix: bool = False, schedmode: int | None = None) -> Any:
    """A SIMD or hybrid kernel, which runs once for each block. Launch it as `kernel[blocks, dynUBufSize, stream]`.

    The manual asks for `mix=True`, which is `__mix__(0, 1)`, on a kernel that synchronises cores.
    """
    return _decorate(function, Role.VECTOR_KERNEL, mix=mix, schedmode=schedmode)


@overload
def simt_vf(function: Function, /) -> Function: ...
@overload
def simt_vf(*, launch_bounds: int | None = None, maxnreg: int | None = None) -> Callable[[Function], Function]: ...
def simt_vf(function: Body | None = None, /, *, launch_bounds: int | None = None, maxnreg: int | None = None) -> Any:
    """A vector function of threads. A vector kernel starts it with `asc_vf_call[function](dim3(threads), ...)`."""
    return _decorate(function, Role.SIMT_VF, launch_bounds=launch_bounds, maxnreg=maxnreg)


def simd_vf(function: Function, /) -> Function:
    """A vector function of registers. A vector kernel starts it with `asc_vf_call[function](...)`."""
    return cast(Function, _decorate(function, Role.SIMD_VF))


def aicore(function: Function, /) -> Function:
    """A helper function. Any device code may call it, and it runs where its caller does."""
    return cast(Function, _decorate(function, Role.HELPER))


def simt_callee(function: Function, /) -> Function:
    """A helper function that only threads may call."""
    return cast(Function, _decorate(function, Role.SIMT_CALLEE))


def simd_callee(function: Function, /) -> Function:
    """A helper function that only a SIMD vector function may call."""
    return cast(Function, _decorate(function, Role.SIMD_CALLEE))
