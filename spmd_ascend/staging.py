"""Carries NumPy arguments to GM and back for one launch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_runtime.host import Host
from host_runtime.memory import Rows
from spmd_ascend.arguments import Arguments, ArrayArgument


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A view of a contiguous array."""
    return np.asarray(array).reshape(-1).view(np.uint8)


@dataclass
class _Span:
    """Host memory that one or more arguments cover."""

    start: int
    end: int
    members: list[tuple[int, ArrayArgument]]


def _spans(arrays: Sequence[ArrayArgument]) -> list[_Span]:
    spans: list[_Span] = []
    for start, argument in sorted(((each.array.ctypes.data, each) for each in arrays), key=lambda pair: pair[0]):
        if not spans or start >= spans[-1].end:
            spans.append(_Span(start, start, []))
        spans[-1].end = max(spans[-1].end, start + argument.array.nbytes)
        spans[-1].members.append((start - spans[-1].start, argument))
    return spans


class Staging:
    """Arrays that overlap on the host overlap in GM too, so a kernel can work in place."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._allocations: list[int] = []
        self._outputs: list[tuple[int, int]] = []
        self._copies: list[tuple[ArrayArgument, NDArray[np.uint8]]] = []

    def copy_in(self, arguments: Arguments) -> None:
        memory = self._host.memory
        for span in _spans(arguments.arrays):
            self._allocations.append(self._host.heaps.aclrtMalloc(max(span.end - span.start, 1)))
            for offset, argument in span.members:
                address = self._allocations[-1] + offset
                in_gm = np.frombuffer(memory.view(address, argument.array.nbytes), np.uint8)
                in_gm[:] = as_bytes(argument.array)
                if (checker := self._host.scheduler.checker) and in_gm.size:
                    checker.staged(address, in_gm.size)
                arguments.set_address(argument.offset, address)
                self._copies.append((argument, in_gm))
                if not argument.const and in_gm.size:
                    self._outputs.append((address, in_gm.size))

    def copy_back(self, kernel: str) -> None:
        scheduler, call = self._host.scheduler, self._host.contexts.thread.call
        for address, size in self._outputs:
            scheduler.observer.copied_back(call, scheduler.submissions, address, Rows(size))
        outputs = [(argument, in_gm) for argument, in_gm in self._copies if not argument.const]
        for argument, in_gm in outputs:
            if argument.array.flags.writeable:
                as_bytes(argument.array)[:] = in_gm
        for argument, in_gm in outputs:
            if not argument.array.flags.writeable and not np.array_equal(as_bytes(argument.array), in_gm):
                raise ValueError(f"{kernel} wrote to '{argument.name}', and the array for it is read-only")

    def close(self) -> None:
        self._copies.clear()
        for address in [] if self._host.closed else self._allocations:
            self._host.heaps.aclrtFree(address)
