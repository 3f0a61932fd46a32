"""An operator's npu tensors, as tensors of the CPU over the same bytes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from spmd_ascend.bindings.workbench import Window, Workbench
from spmd_ascend.torch_device.operators.layouts import Bytes, Layout, Runs
from workers.abi import GM_WRITTEN

ByteMask = NDArray[np.bool_]
"""It has a tensor's shape and one more dimension, for the bytes of an element, or broadcasts to that."""

_ALIGNMENT = 64
"""A window starts at a multiple of this in its storage, so that it holds whole elements of every dtype."""


def whole_elements(mask: ByteMask) -> ByteMask:
    """The elements that have any of those bytes. It is quicker to look at words than at bytes."""
    words = np.ascontiguousarray(mask).view(f"u{min(mask.shape[-1], 8)}")
    return np.asarray(words.any(axis=-1, keepdims=True))


@dataclass(eq=False, slots=True)
class Operand:
    """Its first element lies `offset` bytes into the window."""

    layout: Layout
    window: Window
    offset: int
    alias: torch.Tensor

    @property
    def states(self) -> Bytes:
        """From its first element on."""
        assert self.window.states is not None
        return self.window.states[self.offset :]

    def unwritten_bytes(self) -> ByteMask:
        return np.equal(self.layout.bytes_in(self.states, 0), 0)

    def reads(self, runs: Runs) -> None:
        starts = runs.starts + self.offset
        self.window.reads(starts, starts + runs.width)

    def writes(self, runs: Runs, unwritten: ByteMask | None) -> None:
        starts = runs.starts + self.offset
        self.window.writes(starts, starts + runs.width)
        if self.window.states is None:
            return
        if unwritten is None:
            runs.assign(self.states, GM_WRITTEN)
        else:
            states = np.empty(self.layout.size, np.uint8)
            self.layout.bytes_in(states, 0)[...] = np.where(unwritten, np.uint8(0), np.uint8(GM_WRITTEN))
            runs.assign(self.states, runs.within(states))


class Use(NamedTuple):
    """The bytes that a call touches through one parameter."""

    parameter: str
    operand: Operand
    runs: Runs

    def has_unwritten(self) -> bool:
        return bool(len(self.runs.starts)) and not self.runs.within(self.operand.states).min()

    def report_unwritten(self, bench: Workbench, message: str) -> None:
        run, byte = divmod(int(self.runs.within(self.operand.states).argmin()), self.runs.width)
        offset = self.operand.offset + int(self.runs.starts[run]) + byte
        bench.report_unwritten(message, self.operand.window, offset, self.operand.layout.dtype.itemsize)


def open_operands(bench: Workbench, layouts: Iterable[Layout]) -> dict[Layout, Operand]:
    """Tensors of one storage share a window, so their aliases overlap as they do. Empty ones are left out."""
    by_storage: dict[int, list[Layout]] = defaultdict(list)
    for layout in layouts:
        if layout.size:
            by_storage[layout.storage].append(layout)
    operands = {}
    for storage, sharers in by_storage.items():
        start = min(layout.address for layout in sharers)
        start -= (start - storage) % _ALIGNMENT
        window = bench.open(start, max(layout.address + layout.size for layout in sharers) - start)
        memory = torch.from_numpy(window.bytes).untyped_storage()
        for layout in sharers:
            offset = layout.address - start
            operands[layout] = Operand(layout, window, offset, layout.over(memory, offset))
    return operands
