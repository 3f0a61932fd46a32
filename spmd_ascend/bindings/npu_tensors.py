"""How launches and copies take the tensors and the streams of torch's `npu` device, without importing torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from spmd_ascend.bindings.handles import DevicePointer, Stream


@dataclass(frozen=True, repr=False)
class TensorPointer(DevicePointer):
    """The first element of a contiguous tensor. `stream` is torch's current one."""

    dtype: np.dtype[Any] = field(compare=False)
    stream: Stream = field(compare=False)


class Converters(NamedTuple):
    """Each gives None for a value that is not torch's, or not of its `npu` device."""

    pointer: Callable[[object], TensorPointer | None]
    stream: Callable[[object], Stream | None]


converters = Converters(lambda _: None, lambda _: None)
"""The stand-in for torch_npu replaces these."""
