"""What the device needs before its modules can be imported. It rests on private hooks of one release of torch."""

from __future__ import annotations

import importlib

from spmd_ascend import shadowing

SUPPORTED = "2.13"
"""The extra `torch` of pyproject.toml has the same bound."""

_REMEDY = f"pip install 'torch=={SUPPORTED}.*'"


def check() -> None:
    shadowing.check()
    try:
        version = str(importlib.import_module("torch").__version__)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        message = f"spmd-ascend's stand-in for torch_npu needs torch, which is not installed: {_REMEDY}"
        raise ModuleNotFoundError(message, name="torch") from None
    if not version.startswith(f"{SUPPORTED}."):
        raise ImportError(f"spmd-ascend's stand-in for torch_npu needs torch {SUPPORTED}, and not {version}: {_REMEDY}")
