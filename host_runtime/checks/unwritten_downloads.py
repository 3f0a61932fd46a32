"""Warns of downloads of GM that nothing has written, unless those bytes look like padding.

Method. The states of the downloaded bytes give the gaps between what was written. Whether the host goes on to use a gap
cannot be seen, so `padding` judges each by its shape, and by the launch that last wrote to the allocation. An
operator's output has no padding, so there each gap is an error. Nor has a tensor, whose shape is exact, unless the
launch has written the number of its valid rows to another.

Source. This is our own.

What it can miss. A mistake that leaves the shape of padding. Only the first 32,768 gaps of a download are judged. After
a task has failed, its outputs are unwritten for a known reason, so there are no more warnings.
"""

from __future__ import annotations

import contextlib
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from host_runtime.checks import padding, regions
from host_runtime.checks.allocations import Allocations, TrackedAllocation
from host_runtime.checks.log import Candidate, FindingLog
from host_runtime.checks.operator_outputs import OutputNames
from host_runtime.checks.padding import Gaps, Hints
from host_runtime.checks.uses import AllocationUse
from host_runtime.errors import AclError
from host_runtime.findings import Detail, Extent, Finding, count
from host_runtime.gm.memory import Allocation, CallSite, Memory, Rows
from host_runtime.launches.launch import Launch
from host_runtime.program import Field, Type
from host_runtime.streams.callers import Call
from workers.abi import STATES_OFFSET

_PART_BYTES = 4 << 20
_MOST_GAPS = 1 << 15
_GAPS_SHOWN = 3
_LARGEST_COUNTER_BYTES = 32
_WORKSPACE = re.compile(r"work_?space|scratch", re.IGNORECASE)


class _Writer(NamedTuple):
    """A launch, and all the allocations that it stored to. `counts` has the first word of each tiny tensor there."""

    launch: Launch
    outputs: frozenset[Allocation]
    counts: Mapping[Allocation, int]

    def of(self, output: Allocation) -> _Writer:
        """No tensor gives its own count."""
        return self._replace(counts={other: count for other, count in self.counts.items() if other is not output})

    def may_count(self, allocation: Allocation) -> bool:
        """Whether it may have told the host how much of the allocation is valid."""
        has_small_output = any(2 * other.size <= allocation.size for other in self.outputs)
        return has_small_output or self.launch.entry.has_atomics


def _integers(fields: Sequence[Field], packed: bytes) -> Iterator[int]:
    for field in fields:
        value = packed[field.offset : field.offset + field.type.size]
        if field.type.kind in ("int", "uint"):
            yield int.from_bytes(value, "little")
        yield from _integers(field.type.fields, value)


class UnwrittenDownloads:
    def __init__(self, memory: Memory, allocations: Allocations, log: FindingLog, output_names: OutputNames) -> None:
        self._memory, self._allocations, self._log = memory, allocations, log
        self._writers: dict[Allocation, _Writer] = {}
        self._last_writer: _Writer | None = None
        self._item_sizes = weakref.WeakKeyDictionary[Allocation, int]()
        self._origins: dict[Allocation, CallSite] = {}
        """For a computed tensor: where the one is allocated that its unwritten bytes come from."""
        self._output_names = output_names
        self._has_failed = False

    def task_failed(self) -> None:
        self._has_failed = True

    def launch_ended(self, launch: Launch, uses: Sequence[AllocationUse]) -> None:
        outputs = frozenset(use.tracked.allocation for use in uses if use.access.stores)
        self._last_writer = _Writer(launch, outputs, self._counts_in(outputs))
        self._writers.update({output: self._last_writer.of(output) for output in outputs})

    def _counts_in(self, outputs: Iterable[Allocation]) -> dict[Allocation, int]:
        counts = {}
        for output in outputs:
            if 4 <= output.size <= _LARGEST_COUNTER_BYTES and self._allocations[output].is_tensor:
                with contextlib.suppress(AclError):  # a cluster has lost the bytes
                    counts[output] = int.from_bytes(self._memory.read(output.start, 4), "little")
        return counts

    def copied(self, into: Allocation, out_of: Allocation) -> None:
        if out_of in self._writers:
            self._writers[into] = self._writers[out_of]
        if out_of in self._origins:
            self._origins[into] = self._origins[out_of]

    def derived(self, result: Allocation, source: Allocation) -> None:
        if result is not source:
            self._origins[result] = self._origins.get(source, source.site)
            if writer := self._writer_of(source):
                self._writers[result] = writer

    def freed(self, allocation: Allocation) -> None:
        self._writers.pop(allocation, None)
        self._origins.pop(allocation, None)

    def expects_items(self, address: int, size: int) -> None:
        if (gm := self._memory.gm_of(address)) and (allocation := gm.holding(address)):
            self._item_sizes[allocation] = size

    def downloaded(self, call: Call, address: int, rows: Rows) -> None:
        if not self._memory.gm_of(address):
            return
        tracked = self._allocations.holding(address)
        if tracked.is_staged or (self._has_failed and tracked.allocation not in self._output_names):
            return
        with contextlib.suppress(AclError):  # a cluster has lost the bytes, which the copy itself reports
            if len(gaps := self._gaps(address, rows)) and (candidate := self._judge(call, address, rows, gaps)):
                self._log.add(candidate)

    def used(self, call: Call, message: str, address: int, item_size: int) -> None:
        """Unlike a download, this is known to matter. `address` is that of an unwritten byte."""
        if self._has_failed:
            return
        tracked = self._allocations.holding(address)
        writer = self._writer_of(tracked.allocation)
        launches = [writer.launch] if writer else []
        region = regions.of_allocation(tracked, address, launches)
        address -= (address - region.origin) % item_size
        first = region.part(address, address + item_size, item_size)
        details = [call.detail(f"the first is {first}; it is used at"), *call.replay_details()]
        details += [*self._history(tracked.allocation, launches), region.detail]
        finding = Finding("uninitialized", message, details, calls=[call.number])
        kernels = [launch.kernel.name for launch in launches]
        self._log.add(Candidate(finding, [call.site()], [tracked.allocation], kernels, (call.number,)))

    def _history(self, allocation: Allocation, launches: Sequence[Launch]) -> list[Detail]:
        details = [
            Detail(f"{one.kernel.name} left them alone; it is launched at", one.call.own_lines()) for one in launches
        ]
        if origin := self._origins.get(allocation):
            details.append(
                Detail("they are computed from unwritten elements of the tensor that is allocated at", origin())
            )
        return details

    def _states(self, address: int, rows: Rows) -> Iterator[NDArray[np.uint8]]:
        """In parts, with the rows packed."""
        step = max(_PART_BYTES // rows.width, 1)
        for row in range(0, rows.height, step):
            for column in range(0, rows.width, _PART_BYTES):
                width, height = min(rows.width - column, _PART_BYTES), min(rows.height - row, step)
                start = address + STATES_OFFSET + row * rows.source_pitch + column
                if height == 1:
                    yield np.frombuffer(self._memory.read(start, width), np.uint8)
                else:
                    part = np.empty(width * height, np.uint8)
                    self._memory.download(part.data, start, Rows(width, height, width, rows.source_pitch))
                    yield part

    def _gaps(self, address: int, rows: Rows) -> Gaps:
        edges: list[int] = []
        done = 0
        for states in self._states(address, rows):
            is_in_gap = len(edges) % 2 == 1
            if is_in_gap or not states.min():
                changes = np.flatnonzero(np.diff(states == 0, prepend=is_in_gap))
                edges += (done + changes[: 2 * _MOST_GAPS]).tolist()
            done += len(states)
            if len(edges) >= 2 * _MOST_GAPS:
                del edges[2 * _MOST_GAPS :]
                return Gaps(np.array(edges[0::2]), np.array(edges[1::2]), edges[-1], is_complete=False)
        if len(edges) % 2:
            edges.append(done)
        return Gaps(np.array(edges[0::2]), np.array(edges[1::2]), done)

    def _writer_of(self, allocation: Allocation) -> _Writer | None:
        """Or else the last launch, if that was given the allocation and left it alone."""
        last = self._last_writer
        was_given = last and any(
            allocation.start <= p.address < allocation.end for p in last.launch.pointer_arguments()
        )
        return self._writers.get(allocation, last if was_given else None)

    def _hints(self, writer: _Writer, allocation: Allocation, element: Type | None, unit: int) -> Hints:
        launch, inputs = writer.launch, set()
        for pointer in launch.pointer_arguments():
            gm = self._memory.gm_of(pointer.address)
            other = gm.holding(pointer.address) if gm else None
            if other and other not in writer.outputs and self._memory.read(other.end - 1 + STATES_OFFSET, 1)[0]:
                inputs.add(other.size * unit // max(pointer.element.size if pointer.element else unit, 1))
        numbers = set(_integers(launch.kernel.parameters, launch.spec.arguments))
        units = (unit,) if unit > 1 else (1, 2, 4, 8)
        lengths = {number * size for number in numbers for size in (1, *units)}
        return Hints(element, writer.may_count(allocation), frozenset(lengths | inputs))

    def _judge(self, call: Call, address: int, rows: Rows, gaps: Gaps) -> Candidate | None:
        tracked = self._allocations.holding(address)
        allocation, writer = tracked.allocation, self._writer_of(tracked.allocation)
        launches = [writer.launch] if writer else []
        region = regions.of_allocation(tracked, address, launches)
        item_size = self._item_sizes.get(allocation, 1)
        if name := self._output_names.get(allocation):
            return _unwritten_output(call, name, tracked, region, gaps, launches, item_size)
        if tracked.is_tensor:
            holes = padding.holes_of_tensor(gaps, writer.counts.values() if writer else (), item_size)
        elif _WORKSPACE.search(region.name):
            return None
        else:
            pointers = [pointer for launch in launches for pointer in launch.pointer_arguments()]
            element = next((pointer.element for pointer in pointers if pointer.address == region.origin), None)
            hints = self._hints(writer, allocation, element, region.element or 1) if writer else Hints()
            holes = padding.holes_among(gaps, hints)
        if not len(holes):
            return None
        history = self._history(allocation, launches)
        return _warning(call, tracked, region, address, rows, holes, launches, history, item_size)


def _unwritten_output(
    call: Call,
    name: str,
    tracked: TrackedAllocation,
    region: regions.Region,
    gaps: Gaps,
    launches: Sequence[Launch],
    item_size: int,
) -> Candidate:
    """The operator is to blame and not its caller, so the place is the kernel's."""
    start = tracked.allocation.start
    parts = _listed(gaps, lambda first, end: _elements(name, first // item_size, (end - 1) // item_size))
    stacks = [[launch.kernel.location] for launch in launches] or [list(call.site())]
    details = [
        *(Detail(f"{launch.kernel.name} is defined at", [launch.kernel.location]) for launch in launches),
        call.detail(f"{_share(gaps)} were never written; the operator is called at"),
        Detail(
            "help: see whether the tiling's blocks and counts, and the last copy of the kernel, reach those elements"
        ),
    ]
    first_gap = Extent("never written:", start + int(gaps.starts[0]), start + int(gaps.ends[0]))
    picture = region.picture(item_size, first_gap, Extent("the output", start, start + gaps.size))
    message = f"the operator does not write {parts} of its output"
    finding = Finding("uninitialized", message, details, calls=[call.number], picture=picture)
    return Candidate(finding, stacks, [tracked.allocation], [launch.kernel.name for launch in launches], (call.number,))


def _elements(name: str, first: int, last: int) -> str:
    return f"{name}[{first}]" if first == last else f"{name}[{first}:{last + 1}]"


def _listed(gaps: Gaps, spell: Callable[[int, int], str]) -> str:
    """`spell` is given the offsets of a gap's start and end."""
    parts = ", ".join(map(spell, gaps.starts[:_GAPS_SHOWN].tolist(), gaps.ends[:_GAPS_SHOWN].tolist()))
    return parts + (f" and {count(len(gaps) - _GAPS_SHOWN, 'more range')}" if len(gaps) > _GAPS_SHOWN else "")


def _share(gaps: Gaps) -> str:
    return f"{int((gaps.ends - gaps.starts).sum())} of the {'' if gaps.is_complete else 'first '}{gaps.size} bytes"


def _warning(
    call: Call,
    tracked: TrackedAllocation,
    region: regions.Region,
    address: int,
    rows: Rows,
    holes: Gaps,
    launches: Sequence[Launch],
    history: Sequence[Detail],
    item_size: int,
) -> Candidate:
    def address_of(offset: int) -> int:
        return address + offset // rows.width * rows.source_pitch + offset % rows.width

    parts = _listed(holes, lambda start, end: region.part(address_of(start), address_of(end - 1) + 1, item_size))
    name = call.name if tracked.is_tensor or call.name.startswith("aclrt") else "the host"
    details = [call.detail(f"{_share(holes)} were never written; they are copied at"), *call.replay_details()]
    details += history
    advice = (
        "fresh GM holds anything on a device, so write those bytes, clear them first, or leave them out of the copy"
    )
    first_hole = Extent("never written:", address_of(int(holes.starts[0])), address_of(int(holes.ends[0]) - 1) + 1)
    download = Extent(f"{name} downloads", address, address + rows.extent(rows.source_pitch))
    finding = Finding(
        "uninitialized",
        f"{name} downloads {parts}, which nothing has written",
        [*details, region.detail, Detail(f"help: {advice}")],
        "warning",
        calls=[call.number],
        picture=region.picture(item_size, first_hole, download),
    )
    stacks = [[frame] for frame in call.site()]  # all downloads may go through one helper's line
    return Candidate(finding, stacks, [tracked.allocation], [launch.kernel.name for launch in launches], (call.number,))
