"""Runs Ascend C on emulated vector cores. The names below are the whole public interface."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spmd_ascend import shadowing

shadowing.check()

from host_runtime.errors import AclError  # noqa: E402
from spmd_ascend.compiler.errors import CompileError  # noqa: E402

if TYPE_CHECKING:
    from spmd_ascend.kernels import compile
    from spmd_ascend.runtime import Runtime
    from spmd_ascend.stress_function import stress

__all__ = ["AclError", "CompileError", "Runtime", "compile", "stress"]


def __getattr__(name: str) -> object:
    """These need NumPy, which the command line does not, and should not wait for."""
    if name == "compile":
        from spmd_ascend.kernels import compile

        return compile
    if name == "Runtime":
        from spmd_ascend.runtime import Runtime

        return Runtime
    if name == "stress":
        from spmd_ascend.stress_function import stress

        return stress
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
