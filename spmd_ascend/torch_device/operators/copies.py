"""Copies to, from and between npu tensors, with the order that a real device gives them.

Bytes move as they lie, by the runtime's own copies. Another dtype or layout is made in a step of its own, on the side
where that needs no wait.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from spmd_ascend.torch_device import dtypes, places
from spmd_ascend.torch_device.operators import dispatch, footprints
from spmd_ascend.torch_device.operators.invocation import plain_torch
from spmd_ascend.torch_device.operators.layouts import Layout, is_dense
from spmd_ascend.torch_device.operators.operands import Use, open_operands
from spmd_ascend.torch_device.operators.signatures import operator_named, reported_as, reported_name

_ANY_DEVICE = torch._C.DispatchKey.CompositeExplicitAutograd


def copy(target: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    with plain_torch():
        if source._is_zerotensor():
            return target.zero_()
        if target.shape != source.shape:
            _refuse_unless_broadcast(target, source)
        if target is source or not target.numel():
            return target
        if source.is_cpu:
            _upload(target, source, waits=not (non_blocking and _is_pinned(source)))
        elif target.is_cpu:
            _download(target, source, waits=not (non_blocking and _is_pinned(target) and is_dense(target)))
        elif target.device == source.device:
            _copy_within(target, source)
        else:
            _copy_between_devices(target, source)
    return target


def _refuse_unless_broadcast(target: torch.Tensor, source: torch.Tensor) -> None:
    shape = torch.broadcast_tensors(*(torch.empty(()).expand(one.shape) for one in (target, source)))[0].shape
    if shape != target.shape:
        raise RuntimeError(f"output with shape {list(target.shape)} doesn't match the broadcast shape {list(shape)}")


def _is_pinned(tensor: torch.Tensor) -> bool:
    """Asked directly, a lazily conjugated or negated tensor would answer for a copy of itself."""
    return bool(torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).is_pinned())


def _have_same_bytes(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Whether a copy of one range of bytes makes them equal."""
    if (one.dtype, one.shape, one.is_conj(), one.is_neg()) != (
        other.dtype,
        other.shape,
        other.is_conj(),
        other.is_neg(),
    ):
        return False
    return (one.is_contiguous() and other.is_contiguous()) or (one.stride() == other.stride() and is_dense(one))


def _twin(model: torch.Tensor, device: torch.device | str, pin_memory: bool = False) -> torch.Tensor:
    """A new tensor that has the same bytes as the model for the same values, if the model is dense."""
    twin = torch.empty_like(model, device=device, pin_memory=pin_memory, memory_format=torch.preserve_format)
    torch._C._set_conj(twin, model.is_conj())
    torch._C._set_neg(twin, model.is_neg())
    return twin


def _move_bytes(target: torch.Tensor, source: torch.Tensor, waits: bool) -> None:
    calls = places.calls_for([target, source])
    stream = places.current_stream((target if source.is_cpu else source).device.index)
    address = source.const_data_ptr()
    if target.is_cpu:
        calls.expect_array(address, dtypes.in_numpy(source.dtype, other_kind="u"))
    calls.copy(reported_name("Tensor.copy_"), target.data_ptr(), address, source.nbytes, stream, waits=waits)


def _compute_copy(target: torch.Tensor, source: torch.Tensor) -> None:
    dispatch.run_on(source.device, operator_named("copy_"), {"self": target, "src": source})


def _copy_within(target: torch.Tensor, source: torch.Tensor) -> None:
    distance = abs(target.const_data_ptr() - source.const_data_ptr())
    if not _have_same_bytes(target, source) or 0 < distance < source.nbytes:
        _compute_copy(target, source)
    elif distance:
        _move_bytes(target, source, waits=False)


def _copy_between_devices(target: torch.Tensor, source: torch.Tensor) -> None:
    """It comes after the work of both current streams, and before their later work."""
    sender, receiver = (torch.accelerator.current_stream(tensor.device.index) for tensor in (source, target))
    sender.wait_stream(receiver)
    _compute_copy(target, source)
    receiver.wait_stream(sender)


def _upload(target: torch.Tensor, source: torch.Tensor, waits: bool) -> None:
    if _have_same_bytes(target, source):
        _move_bytes(target, source, waits)
    elif waits and is_dense(target):
        _move_bytes(target, _twin(target, "cpu").copy_(source), waits)
    else:
        if not is_dense(source):
            source = _twin(source, "cpu", pin_memory=not waits).copy_(source)
        staged = _twin(source, target.device)
        _move_bytes(staged, source, waits)
        _compute_copy(target, staged)
        if waits:
            stream = places.current_stream(target.device.index)
            places.calls_for([target]).synchronize(reported_name("Tensor.copy_"), stream)


def _download(target: torch.Tensor, source: torch.Tensor, waits: bool) -> None:
    """Only the host can scatter into its memory, so a target with gaps always waits."""
    if _have_same_bytes(target, source):
        _move_bytes(target, source, waits)
    elif waits and is_dense(source):
        staged = _twin(source, "cpu")
        _move_bytes(staged, source, waits)
        target.copy_(staged)
    else:
        staged = _twin(source if waits else target, source.device)
        _compute_copy(staged, source)
        _download(target, staged, waits)


def _to_copy(source: torch.Tensor, **options: Any) -> Any:
    device = options.get("device") or source.device
    name = "Tensor.to" if device.type == source.device.type else f"Tensor.{device.type}"
    with reported_as(name), plain_torch():
        return torch.ops.aten._to_copy.default._op_dk(_ANY_DEVICE, source, **options)


def _clone(source: torch.Tensor, **options: Any) -> Any:
    with reported_as("Tensor.clone"), plain_torch():
        return torch.ops.aten.clone.default._op_dk(_ANY_DEVICE, source, **options)


def _item(source: torch.Tensor) -> Any:
    """Unlike a download, it is sure to use the value."""
    with reported_as("Tensor.item"), plain_torch():
        if not source.numel():
            raise RuntimeError("a Tensor with 0 elements cannot be converted to Scalar")
        first = source.as_strided((), ())
        junk = _reported_junk(first)
        return (copy(torch.empty((), dtype=source.dtype), first) if junk is None else junk).item()


def _reported_junk(element: torch.Tensor) -> torch.Tensor | None:
    """What the element holds, if it is unwritten. That is an error, so no download needs to warn of it."""
    calls, stream = places.calls_for([element]), places.current_stream(element.device.index)
    name, layout = reported_name("Tensor.item"), Layout.of(element)
    if not calls.is_checked or calls.is_capturing(stream):
        return None
    with calls.computing(name, stream) as bench:
        use = Use("self", open_operands(bench, [layout])[layout], footprints.whole(layout))
        if not use.has_unwritten():
            return None
        use.operand.reads(use.runs)
        use.report_unwritten(bench, f"the result of {name} depends on a value that nothing has written")
        junk = use.operand.alias.clone()
    calls.synchronize(name, stream)
    return junk


def _narrow_into(source: torch.Tensor, dimension: int, start: int, length: int, *, out: torch.Tensor) -> torch.Tensor:
    return _copy_from_and_resize(source.narrow(dimension, start, length), out)


def _copy_from(source: torch.Tensor, target: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    return copy(target, source, non_blocking)


def _copy_from_and_resize(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return copy(target.resize_(source.shape), source)


KERNELS: dict[str, Callable[..., Any]] = {
    "copy_": copy,
    "_copy_from": _copy_from,
    "_copy_from_and_resize": _copy_from_and_resize,
    "_to_copy": _to_copy,
    "narrow_copy.out": _narrow_into,
    "clone": _clone,
    "_local_scalar_dense": _item,
}
