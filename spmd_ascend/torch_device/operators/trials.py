"""Runs an operator on copies of its tensors, in which the unwritten elements hold other values.

`unwritten.py` has the method.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from spmd_ascend.torch_device.operators.invocation import Invocation
from spmd_ascend.torch_device.operators.layouts import Bytes, Layout
from spmd_ascend.torch_device.operators.operands import ByteMask, Operand, whole_elements

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)
_SIGNED_INTEGERS = (torch.int8, torch.int16, torch.int32, torch.int64)

_ZERO, _ONE, _NAN_OR_MINUS_ONE, _HIGHEST, _LOWEST, _RANDOM, _OPPOSITE_OF_RANDOM = range(7)
"""The small values come first, because the extremes, as sizes, could exhaust the machine's memory."""

_FILLS = [(fill,) for fill in (_ZERO, _ONE, _NAN_OR_MINUS_ONE, _HIGHEST, _LOWEST, _RANDOM, _OPPOSITE_OF_RANDOM)]
_UNEQUAL_FILLS = [(_HIGHEST, _LOWEST), (_LOWEST, _HIGHEST), (_ZERO, _ONE)]
"""In each trial, the operands take its fills in turn."""


class _Junk:
    """The elements of one operand that have unwritten bytes."""

    def __init__(self, operand: Operand, seed: int) -> None:
        self.operand, self._seed, self._dtype = operand, seed, operand.layout.dtype
        unwritten = operand.unwritten_bytes()
        self._places = whole_elements(unwritten)[..., 0]
        self._unwritten = unwritten[self._places]
        self._now = operand.layout.bytes_in(operand.window.bytes, operand.offset)[self._places]

    def fill(self, copy_of_window: Bytes, fill: int) -> None:
        own = self.operand.layout.bytes_in(copy_of_window, self.operand.offset)
        own[self._places] = np.where(self._unwritten, self._filling(fill), self._now)

    def _filling(self, fill: int) -> Bytes:
        """The bytes of one element, or of each."""
        if self._dtype in _FLOATS:
            return _bytes_of(self._floats(fill).to(self._dtype))
        if fill in (_RANDOM, _OPPOSITE_OF_RANDOM):
            most = 1 if self._dtype is torch.bool else 0xFF
            drawn = np.random.default_rng(self._seed).integers(most + 1, size=self._now.shape, dtype=np.uint8)
            return drawn if fill == _RANDOM else most - drawn
        if self._dtype in _SIGNED_INTEGERS:
            most = torch.iinfo(self._dtype).max  # the very lowest, divided by -1, would kill the process
            return _bytes_of(torch.tensor([0, 1, -1, most, -most][fill], dtype=self._dtype))
        patterns = [0, 1, 1, 1, 0] if self._dtype is torch.bool else [0, 1, 0xFF, 0x7B, 0xFB]
        return np.array([patterns[fill]], np.uint8)

    def _floats(self, fill: int) -> torch.Tensor:
        if fill in (_RANDOM, _OPPOSITE_OF_RANDOM):
            drawn = torch.randn(len(self._now), generator=torch.Generator().manual_seed(self._seed))
            return drawn if fill == _RANDOM else -drawn
        most = torch.finfo(self._dtype).max
        finite, any_value = [(0, 0), (1, 1), (-1, np.nan), (most, np.inf), (-most, -np.inf)][fill]
        is_finite = torch.from_numpy(self._now).view(self._dtype)[:, 0].isfinite()
        return torch.where(is_finite, *torch.tensor([finite, any_value], dtype=self._dtype))


class Trials:
    """`differences` are those in each tensor that the call writes, and then in each new one."""

    def __init__(
        self,
        invocation: Invocation,
        operands: Mapping[Layout, Operand],
        partly_written: Sequence[Operand],
        generator: torch.Generator | None,
    ) -> None:
        self._invocation, self._operands, self._generator = invocation, operands, generator
        self._junk = [_Junk(operand, seed) for seed, operand in enumerate(partly_written)]
        self._written_windows = {operands[layout].window for layout in invocation.written if layout.size}
        self._copies = {operand.window: torch.from_numpy(operand.window.bytes).clone() for operand in partly_written}
        self.differences: list[ByteMask] = []

    def run(self) -> str | None:
        """Returns what the host would see change, if anything."""
        name, first, has_raised = self._invocation.name, None, False
        for fills in (*_FILLS, *_UNEQUAL_FILLS) if len(self._junk) > 1 else _FILLS:
            aliases = self._aliases_with(fills)
            try:
                outcome = self._invocation.call(aliases, self._generator and self._generator.clone_state())
            except (RuntimeError, IndexError, ValueError) as error:
                has_raised |= "ZeroDivisionError" not in str(error)  # a device divides by zero in silence
                outcome = None
            if has_raised and (first is not None or outcome is not None):
                return f"whether {name} fails"
            if outcome is None:
                continue
            outputs = self._invocation.outputs_of(outcome)
            if first is None:
                first, self.differences = outputs, [np.zeros((*output.shape, 1), bool) for output in outputs]
            elif [output.shape for output in outputs] != [output.shape for output in first]:
                return f"the shape of the result of {name}"
            else:
                for difference, one, other in zip(self.differences, first, outputs, strict=True):
                    difference |= _differing(one, other)
        return None

    def _aliases_with(self, fills: Sequence[int]) -> dict[Layout, torch.Tensor]:
        self._copies.update({window: torch.from_numpy(window.bytes).clone() for window in self._written_windows})
        for number, junk in enumerate(self._junk):
            junk.fill(self._copies[junk.operand.window].numpy(), fills[number % len(fills)])
        aliases = {layout: operand.alias for layout, operand in self._operands.items()}
        for layout, operand in self._operands.items():
            if operand.window in self._copies:
                aliases[layout] = layout.over(self._copies[operand.window].untyped_storage(), operand.offset)
        return aliases


def _bytes_of(tensor: torch.Tensor) -> Bytes:
    bytes_: Bytes = tensor.resolve_conj().resolve_neg().unsqueeze(-1).view(torch.uint8).numpy()
    return bytes_


def _differing(one: torch.Tensor, other: torch.Tensor) -> ByteMask:
    """All NaNs count as equal, and so do the two zeros."""
    if one.dtype in _FLOATS:
        return np.asarray(((one != other) & ~(one.isnan() & other.isnan())).unsqueeze(-1))
    return whole_elements(_bytes_of(one) != _bytes_of(other))
