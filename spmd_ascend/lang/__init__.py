"""Kernels in Python: `from spmd_ascend import lang as ac`. docs/python-kernels.md is the manual.

Besides the names below, it has each name of the device API, as the vendor's manual spells it. Editors and type
checkers find those in the stub beside this file.
"""

from __future__ import annotations

import importlib

importlib.import_module("spmd_ascend.shadowing").check()

from spmd_ascend.lang import api_names as _api_names  # noqa: E402 (the check comes first)
from spmd_ascend.lang.decorators import (  # noqa: E402
    Kernel,
    aicore,
    simd_callee,
    simd_vf,
    simt_callee,
    simt_kernel,
    simt_vf,
    vector_kernel,
)
from spmd_ascend.lang.device_names import DeviceName as _DeviceName  # noqa: E402
from spmd_ascend.lang.memory import address_of, dynamic_ubuf, gm, ubuf, ubuf_array, volatile  # noqa: E402

__all__ = [
    "Kernel",
    "address_of",
    "aicore",
    "dynamic_ubuf",
    "gm",
    "simd_callee",
    "simd_vf",
    "simt_callee",
    "simt_kernel",
    "simt_vf",
    "ubuf",
    "ubuf_array",
    "vector_kernel",
    "volatile",
]


def __getattr__(name: str) -> object:
    return _DeviceName.at((name,))


def __dir__() -> list[str]:
    return [*__all__, *_api_names.names_in(())]
