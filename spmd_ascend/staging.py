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
        self._outputs: list[tuple[ArrayArgument, int]] = []

    def copy_in(self, arguments: Arguments) -> None:
        memory = self._host.memory
        for span in _spans(arguments.arrays):
            self._allocations.append(self._host.heaps.aclrtMalloc(max(span.end - span.start, 1)))
            for offset, argument in span.members:
                address = self._allocations[-1] + offset
                size = argument.array.nbytes
                memory.upload(address, as_bytes(argument.array).data, Rows(size))
                if (checker := self._host.scheduler.checker) and size:
                    checker.staged(address, size)
                arguments.set_address(argument.offset, address)
                if not argument.const and size:
                    self._outputs.append((argument, address))

    def copy_back(self, kernel: str) -> None:
        scheduler, memory, call = self._host.scheduler, self._host.memory, self._host.contexts.thread.call
        for argument, address in self._outputs:
            scheduler.observer.copied_back(call, scheduler.submissions, address, Rows(argument.array.nbytes))
            if argument.array.flags.writeable:
                memory.download(as_bytes(argument.array).data, address, Rows(argument.array.nbytes))
        for argument, address in self._outputs:
            array = argument.array
            if not array.flags.writeable and not np.array_equal(as_bytes(array), memory.read(address, array.nbytes)):
                raise ValueError(f"{kernel} wrote to '{argument.name}', and the array for it is read-only")

    def close(self) -> None:
        for address in [] if self._host.closed else self._allocations:
            self._host.heaps.aclrtFree(address)
