"""One launch, and which worker runs which of its blocks.

Each worker gets an even share of the device's cores and a range of blocks, and works through it in slices of time.
A worker that runs out takes the upper part of another's range.

Where blocks can wait for each other, it matters which hold the cores together. Then only the first wave is shared
out, and each core that comes free draws the next block from a counter in GM, in the order that hardware would.
"""

from __future__ import annotations

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from host_runtime import deadlock, faults, launch_rules, symbols
from host_runtime.device import Device
from host_runtime.errors import AclError, Code
from host_runtime.findings import Detail, Finding
from host_runtime.launch_rules import LaunchConfig
from host_runtime.memory import Memory, Site
from host_runtime.program import Kernel, Program
from workers.address_space import PAGE_BYTES
from workers.protocol import CROSS_CORE_FLAGS, OUTPUT_LIMIT, LaunchSpec, Outcome, Record

_ids = itertools.count(1)


@dataclass
class Share:
    """One worker's part of a launch."""

    cores: int
    unstarted: range
    may_draw: bool
    unfinished: int = 0
    started: int = 0
    busy: bool = False
    served_at: float = 0.0
    polling: bool = False
    epoch: int = 0
    asked_for_waits: bool = False
    waits: Iterable[Record] | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.unstarted or self.unfinished or self.may_draw)


@dataclass
class LaunchSummary:
    kernel: str
    blocks: int
    blocks_per_worker: list[int]


def split(blocks: range, parts: int) -> list[range]:
    """Parts of nearly equal length, the longer ones first."""
    size, extra = divmod(len(blocks), parts)
    cuts = [index * size + min(index, extra) for index in range(parts + 1)]
    return [blocks[start:end] for start, end in itertools.pairwise(cuts)]


class Launch:
    def __init__(
        self,
        program: Program,
        kernel: Kernel,
        config: LaunchConfig,
        arguments: bytes,
        site: Site,
        device: Device,
        memory: Memory,
    ) -> None:
        assert program.library is not None
        self.id = next(_ids)
        self.kernel, self.device, self.memory = kernel, device, memory
        self.blocks = config.blocks
        declared_end, usable_end = launch_rules.ub_ends(config, device)
        self.spec = LaunchSpec(
            library=os.fsencode(program.library),
            entry=config.entry.symbol,
            unit=kernel.unit,
            per_thread=config.entry.per_thread,
            lockstep=config.entry.lockstep,
            grid=config.grid,
            threads=config.threads,
            arguments=arguments,
            static_offsets=config.entry.static_offsets,
            ub_bytes=device.ub_bytes,
            dynamic_start=config.entry.static_bytes,
            declared_end=declared_end,
            usable_end=usable_end,
            draws_blocks=config.entry.may_wait and self.blocks > device.cores,
        )
        self.shares: list[Share] = []
        self.stall = deadlock.Stall()
        self.began_at = self.disturbed_at = 0.0
        self.time_limit: float | None = None
        self.stopped_at: float | None = None
        self._program, self._site, self._may_wait = program, site, config.entry.may_wait
        self._fault: Record | None = None
        self._warnings: list[Record] = []
        self._failure: AclError | None = None
        self._output: dict[int, list[bytes]] = defaultdict(list)
        self._output_bytes = 0

    def begin(self, workers: int) -> None:
        draws, cores = self.spec.draws_blocks, range(self.device.cores)
        parts = zip(split(cores, workers), split(cores if draws else range(self.blocks), workers), strict=True)
        self.shares = [Share(len(own), blocks, draws) for own, blocks in parts]
        self.began_at = self.disturbed_at = time.monotonic()
        if self._may_wait:
            # Pages of its own are zero to begin with, and out of reach of a kernel's small overruns.
            size = max(4 + 4 * CROSS_CORE_FLAGS * self.blocks, PAGE_BYTES)
            place = self.memory.gm.allocate(size, size, tuple)
            assert place is not None, "a profile's GM takes at most half of the addresses"
            self.spec = self.spec._replace(meeting_place=place.start)
        if draws:
            self._next_to_draw()[0] = len(cores)

    def _next_to_draw(self) -> memoryview:
        return self.memory.view(self.spec.meeting_place, 4).cast("I")

    def end(self) -> None:
        if self.spec.meeting_place:
            self.memory.gm.free(self.spec.meeting_place, tuple)

    @property
    def failed(self) -> bool:
        return self._fault is not None or self._failure is not None

    @property
    def over(self) -> bool:
        return not any(share.busy or (share.has_work and not self.failed) for share in self.shares)

    @property
    def polling(self) -> bool:
        return any(share.polling for share in self.shares)

    def record(self, worker: int, outcome: Outcome) -> None:
        share = self.shares[worker]
        share.started += outcome.started
        share.unstarted = share.unstarted[outcome.started :]
        share.unfinished, share.may_draw, share.polling = outcome.unfinished, outcome.may_draw, outcome.polling
        self._collect_output(outcome)
        self._warnings = sorted([*self._warnings, *outcome.warnings], key=lambda record: record.block)[:1]
        if outcome.faulted:
            self._record_fault(outcome.records[0])
        elif outcome.progressed:
            self.disturb()
        else:
            working = [index for index, other in enumerate(self.shares) if other.has_work]
            self.stall.add(worker, share.epoch, outcome.quiet_windows, working)
            share.waits = outcome.records if share.asked_for_waits and share.epoch == self.stall.epoch else None
        self._share_out(share)

    def disturb(self) -> None:
        """Something happened that may end a wait."""
        self.stall.reset()
        self.disturbed_at = time.monotonic()
        for share in self.shares:
            share.waits = None

    def _share_out(self, giver: Share) -> None:
        idle = [share for share in self.shares if not share.has_work and not share.busy]
        if idle and len(giver.unstarted) > 1 and not giver.unfinished and not self._may_wait:
            for share, part in zip([giver, *idle], split(giver.unstarted, len(idle) + 1), strict=True):
                share.unstarted = part

    def _collect_output(self, outcome: Outcome) -> None:
        for block, text in outcome.output:
            self._output[block].append(text)
            self._output_bytes += len(text)
            if self._output_bytes > OUTPUT_LIMIT:
                self._record_fault(Record("too-much-output", [OUTPUT_LIMIT], block, [], [], b""))

    def _record_fault(self, fault: Record) -> None:
        """The lowest block's fault is reported, and an interruption only if nothing else went wrong."""
        known = [fault] if self._fault is None else [self._fault, fault]
        self._fault = min(known, key=lambda record: (record.kind == "interrupted", record.block))

    def fail(self, code: Code, finding: Finding) -> None:
        self._failure = self._failure or AclError(code, [finding])

    def fail_if_deadlocked(self) -> None:
        """Call it once the stall is certain. It acts when every worker has said what its blocks wait for."""
        if not self.failed and all(share.waits is not None for share in self.shares if share.has_work):
            records = [record for share in self.shares for record in share.waits or ()]
            unstarted = [block for share in self.shares for block in share.unstarted]
            if self.spec.draws_blocks:
                unstarted += range(self._next_to_draw()[0], self.blocks)
            self.fail(Code.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, deadlock.describe(records, unstarted, self))

    def timeout_finding(self) -> Finding:
        where = faults.describe(self._fault, self).details if self._fault else self.launched_at()
        seconds = (self.stopped_at or time.monotonic()) - self.began_at
        return Finding("timeout", f"{self.kernel.name} was stopped at the time limit, after {seconds:.1f} s", where)

    def error(self) -> AclError | None:
        if self._fault is None or self._failure is not None:
            return self._failure
        if self._fault.kind == "interrupted":
            return AclError(Code.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, [self.timeout_finding()])
        return AclError(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, [faults.describe(self._fault, self)])

    def warnings(self) -> list[Finding]:
        return [replace(faults.describe(record, self), severity="warning") for record in self._warnings]

    def output(self) -> bytes:
        """What the kernel printed, block by block, so that it does not depend on who ran what when."""
        return b"".join(text for block in sorted(self._output) for text in self._output[block])

    def summary(self) -> LaunchSummary:
        return LaunchSummary(self.kernel.name, self.blocks, [share.started for share in self.shares])

    def stack(self, frames: Iterable[int]) -> symbols.Stack:
        return symbols.user_stack(Path(os.fsdecode(self.spec.library)), frames, self._program.user_files)

    def launched_at(self) -> list[Detail]:
        stack = self._site()
        return [Detail("launched at", stack[:1])] if stack else []
