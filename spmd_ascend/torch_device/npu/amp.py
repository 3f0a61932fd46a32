"""torch_npu's names for torch.amp. `torch_device/autocast.py` says what is cast."""

from __future__ import annotations

import functools
from typing import Any

import torch

from spmd_ascend.torch_device import refusals

__getattr__ = refusals.missing_names("torch.npu.amp")

custom_fwd = functools.partial(torch.amp.custom_fwd, device_type="npu")
custom_bwd = functools.partial(torch.amp.custom_bwd, device_type="npu")


class autocast(torch.amp.autocast):
    def __init__(self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True) -> None:
        super().__init__("npu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)


class GradScaler(torch.amp.GradScaler):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__("npu", *arguments, **keywords)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]
