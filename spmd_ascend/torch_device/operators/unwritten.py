"""Follows unwritten values through one of torch's operators.

Method. To read an unwritten element is no mistake, since correct programs convert, join and mask tensors that are
partly written. So the operator runs several more times, on copies in which those elements hold other values. An element
of a result that differs between these trials is unwritten too. If a shape differs, or only some trials raise, the host
would see the difference, and that is an error. So is an unwritten index. No trial would hit the one value that makes a
test of equality true, so those operators, like copies, pass the states on element by element.

Fresh tensors hold NaNs. So an unwritten element that is finite has been made so, as by `nan_to_num`, and its trials are
finite too. A factor of zero then cancels it, as it does not cancel a NaN.

Source. This is our own.

What it can miss. A result that changes only for values that no trial has, such as one bin of a histogram, or only for
an infinity that has passed where the NaN has not, as in `fmax(x, y) * 0`. Each operator is judged alone, so a value
that a later one cancels, as in `x - x.clone()`, still counts as unwritten.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from spmd_ascend.bindings.workbench import Workbench
from spmd_ascend.torch_device.operators.invocation import Invocation
from spmd_ascend.torch_device.operators.layouts import Layout
from spmd_ascend.torch_device.operators.operands import ByteMask, Operand, Use, whole_elements
from spmd_ascend.torch_device.operators.signatures import is_mask
from spmd_ascend.torch_device.operators.trials import Trials

_BY_ELEMENT = frozenset({"copy_", "eq", "eq_", "ne", "ne_"})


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
    trials = Trials(invocation, operands, list(dict.fromkeys(use.operand for use in sources)), generator)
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
    return whole_elements(use.operand.unwritten_bytes())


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
