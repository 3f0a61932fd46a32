"""Follows unwritten values through one of torch's operators.

Method. To read an unwritten element is no mistake, since correct programs convert, join and mask tensors that are
partly written. So the operator runs several more times, on copies in which those elements hold other values. An element
of a result that differs between these trials is unwritten too. If a shape differs, or only some trials raise, the host
would see the difference, and that is an error. So is an unwritten index. No trial would hit the one value that makes a
test of equality true, so those operators, like copies, pass the states on element by element.

Source. This is our own.

What it can miss. A result that changes only for values that no trial has, such as one bin of a histogram. Each operator
is judged alone, so an unwritten value that a later operator cancels, as in `x - x.clone()`, still counts as unwritten.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from spmd_ascend.bindings.workbench import Workbench
from spmd_ascend.torch_device.operators.invocation import Invocation
from spmd_ascend.torch_device.operators.layouts import Bytes, Layout
from spmd_ascend.torch_device.operators.operands import ByteMask, Operand, Use
from spmd_ascend.torch_device.operators.signatures import is_mask

_BY_ELEMENT = frozenset({"copy_", "eq", "eq_", "ne", "ne_"})
_ARITHMETIC_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

_ZERO, _ONE, _ALL_BITS, _HIGHEST, _LOWEST, _RANDOM = range(6)
"""All bits make a NaN, or -1. They come before the extremes, which as sizes could exhaust the machine's memory."""

_FILLS = [(fill,) for fill in (_ZERO, _ONE, _ALL_BITS, _HIGHEST, _LOWEST, _RANDOM)]
_UNEQUAL_FILLS = [(_HIGHEST, _LOWEST), (_LOWEST, _HIGHEST)]
"""In each trial, the operands take its fills in turn."""


class Dependence(NamedTuple):
    """`masks` says what is unwritten in each tensor that the call writes, and then in each new one."""

    source: Use
    masks: Callable[[int], ByteMask]


def check_choice(bench: Workbench, invocation: Invocation, choosers: Sequence[Use]) -> bool:
    """Reports unwritten indices, and returns whether a mask has unwritten elements."""
    sources = [use for use in choosers if use.has_unwritten()]
    if indices := list(filter(_is_index, sources)):
        _report(bench, f"{invocation.name} uses an index that nothing has written", indices)
    return len(indices) < len(sources)


def _is_index(use: Use) -> bool:
    return use.parameter in ("index", "indices") and not is_mask(use.operand.alias)


def follow(
    bench: Workbench,
    invocation: Invocation,
    operands: Mapping[Layout, Operand],
    sources: Sequence[Use],
    generator: torch.Generator | None,
) -> Dependence | None:
    """Call it before the operator runs. The `sources` are its reads that have unwritten bytes."""
    if any(map(_is_index, sources)):  # it has been reported
        return None
    if invocation.operator.family in _BY_ELEMENT:
        mask = _by_element(invocation, sources)
        return Dependence(sources[0], lambda _: mask)
    if invocation.operator.family == "isin":
        mask = _of_membership(sources)
        return Dependence(sources[0], lambda _: mask)
    trials = _Trials(invocation, operands, sources, generator)
    if what := trials.run():
        _report(bench, f"{what} depends on a value that nothing has written", sources)
        return None
    return Dependence(sources[0], trials.differences.__getitem__) if trials.differences else None


def _report(bench: Workbench, message: str, sources: Sequence[Use]) -> None:
    """Junk as an index or a size could crash the CPU's kernel, so the run goes on with zeros, which stay unwritten."""
    integers = [use for use in sources if not use.operand.alias.is_floating_point()]
    blamed = next((use for use in integers if is_mask(use.operand.alias)), (integers or sources)[0])
    blamed.report_unwritten(bench, message)
    for _, operand, _ in integers:
        operand.layout.bytes_in(operand.window.bytes, operand.offset)[operand.unwritten_bytes()] = 0


def _unwritten_elements(use: Use) -> ByteMask:
    return np.asarray(use.operand.unwritten_bytes().any(axis=-1, keepdims=True))


def _by_element(invocation: Invocation, sources: Sequence[Use]) -> ByteMask:
    if invocation.operator.family == "copy_" and sources[0].operand.layout.dtype == invocation.written[0].dtype:
        return sources[0].operand.unwritten_bytes()
    try:
        return functools.reduce(np.logical_or, map(_unwritten_elements, sources))
    except ValueError:  # they do not broadcast, so the operator is about to raise its own error
        return np.ones(1, bool)


def _of_membership(sources: Sequence[Use]) -> ByteMask:
    if any(use.parameter.startswith("test_element") for use in sources):
        return np.ones(1, bool)
    return _unwritten_elements(sources[0])


class _Trials:
    def __init__(
        self,
        invocation: Invocation,
        operands: Mapping[Layout, Operand],
        sources: Sequence[Use],
        generator: torch.Generator | None,
    ) -> None:
        self._invocation, self._operands, self._generator = invocation, operands, generator
        self._unwritten = {use.operand: use.operand.unwritten_bytes() for use in sources}
        written = [operands[layout] for layout in invocation.written if layout.size]
        self._changed_windows = {operand.window for operand in (*self._unwritten, *written)}
        self.differences: list[ByteMask] = []

    def run(self) -> str | None:
        """Returns what the host would see change, if anything."""
        name, first, has_raised = self._invocation.name, None, False
        for fills in (*_FILLS, *_UNEQUAL_FILLS) if len(self._unwritten) > 1 else _FILLS:
            try:
                outputs = self._outputs_with(fills)
            except (RuntimeError, IndexError, ValueError) as error:
                has_raised |= "ZeroDivisionError" not in str(error)  # a device divides by zero in silence
                outputs = None
            if has_raised and (first is not None or outputs is not None):
                return f"whether {name} fails"
            if outputs is None:
                continue
            if first is None:
                first, self.differences = outputs, [np.zeros((*output.shape, 1), bool) for output in outputs]
            elif [output.shape for output in outputs] != [output.shape for output in first]:
                return f"the shape of the result of {name}"
            else:
                for difference, one, other in zip(self.differences, first, outputs, strict=True):
                    difference |= _differing(one, other)
        return None

    def _outputs_with(self, fills: Sequence[int]) -> list[torch.Tensor]:
        copies = {window: torch.from_numpy(window.bytes).clone() for window in self._changed_windows}
        for number, (operand, unwritten) in enumerate(self._unwritten.items()):
            own = operand.layout.bytes_in(copies[operand.window].numpy(), operand.offset)
            np.copyto(own, _filling(fills[number % len(fills)], operand.layout, number), where=unwritten)
        aliases = {layout: operand.alias for layout, operand in self._operands.items()}
        for layout, operand in self._operands.items():
            if operand.window in copies:
                aliases[layout] = layout.over(copies[operand.window].untyped_storage(), operand.offset)
        outcome = self._invocation.call(aliases, self._generator and self._generator.clone_state())
        return [*(outcome.tensors[layout] for layout in self._invocation.written), *outcome.new_tensors()]


def _filling(fill: int, layout: Layout, seed: int) -> Bytes:
    """The bytes of one element, or of all."""
    dtype = layout.dtype
    if fill == _RANDOM:
        generator = torch.Generator().manual_seed(seed)
        if dtype.is_floating_point or dtype.is_complex:
            return _bytes_of(torch.randn(layout.shape, generator=generator).to(dtype))
        bound = 2 if dtype is torch.bool else 256
        return torch.randint(bound, (*layout.shape, dtype.itemsize), generator=generator, dtype=torch.uint8).numpy()
    if dtype is torch.bool:
        return np.array([fill in (_ONE, _ALL_BITS, _HIGHEST)], np.uint8)
    if fill in (_ZERO, _ALL_BITS):
        return np.array([0 if fill == _ZERO else 0xFF], np.uint8)
    if dtype.is_floating_point or dtype.is_complex:
        return _bytes_of(torch.tensor({_ONE: 1.0, _HIGHEST: np.inf, _LOWEST: -np.inf}[fill]).to(dtype))
    limits = torch.iinfo(dtype)
    lowest = limits.min + 1 if dtype.is_signed else 0  # the very lowest, divided by -1, would kill the process
    return _bytes_of(torch.tensor({_ONE: 1, _HIGHEST: limits.max, _LOWEST: lowest}[fill], dtype=dtype))


def _bytes_of(tensor: torch.Tensor) -> Bytes:
    return tensor.resolve_conj().resolve_neg().unsqueeze(-1).view(torch.uint8).numpy()


def _differing(one: torch.Tensor, other: torch.Tensor) -> ByteMask:
    """All NaNs count as equal, and so do the two zeros."""
    if one.dtype in _ARITHMETIC_FLOATS or one.is_complex():
        return ((one != other) & ~(one.isnan() & other.isnan())).unsqueeze(-1).numpy()
    return np.asarray((_bytes_of(one) != _bytes_of(other)).any(axis=-1, keepdims=True))
