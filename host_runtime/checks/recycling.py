"""Finds tensors whose memory a caching allocator could hand out again while another stream still uses it.

Method. A tensor that dies leaves its memory to the later tensors of its stream that fit into it: its heirs. Which of
them gets it on hardware depends on all that the cache holds, so each one counts. The first store to an heir in each
lane races with each use of the dead tensor that it does not come after, unless record_stream has named that use's
stream. To die is no race in itself, and nor is to be allocated.

Source. The hazard is the one that torch's documentation gives for record_stream. The method is our own.

What it can miss. Only the last 64 dead tensors of each stream are remembered. An heir is never larger than the tensor
that it follows, although the real allocator joins neighbouring blocks. Tensors from a capture have no heirs.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from host_runtime.aclrt.tensor_memory import block_size
from host_runtime.checks import stream_races
from host_runtime.checks.call_counts import CallCounts
from host_runtime.checks.clocks import Agent
from host_runtime.checks.log import FindingLog
from host_runtime.checks.uses import AllocationUse
from host_runtime.gm.memory import Allocation
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream

_REMEMBERED_TENSORS = 64


@dataclass(eq=False, slots=True)
class _Tensor:
    """The uses are by lane. `follows` are the dead tensors whose memory it may have."""

    stream: Stream
    size: int
    follows: Sequence[_Tensor]
    stored_by: set[Agent] = field(default_factory=set)
    last_uses: dict[Agent, AllocationUse] = field(default_factory=dict)
    first_stores_to_heirs: dict[Agent, AllocationUse] = field(default_factory=dict)
    freed: Call | None = None
    shared_with: Collection[Stream] = ()


class Recycling:
    def __init__(self, counts: CallCounts, log: FindingLog) -> None:
        self._counts, self._log = counts, log
        self._tensors: dict[Allocation, _Tensor] = {}
        self._dead: dict[Stream, deque[_Tensor]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_TENSORS))
        self._with_history: dict[Allocation, _Tensor] = {}

    def made(self, allocation: Allocation, stream: Stream) -> None:
        size = block_size(allocation)
        follows = () if stream.recorder else [dead for dead in self._dead[stream] if dead.size >= size]
        self._tensors[allocation] = self._with_history[allocation] = _Tensor(stream, size, follows)

    def freed(self, allocation: Allocation, call: Call, shared_with: Collection[Stream]) -> None:
        tensor = self._tensors[allocation]
        tensor.freed, tensor.shared_with = call, shared_with
        self._dead[tensor.stream].append(tensor)

    def released(self, allocation: Allocation) -> None:
        """No task is left that uses it."""
        self._with_history.pop(allocation, None)
        if tensor := self._tensors.pop(allocation, None):
            tensor.follows = ()

    def forget(self) -> None:
        """All later work comes after all that has been done."""
        for tensor in self._with_history.values():
            tensor.follows = ()
            tensor.last_uses.clear()
        self._with_history.clear()
        self.forget_dead()

    def forget_dead(self) -> None:
        self._dead.clear()

    def used(self, use: AllocationUse) -> None:
        if (tensor := self._tensors.get(use.tracked.allocation)) is None:
            return
        lane = use.stamp.agent
        if use.stream:
            self._with_history[use.tracked.allocation], tensor.last_uses[lane] = tensor, use
            for store in tensor.first_stores_to_heirs.values():
                self._judge(tensor, use, store)
        if use.access.stores and tensor.follows and lane not in tensor.stored_by:
            tensor.stored_by.add(lane)
            for dead in tensor.follows:
                dead.first_stores_to_heirs.setdefault(lane, use)
                for earlier in dead.last_uses.values():
                    self._judge(dead, earlier, use)

    def _judge(self, dead: _Tensor, use: AllocationUse, store: AllocationUse) -> None:
        """A use that was queued after the store is one of freed memory, which `lifetimes` reports."""
        if store.stamp.follows(use.stamp) or use.turn > store.turn:
            return
        assert use.stream is not None and dead.freed is not None
        if (use.stream.parent or use.stream) not in dead.shared_with:
            self._log.add(stream_races.recycled(use, store, dead.freed, dead.stream, self._counts))
