"""Gives npu tensors and streams to the kernels of `compile` and `lang`, with no copy."""

from __future__ import annotations

import torch

from spmd_ascend.bindings import npu_tensors
from spmd_ascend.bindings.handles import Stream
from spmd_ascend.bindings.npu_tensors import TensorPointer
from spmd_ascend.torch_device import dtypes, places


def register() -> None:
    npu_tensors.converters = npu_tensors.Converters(_pointer, _stream)


def _pointer(value: object) -> TensorPointer | None:
    if not isinstance(value, torch.Tensor) or value.device.type != "npu":
        return None
    if not value.is_contiguous() or value.is_conj() or value.is_neg():
        raise ValueError("the npu tensor is not contiguous, or has a pending conj or neg: see Tensor.contiguous")
    runtime, stream = places.calls_for([value]).runtime, places.current_stream(torch.accelerator.current_device_index())
    return TensorPointer(value.data_ptr(), runtime, dtypes.in_numpy(value.dtype, other_kind="V"), stream)


def _stream(part: object) -> Stream | None:
    if not isinstance(part, torch.Stream) or part.device.type != "npu":
        return None
    return places.current().stream((part.device_index, part.stream_id))
