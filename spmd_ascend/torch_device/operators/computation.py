"""Runs one operator on a workbench: its CPU kernel, and the account that the checker needs of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from spmd_ascend.bindings.workbench import Window, Workbench
from spmd_ascend.torch_device.operators import footprints, unwritten
from spmd_ascend.torch_device.operators.invocation import Invocation, Outcome
from spmd_ascend.torch_device.operators.layouts import Layout, Runs
from spmd_ascend.torch_device.operators.operands import ByteMask, Operand, Use, open_operands


class Value(NamedTuple):
    """A tensor of the CPU that has yet to go to GM. What is `unwritten` in it comes from the window `source`."""

    tensor: torch.Tensor
    unwritten: ByteMask | None = None
    source: Window | None = None

    def store(self, bench: Workbench, layout: Layout) -> None:
        if not layout.size:
            return
        operand = open_operands(bench, [layout])[layout]
        if 0 in layout.strides:
            once = tuple(slice(None) if stride else slice(1) for stride in layout.strides)
            operand.alias[once].copy_(self.tensor[once])
        else:
            operand.alias.copy_(self.tensor)
        if bench.needs_ranges:
            self.note_write(bench, operand, footprints.whole(layout))

    def note_write(self, bench: Workbench, operand: Operand, runs: Runs) -> None:
        operand.writes(runs, self.unwritten)
        if self.source:
            bench.derives(operand.window, self.source)


class Results(NamedTuple):
    """`new` are the values of the outcome's new tensors. `reshaped` are those of arguments that must be resized."""

    outcome: Outcome
    new: list[Value]
    reshaped: dict[Layout, Value]


def compute(bench: Workbench, invocation: Invocation, generator: torch.Generator | None) -> Results:
    """The arguments that it changes without resizing them are in GM afterwards."""
    operands = open_operands(bench, invocation.layouts)
    aliases = {layout: operand.alias for layout, operand in operands.items()}
    writes: dict[Layout, Runs] = {}
    dependence = None
    if bench.needs_ranges:
        reads, writes = _footprints(bench, invocation, operands)
        for use in reads:
            if use.runs is not writes.get(use.operand.layout):  # a write races with all that a read does
                use.operand.reads(use.runs)
        if bench.is_checked and (sources := [use for use in reads if use.has_unwritten()]):
            dependence = unwritten.follow(bench, invocation, operands, sources, generator)

    outcome = invocation.call(aliases, generator)

    values = [_value(tensor, number, dependence) for number, tensor in enumerate(invocation.outputs_of(outcome))]
    reshaped = {}
    for layout, value in zip(invocation.written, values, strict=False):
        if (value.tensor.shape, value.tensor.stride()) != (layout.shape, layout.strides):
            reshaped[layout] = value._replace(tensor=value.tensor.clone())  # its alias dies with the old storage
        elif layout in aliases and value.tensor is not aliases[layout]:
            value.store(bench, layout)
        elif layout in writes:
            value.note_write(bench, operands[layout], writes[layout])
    return Results(outcome, values[len(invocation.written) :], reshaped)


def _footprints(
    bench: Workbench, invocation: Invocation, operands: dict[Layout, Operand]
) -> tuple[list[Use], dict[Layout, Runs]]:
    operator = invocation.operator
    given = [(parameter, operands[layout]) for parameter, layout in invocation.parameters if layout.size]
    choosers = [
        Use(parameter, operand, footprints.whole(operand.layout))
        for parameter, operand in given
        if parameter in footprints.CHOOSERS and footprints.is_read(operator, parameter, invocation.arguments)
    ]
    # An unwritten mask could choose any element, and so leaves it open whether each keeps its value.
    is_choice_open = bench.is_checked and unwritten.check_choice(bench, invocation, choosers)
    aliases = {layout: operand.alias for layout, operand in operands.items()}
    arguments = invocation.arguments_with(invocation.completed(aliases)) if footprints.chooses(operator) else None
    reads, writes = [], {}
    for parameter, operand in given:
        if arguments is None or is_choice_open:
            runs = footprints.whole(operand.layout)
        else:
            runs = footprints.touched(operator, parameter, operand.layout, arguments)
        if footprints.is_read(operator, parameter, invocation.arguments) or (is_choice_open and parameter == "self"):
            reads.append(Use(parameter, operand, runs))
        if parameter in invocation.written_parameters:
            writes[operand.layout] = runs
    return reads, writes


def _value(tensor: torch.Tensor, number: int, dependence: unwritten.Dependence | None) -> Value:
    """`number` is its place among the outputs."""
    if dependence is None or not (mask := dependence.masks(number)).any():
        return Value(tensor)
    try:
        mask = np.broadcast_to(mask, (*tensor.shape, mask.shape[-1]))
    except ValueError:  # the junk itself has given another shape than all the trials
        mask = np.ones(1, bool)
    return Value(tensor, mask, dependence.source.operand.window)
