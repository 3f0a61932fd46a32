"""What a program is told when it asks for a part of torch_npu that is not emulated."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import torch

_OPERATOR_PREFIXES = ("npu_", "_npu_")


class VendorOperator:
    """A program may import or patch one, and fails only if it calls it."""

    def __init__(self, namespace: str, name: str) -> None:
        self.__name__, self._full_name = name, f"{namespace}.{name}"

    @property
    def default(self) -> VendorOperator:
        return self

    def __call__(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise NotImplementedError(
            f"{self._full_name} is not emulated: spmd-ascend has none of the vendor's operators. "
            "Compute the value with torch's own operators, or load the library that registers this one"
        )

    def __repr__(self) -> str:
        return f"<{self._full_name}, which is not emulated>"


def missing_names(module: str, *, has_operators: bool = False) -> Callable[[str], Any]:
    """Gives the `__getattr__` of the module that users know by that name."""

    def refuse(name: str) -> Any:
        if has_operators and name.startswith(_OPERATOR_PREFIXES):
            return VendorOperator(module, name)
        raise AttributeError(f"{module}.{name} is not emulated: spmd-ascend's stand-in for torch_npu lacks it")

    return refuse


class _NpuOperators(torch._ops._OpNamespace):
    """torch.ops.npu, where users register operators beside the vendor's."""

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith(_OPERATOR_PREFIXES):
                return VendorOperator("torch.ops.npu", name)
            message = f"no library has registered torch.ops.npu.{name}, and the vendor's operators are not emulated"
            raise AttributeError(message) from None


def register() -> None:
    torch.ops.npu.__class__ = _NpuOperators
