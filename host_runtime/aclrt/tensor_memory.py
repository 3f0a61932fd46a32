"""The memory of a framework's tensors, with the lifetimes that its caching allocator gives them.

Method. Each tensor has an allocation of its own, so that its bounds and its unwritten bytes are exact. A tensor that
dies leaves its block usable, as a cache does: extensions often launch with the address of a workspace that has just
died. The next allocation on its stream takes the block back, if both are small or both are large, because the real
allocator could now hand it out. Its pages go once the work that was queued until then has run. A block from a capture
stays for as long as its graph.

Source. The rules are those of torch's documentation for its caching allocators.

What it can miss. No address is used twice, so a tensor that is reused too soon never has wrong values here. Only
`checks/recycling.py` finds that.
"""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import CallError
from host_runtime.gm.memory import Allocation, Heap
from host_runtime.graphs.graph import Graph
from host_runtime.graphs.recorders import Capture
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream
from host_runtime.streams.waiters import TaskWaiter

_SMALL_BYTES = 1 << 20
_BLOCK_UNIT = 512

_MOST_WAITING_BLOCKS, _MOST_WAITING_BYTES = 64, 256 << 20
"""Beyond this much memory that waits for queued work, an allocation waits too. So a loop cannot run far ahead."""


def block_size(allocation: Allocation) -> int:
    """That of the block which the real allocator would give its tensor."""
    return allocation.size + -allocation.size % _BLOCK_UNIT


@dataclass
class Usage:
    """The bytes of one device's tensors. The `reserved` ones include the blocks of dead tensors."""

    allocated: int = 0
    reserved: int = 0
    peak_allocated: int = 0
    peak_reserved: int = 0

    def change(self, allocated: int = 0, reserved: int = 0) -> None:
        self.allocated += allocated
        self.reserved += reserved
        self.peak_allocated = max(self.peak_allocated, self.allocated)
        self.peak_reserved = max(self.peak_reserved, self.reserved)

    def reset_peaks(self) -> None:
        self.peak_allocated, self.peak_reserved = self.allocated, self.reserved


@dataclass(eq=False)
class _Block:
    """Pinned memory has no `stream`. `shared_with` are the streams that record_stream has named."""

    allocation: Allocation
    stream: Stream | None
    usage: Usage
    graph: Graph | None = None
    shared_with: set[Stream] = field(default_factory=set)
    freed: Call | None = None

    @property
    def rounded_size(self) -> int:
        return block_size(self.allocation)


class _Waiting(NamedTuple):
    """A block whose pages go once each of those streams has passed the task of that number."""

    block: _Block
    last_tasks: list[tuple[Stream, int]]


class TensorMemory:
    def __init__(self, state: RuntimeState, allocator: Allocator, is_checked: bool) -> None:
        """A check gives new tensors junk, as the cache does, so that no test passes by finding zeros there."""
        self._state, self._allocator, self._fills_with_junk = state, allocator, is_checked and not allocator.poisons
        self._live: dict[int, _Block] = {}
        self._cached: dict[tuple[Stream, bool], list[_Block]] = defaultdict(list)
        """The blocks of dead tensors, by their stream and by whether they are small."""
        self._waiting: deque[_Waiting] = deque()
        self._waiting_bytes = 0
        self.usage: dict[Heap, Usage] = defaultdict(Usage)

    def allocate(self, size: int, handle: int) -> int:
        stream = self._state.stream(handle)
        capture = stream.recorder if isinstance(stream.recorder, Capture) else None
        if capture is None:
            for block in self._cached.pop((stream, size <= _SMALL_BYTES), ()):
                self._take_back(block)
        gm = stream.context.chip.gm
        block = self._new_block(gm, size, self._state.device.malloc_padding_bytes, stream)
        if self._fills_with_junk:
            self._state.memory.poison(gm, block.allocation)
        for tool in self._state.scheduler.tools:
            tool.tensor_made(block.allocation, stream)
        if capture:
            self._keep_for(capture.graph, block)
        return block.allocation.start

    def allocate_pinned(self, size: int) -> int:
        return self._new_block(self._state.memory.pinned, size, 0, None).allocation.start

    def _new_block(self, heap: Heap, size: int, padding: int, stream: Stream | None) -> _Block:
        self._release_waiting(_MOST_WAITING_BLOCKS, _MOST_WAITING_BYTES)
        try:
            allocation = self._allocator.allocate(heap, size, padding)
        except CallError:
            self.empty_cache()
            allocation = self._allocator.allocate(heap, size, padding)
        block = self._live[allocation.start] = _Block(allocation, stream, self.usage[heap])
        block.usage.change(allocated=block.rounded_size, reserved=block.rounded_size)
        return block

    def share(self, address: int, stream: Stream) -> None:
        """Its block is not handed out again until the work that the stream has when the tensor dies is done."""
        if address in self._live:
            self._live[address].shared_with.add(stream)

    def free(self, address: int, call: Call) -> None:
        """Pinned memory is not handed out again while a copy may use it. So it is as safe as that call's tasks."""
        block = self._live.pop(address)
        block.freed = call
        block.usage.change(allocated=-block.rounded_size)
        if block.stream is None and self._state.captures:
            self._keep_for(self._state.captures[-1].graph, block)
        if block.graph is None:
            self._cache(block)

    def _keep_for(self, graph: Graph, block: _Block) -> None:
        block.graph = graph
        graph.when_destroyed.append(functools.partial(self._graph_destroyed, block))

    def _graph_destroyed(self, block: _Block) -> None:
        block.graph = None
        if block.freed:
            self._take_back(block)

    def _cache(self, block: _Block) -> None:
        assert block.freed is not None
        if block.stream is None:
            self._take_back(block)
            return
        self._cached[block.stream, block.allocation.size <= _SMALL_BYTES].append(block)
        for tool in self._state.scheduler.tools:
            tool.tensor_freed(block.allocation, block.freed, block.shared_with)

    def _take_back(self, block: _Block) -> None:
        assert block.freed is not None
        scheduler = self._state.scheduler
        for tool in scheduler.tools:
            tool.tensor_taken_back(block.allocation, block.freed, self._state.thread.call)
        self._waiting.append(_Waiting(block, [(stream, stream.submitted) for stream in scheduler.active]))
        self._waiting_bytes += block.allocation.size

    def _release_waiting(self, most_blocks: int, most_bytes: int) -> None:
        """Releases the blocks whose work is done, and waits until no more than that is left.

        The program learns nothing from these waits, as the real allocator makes none.
        """
        while self._waiting:
            block, last_tasks = self._waiting[0]
            waiter = TaskWaiter(self._state.thread.call, last_tasks)
            if waiter.reached():
                assert block.freed is not None
                self._waiting.popleft()
                self._waiting_bytes -= block.allocation.size
                block.usage.change(reserved=-block.rounded_size)
                self._allocator.release(block.allocation, freed_at=block.freed.site)
            elif len(self._waiting) > most_blocks or self._waiting_bytes > most_bytes:
                self._state.scheduler.wait(waiter)
            else:
                return

    def empty_cache(self) -> None:
        for blocks in list(self._cached.values()):
            for block in blocks:
                self._take_back(block)
        self._cached.clear()
        self._release_waiting(0, 0)
        for tool in self._state.scheduler.tools:
            tool.tensor_cache_emptied()
