"""Decides that a launch can make no progress, and says who waits for what.

Method. A worker reports a quiet window when all that ran in it was blocked, or proved that its polling loop repeats
with nothing changing (workers/native/engine/progress.h). A launch is stuck once every worker with blocks left has
reported such windows in two rounds, with no progress and no write to GM in between. The workers are then asked what
their blocks wait for, and `describe` groups the answers. If the host or another stream could still end the waits,
scheduling/deadlock.py has the last word.

Source. This is our own. The two rounds serve the same purpose as in the detection of distributed termination.

What it can miss. A loop that keeps changing something, or has no exit, is never called stuck. Only a time limit
ends it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from host_runtime.findings import Detail, Finding, Location, count, numbered
from host_runtime.symbols import Stack
from workers.abi import PIPE_NAMES, QUIET_WINDOWS
from workers.protocol import Record

_MAX_GROUPS = 8

# {who} is some blocks, or some of their threads. In order of how much each says about the cause.
WORDING = {
    "barrier": "{who} at asc_syncthreads, which needs all {0} threads of the block",
    "tile-barrier": "{who} in a call of their tile, which needs all its {0} threads",
    "flag": "{who}, pipe {to}, in WaitFlag<{source}_{to}>({2})",
    "sync-all": "{who} in SyncAll, which needs {1} blocks",
    "cross-core-flag": "{who} in CrossCoreWaitFlag({0}), which needs all {1} blocks to set that flag",
    "ib-wait": "{who} in IBWait, for the IBSet with block index {0} and event {1}",
    "ib-set": "{who} in IBSet, for an IBWait to take the last signal with block index {0} and event {1}",
    "previous-block": "{who} in WaitPreBlock, for call {1} of NotifyNextBlock by the block before",
    "group-barrier": "{who} in GroupBarrier::Wait, for call {1} of Arrive({0})",
    "thread-polling": "{who} in a loop that polls memory which nothing is going to change",
    "scalar-polling": "{who} in a loop that polls memory which nothing is going to change",
    "cached-polling": "{who} in a loop that polls memory, and reads GM only from the scalar cache",
    "held": "{who} here, for the other lanes of the warp to catch up",
    "ended": "never came: {who}, already returned",
    "flag-set": "never waited for: {who}, SetFlag<{source}_{to}>({2})",
}

# The hint for a deadlock that has all of those kinds of wait.
_HELP = {
    ("held", "thread-polling"): "a warp has one program counter, so its lanes cannot wait for each other",
    ("barrier", "ended"): "every thread must reach the barrier, so none may return or leave a loop before it",
    ("cached-polling",): "scalar reads of GM see no new value until DataCacheCleanAndInvalid drops the line",
}


class StallDetector:
    """Collects the workers' quiet windows (workers/native/engine/progress.h) since anything last happened.

    One worker's windows say nothing of what the others did meanwhile. So all must report some, and then all must
    report more: the time between those two rounds was quiet everywhere.
    """

    _ROUNDS = 2

    def __init__(self) -> None:
        self.epoch = 0
        self._rounds = 0
        self._windows = Counter[int]()

    @property
    def certain(self) -> bool:
        return self._rounds >= self._ROUNDS

    def reset(self) -> None:
        self._begin_round(0)

    def add(self, worker: int, epoch: int, windows: int, workers: Collection[int]) -> None:
        """`epoch` is this object's when the slice was sent, and `workers` are all that have blocks left."""
        if epoch == self.epoch and not self.certain:
            self._windows[worker] += windows
            if all(self._windows[other] >= QUIET_WINDOWS for other in workers):
                self._begin_round(self._rounds + 1)

    def _begin_round(self, rounds: int) -> None:
        self.epoch += 1
        self._rounds = rounds
        self._windows.clear()


class StuckLaunch(NamedTuple):
    """What the wording needs to know of the launch. `stack` finds the source lines of a record's frames."""

    kernel_name: str
    blocks: int
    unstarted_blocks: frozenset[int]
    device_cores: int
    held_cores: int
    stack: Callable[[Iterable[int]], Stack]
    launched_at: Sequence[Detail]


def describe(records: Sequence[Record], launch: StuckLaunch) -> Finding:
    kinds = {record.kind for record in records}
    if "flag" not in kinds:
        records = [record for record in records if record.kind != "flag-set"]
    if not kinds & {"barrier", "tile-barrier"}:
        records = [record for record in records if record.kind != "ended"]
    details = _waits(records, launch)
    if kinds - {"barrier", "tile-barrier", "flag", "flag-set", "held", "ended"}:
        details += _absent_blocks({record.block for record in records}, launch)
    details += [Detail(f"help: {advice}") for signs, advice in _HELP.items() if kinds.issuperset(signs)]
    return Finding("deadlock", f"{launch.kernel_name} can make no progress", [*details, *launch.launched_at])


def _waits(records: Sequence[Record], launch: StuckLaunch) -> list[Detail]:
    """One detail for all the blocks whose same threads wait in the same place."""
    groups: dict[tuple[str, tuple[int, ...], tuple[int, ...], tuple[Location, ...]], list[int]] = defaultdict(list)
    for record in sorted(records, key=lambda record: (list(WORDING).index(record.kind), record.block)):
        stack = launch.stack(record.frames).locations
        groups[record.kind, tuple(record.numbers), tuple(record.threads), stack].append(record.block)
    details = []
    shown = Counter[str]()
    for (kind, numbers, threads, stack), blocks in groups.items():
        shown[kind] += 1
        if shown[kind] > _MAX_GROUPS:
            continue
        who = numbered("block", blocks)
        who = f"{numbered('thread', threads)} of {who}" if threads else who
        pipes = {"source": PIPE_NAMES[numbers[0]], "to": PIPE_NAMES[numbers[1]]} if kind.startswith("flag") else {}
        text = WORDING[kind].format(*numbers, who=who, **pipes)
        details.append(Detail(text if text.startswith("never") else f"waiting: {text}", stack))
    if hidden := sum(max(groups_of_kind - _MAX_GROUPS, 0) for groups_of_kind in shown.values()):
        details.append(Detail(f"and {count(hidden, 'more group')}"))
    return details


def _absent_blocks(waiting: set[int], launch: StuckLaunch) -> list[Detail]:
    details, unstarted = [], launch.unstarted_blocks
    if ended := set(range(launch.blocks)) - waiting - unstarted:
        details.append(Detail(f"never came: {numbered('block', ended)}, already ended"))
    if unstarted:
        cores = f"the launch has {launch.blocks} blocks, and the device has {count(launch.device_cores, 'core')}"
        taken = launch.device_cores - launch.held_cores
        if taken:
            cores += f", of which other launches hold {taken}"
        details.append(Detail(f"never came: {numbered('block', unstarted)}, with no core to start on: {cores}"))
        if taken and launch.blocks <= launch.device_cores:
            details.append(Detail("help: with __schedmode__(1), a kernel starts only when all its cores are free"))
    return details
