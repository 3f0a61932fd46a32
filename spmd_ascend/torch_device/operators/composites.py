"""Operators that are made of others here: those that answer the host, and those whose method depends on the device."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from spmd_ascend.torch_device.operators.invocation import plain_torch
from spmd_ascend.torch_device.operators.signatures import reported_as

_aten = torch.ops.aten


def _equal(one: Tensor, other: Tensor) -> bool:
    with reported_as("torch.equal"), plain_torch():
        if one.device != other.device:
            devices = f"{one.device} and {other.device}"
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found at least two devices, {devices}!"
            )
        return one.shape == other.shape and bool((one == other).all())


def _allclose(one: Tensor, other: Tensor, *tolerances: Any) -> bool:
    with reported_as("torch.allclose"), plain_torch():
        return bool(torch.isclose(one, other, *tolerances).all())


def _dropout(values: Tensor, share: float, is_training: bool | None) -> tuple[Tensor, Tensor]:
    """The CPU's kernel takes no generator."""
    with reported_as("torch.nn.functional.dropout"), plain_torch():
        if is_training is False:
            return values.clone(), torch.ones_like(values, dtype=torch.bool)
        kept = torch.empty_like(values).bernoulli_(1 - share)
        return values * (kept if share == 1 else kept / (1 - share)), kept.bool()


def _attention(query: Tensor, key: Tensor, value: Tensor, *positional: Any, **named: Any) -> Any:
    """torch would give our device the plain formula, which rounds otherwise than the CPU's kernel, and is slower."""
    options = dict(zip(("attn_mask", "dropout_p", "is_causal"), positional, strict=False), **named)
    mask = options.pop("attn_mask", None)
    if not _cpu_fuses_attention(query, key, value, mask, options):
        return _aten.scaled_dot_product_attention.default.decompose(query, key, value, mask, **options)
    if mask is not None and mask.dtype is torch.bool:
        mask = torch.full_like(mask, -math.inf, dtype=query.dtype).masked_fill(mask, 0)
    options.pop("enable_gqa", None)
    return _aten._scaled_dot_product_flash_attention_for_cpu(query, key, value, attn_mask=mask, **options)[0]


def _cpu_fuses_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, options: Any) -> bool:
    def untouched_twin(tensor: Tensor) -> Tensor:
        twin = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
        return twin.requires_grad_(tensor.requires_grad)

    is_valid = query.dtype == key.dtype == value.dtype and query.numel() and value.numel()
    if not is_valid or (mask is not None and mask.dtype not in (torch.bool, torch.float32, query.dtype)):
        return False
    twins = [tensor if tensor is None else untouched_twin(tensor) for tensor in (query, key, value, mask)]
    return bool(_aten._fused_sdp_choice(*twins, **options) == int(torch._C._SDPBackend.FLASH_ATTENTION))


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    inputs: Tensor, hidden: Tensor, cell: Tensor, input_bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The third result would serve a fused backward pass."""
    gates = _biased(inputs, input_bias) + _biased(hidden, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, dim=1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(
    inputs: Tensor, hidden: Tensor, state: Tensor, input_bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    input_reset, input_update, input_new = _biased(inputs, input_bias).chunk(3, dim=1)
    hidden_reset, hidden_update, hidden_new = _biased(hidden, hidden_bias).chunk(3, dim=1)
    candidate = (input_new + (input_reset + hidden_reset).sigmoid() * hidden_new).tanh()
    return (state - candidate) * (input_update + hidden_update).sigmoid() + candidate, candidate


KERNELS: dict[str, Callable[..., Any]] = {"equal": _equal, "allclose": _allclose, "native_dropout": _dropout}

DIFFERENTIABLE_KERNELS: dict[str, Callable[..., Any]] = {
    "scaled_dot_product_attention": _attention,
    "_thnn_fused_lstm_cell": _lstm_cell,
    "_thnn_fused_gru_cell": _gru_cell,
}
"""Autograd follows their parts."""
