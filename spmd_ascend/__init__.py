"""Runs Ascend C on emulated vector cores. The names below are the whole public interface."""

from __future__ import annotations

import importlib

from spmd_ascend import shadowing

shadowing.check()

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from host_runtime.errors import AclError
    from spmd_ascend.compiler.errors import CompileError
    from spmd_ascend.kernels import compile
    from spmd_ascend.runtime import Runtime
    from spmd_ascend.stress_function import stress

__all__ = ["AclError", "CompileError", "Runtime", "compile", "stress"]


_HOMES = {
    "AclError": "host_runtime.errors",
    "CompileError": "spmd_ascend.compiler.errors",
    "Runtime": "spmd_ascend.runtime",
    "compile": "spmd_ascend.kernels",
    "stress": "spmd_ascend.stress_function",
}


def __getattr__(name: str) -> object:
    """The command line imports this package before it can take over Ctrl-C, and must not wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
