"""Runs Ascend C on emulated vector cores. The names below are the whole public interface."""

from __future__ import annotations

import importlib

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from host_runtime.errors import AclError
    from spmd_ascend.bindings.kernels import compile
    from spmd_ascend.bindings.runtime import Runtime
    from spmd_ascend.bindings.stress import stress
    from spmd_ascend.compiler.errors import CompileError
    from spmd_ascend.operators.python_api import load_operator

__all__ = ["AclError", "CompileError", "Runtime", "compile", "load_operator", "stress"]


_HOMES = {
    "AclError": "host_runtime.errors",
    "CompileError": "spmd_ascend.compiler.errors",
    "Runtime": "spmd_ascend.bindings.runtime",
    "compile": "spmd_ascend.bindings.kernels",
    "load_operator": "spmd_ascend.operators.python_api",
    "stress": "spmd_ascend.bindings.stress",
}


def __getattr__(name: str) -> object:
    """Imports each name on first use.

    Every pytest run imports this package for its plugin, and the command line does so before it can take over Ctrl-C.
    Neither may wait for NumPy, or be stopped by a user's own `workers.py`.
    """
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    importlib.import_module("spmd_ascend.shadowing").check()
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
