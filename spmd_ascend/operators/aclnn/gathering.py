"""Makes a view contiguous, for an input that is AutoContiguous, by copies in the order of the launch's stream.

Method: neighbouring elements are copied as one row, and the longest other axis gives a 2-D copy its rows.
There is one such copy for each place along the remaining axes. So `check` sees a read of exactly the view's elements.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from host_runtime.aclrt.copies import DEVICE_TO_DEVICE
from host_runtime.host import Host
from spmd_ascend.operators.aclnn.argument_calls import contiguous_strides

MAX_COPIES = 1 << 16


class _Axis(NamedTuple):
    """Its steps are in bytes."""

    size: int
    source_step: int
    target_step: int


class Gathering:
    """No size may be zero, and no stride negative. `extent` is how many bytes the view spans."""

    def __init__(self, shape: Sequence[int], strides: Sequence[int], element_bytes: int) -> None:
        steps = zip(shape, strides, contiguous_strides(shape), strict=True)
        axes = [_Axis(size, old * element_bytes, new * element_bytes) for size, old, new in steps if size > 1]
        self.extent = element_bytes + sum((axis.size - 1) * axis.source_step for axis in axes)
        self._width = element_bytes
        while axes and axes[-1].source_step == self._width:
            self._width *= axes.pop().size
        self._rows = _Axis(1, self._width, self._width)
        if without_overlap := [axis for axis in axes if axis.source_step >= self._width]:
            self._rows = max(without_overlap)
            axes.remove(self._rows)
        self._others = axes

    @property
    def copies(self) -> int:
        return math.prod(axis.size for axis in self._others)

    def enqueue(self, host: Host, target: int, source: int, stream: int) -> None:
        rows = self._rows
        for place in itertools.product(*(range(axis.size) for axis in self._others)):
            into = target + sum(index * axis.target_step for index, axis in zip(place, self._others, strict=True))
            out_of = source + sum(index * axis.source_step for index, axis in zip(place, self._others, strict=True))
            host.copies.aclrtMemcpy2dAsync(
                into, rows.target_step, out_of, rows.source_step, self._width, rows.size, DEVICE_TO_DEVICE, stream
            )
