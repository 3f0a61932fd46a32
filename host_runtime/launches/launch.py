"""One launch: how far it has got, what it printed, and why it failed."""

from __future__ import annotations

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from host_runtime import symbols
from host_runtime.device import Device
from host_runtime.errors import AclError, Code
from host_runtime.findings import Detail, Finding
from host_runtime.gm.memory import Memory, Operand
from host_runtime.launches import deadlock, faults, rules
from host_runtime.launches.arguments import PointerArgument, extents_for, find_pointers
from host_runtime.launches.rules import LaunchConfig
from host_runtime.launches.shares import IndependentShares, OneWorkerShares, Shares, WaveShares
from host_runtime.program import Kernel, Program
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Task, Touch, VisibleDevice
from workers.abi import CROSS_CORE_FLAGS, OUTPUT_LIMIT, PAGE_BYTES, Access
from workers.protocol import LaunchSpec, Record, Seconds, SliceResult

_ids = itertools.count(1)


@dataclass
class LaunchSummary:
    kernel: str
    blocks: int
    blocks_per_worker: list[int]
    blocks_per_node: list[int]
    fetched_bytes_per_node: list[int]
    copied_bytes_per_node: list[int]
    replays: int
    seconds: dict[str, float]
    seconds_per_node: Sequence[dict[str, float]] = ()
    """Only on a cluster, and only for a page."""

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "seconds_per_node"}


class CoreNeed(NamedTuple):
    """That many blocks must hold cores together to get past the wait at `frames`, which may be a loop that `polls`."""

    blocks: int
    polls: bool
    frames: Sequence[int]


def seconds_by_cause(total: float, workers: int, spent: Seconds) -> dict[str, float]:
    """The launch's own time, and how all the run's workers together spent that."""
    causes = {"computing": spent.computing, "fetching": spent.fetching, "committing": spent.committing + spent.atomics}
    seconds = {"total": total, **causes, "idle": max(total * workers - sum(spent), 0.0)}
    return {cause: round(value, 6) for cause, value in seconds.items()}


class Launch(Task):
    """It has `shares` from the moment that it reaches the head of its stream, and has `begun` once it has a core."""

    shares: Shares
    stall: deadlock.StallDetector

    def __init__(
        self,
        program: Program,
        kernel: Kernel,
        config: LaunchConfig,
        arguments: bytes,
        visible: VisibleDevice,
        device: Device,
        memory: Memory,
    ) -> None:
        assert program.library is not None
        self.entry, chip = config.entry, visible.chip
        self.kernel, self.chip, self.device, self.memory = kernel, chip, device, memory
        self.blocks, self.dynamic_bytes = config.blocks, config.dynamic_bytes
        self.reachable_gm = visible.reachable_gm()
        declared_end, usable_end = rules.ub_ends(config, device.releasing(kernel.released_ub_bytes))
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
            device=chip.index,
            may_wait=config.entry.may_wait,
            seed=None,
            checked=program.checked,
            orders_blocks=program.checked and config.entry.orders_blocks,
            static_arrays=config.entry.static_arrays if program.checked else (),
            has_atomics=config.entry.has_atomics,
            tiling_key=config.tiling_key,
            hands_over=config.entry.may_wait or config.entry.orders_blocks,
            polls=bool(self.kernel.polls),
            has_barrier_workspace=config.entry.has_barrier_workspace,
            allocations=extents_for(kernel.parameters, arguments, memory) if program.checked else (),
            user_workspace=config.user_workspace,
        )
        self.prepared = self.cancelled = False
        self.time_limit: float | None = None
        """The limit that the user gave the emulator, in real seconds."""
        self.execution_limit_ns: int | None = None
        """The limit that the program set with aclrtSetOpExecuteTimeOut, in the device's logical time."""
        self.read_arguments: Callable[[], bytes] | None = None
        """For arguments that lie in GM, and are read only when the stream gets to the launch."""
        self.program = program
        if memory.mappings.of_pinned:
            self.seen_by_host = bool(self.pinned_touches())
        self._first_began_at = self._in_slices_s = 0.0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.id = next(_ids)
        self.begun = False
        self.began_at = 0.0
        self.executed_ns = 0
        self.stopped_at: float | None = None
        self.checker_reports: list[bytes] = []
        self.core_need: CoreNeed | None = None
        """Only a checked launch learns it."""
        self._fault: Record | None = None
        self._warnings: list[Record] = []
        self._failure: AclError | None = None
        self._output: dict[int, list[bytes]] = defaultdict(list)
        self._output_bytes = 0

    def prepare(self, workers: int) -> None:
        self.prepared, self.stall = True, deadlock.StallDetector()
        if self.read_arguments:
            self.spec = self.spec._replace(arguments=self.read_arguments())
        if self.spec.may_wait:
            # A table of at least a page gets fresh pages, which are zero.
            size = max(4 + 4 * CROSS_CORE_FLAGS * self.blocks, PAGE_BYTES)
            table = self.memory.tables.allocate(size, size, tuple)
            assert table is not None, "there is room for a table for each stream of each device"
            self.spec = self.spec._replace(meeting_place=table.start)
        self.shares = self._share_out(workers)

    def _share_out(self, workers: int) -> Shares:
        # Only one worker can find the `core_need`, which matters once there are streams to compete for cores.
        needs_trial = self.spec.checked and self.spec.may_wait and self.chip.in_use["streams"] > 2
        if self.spec.seed is not None or self.spec.orders_blocks or self.spec.profile or needs_trial:
            return self._on_one_worker(workers)
        if self.spec.may_wait:
            self.spec = self.spec._replace(draws_blocks=True)
            return WaveShares(self.blocks, self.device.cores, workers, self._next_to_draw)
        return IndependentShares(self.blocks, self.device.cores, workers, may_take_all=not self.spec.checked)

    def _on_one_worker(self, workers: int) -> Shares:
        return OneWorkerShares(
            self.blocks, self.device.cores, workers, keeps_cores=self.kernel.batch or self.spec.seed is None
        )

    def show_progress(self, seconds_run: float) -> None:
        """Only a launch on a cluster shows its progress."""

    def settle(self) -> bool:
        """Call this once the launch is over. Returns False if it must run again, and has been made ready to."""
        return True

    def start_again(self) -> None:
        self.leave(finished=False)
        self._start_afresh()
        self.prepare(len(self.shares.per_worker))

    def _next_to_draw(self) -> memoryview:
        return self.memory.view(self.spec.meeting_place, 4).cast("I")

    def cores_on_offer(self) -> int:
        """How many of its device's free cores it would take."""
        wanted = 0 if self.failed else self.shares.wanted()
        if self.kernel.batch and not self.begun and wanted > self.chip.free_cores:
            return 0
        return min(wanted, self.chip.free_cores)

    def take_cores(self, count: int, workers: Sequence[int]) -> None:
        if not self.begun:
            self.begun, self.began_at = True, time.monotonic()
            self._first_began_at = self._first_began_at or self.began_at
        self.shares.grant(count, workers)
        self.chip.free_cores -= count
        self.reset_stall()

    def leave(self, finished: bool) -> None:
        if self.begun:
            self.chip.free_cores += self.shares.held
        if self.spec.meeting_place:
            self.memory.tables.free(self.spec.meeting_place, tuple)
        if self.spec.allocations:  # only workers need that long list, and the checker may keep the launch
            self.spec = self.spec._replace(allocations=())

    @property
    def failed(self) -> bool:
        return self.cancelled or self._fault is not None or self._failure is not None

    @property
    def is_overdue(self) -> bool:
        return self.execution_limit_ns is not None and self.executed_ns >= self.execution_limit_ns

    @property
    def faulty_block(self) -> int | None:
        return None if self._fault is None else self._fault.block

    @property
    def busy(self) -> bool:
        return any(share.busy for share in self.shares.per_worker)

    @property
    def over(self) -> bool:
        return not self.busy and (self.failed or not any(share.has_work for share in self.shares.per_worker))

    @property
    def polling(self) -> bool:
        return any(share.polling for share in self.shares.per_worker)

    @property
    def stuck(self) -> bool:
        """Whether it can do nothing more by itself, and every worker has said what its blocks wait for."""
        if not self.stall.certain or self.failed or self.busy:
            return False
        return all(share.waits is not None for share in self.shares.per_worker if share.has_work)

    @property
    def may_get_help(self) -> bool:
        """Whether a write to GM, or a core that comes free, might end its waits."""
        return self.polling or self.shares.wanted() > 0

    def record(self, worker: int, result: SliceResult) -> None:
        share, held = self.shares.per_worker[worker], self.shares.held
        self._in_slices_s += time.monotonic() - share.served_at
        self.shares.record(worker, result)
        self.chip.free_cores += held - self.shares.held
        self._collect_output(result)
        if result.checked:
            self.checker_reports.append(result.checked)
        self._collect_warnings(result)
        if result.faulted:
            self._record_fault(result.records[0])
        elif result.progressed:
            self.reset_stall()
        else:
            working = [index for index, other in enumerate(self.shares.per_worker) if other.has_work]
            self.stall.add(worker, share.epoch, result.quiet_windows, working)
            share.waits = result.records if share.asked_for_waits and share.epoch == self.stall.epoch else None

    def reset_stall(self) -> None:
        """Something has happened that may end a wait, so the evidence of a deadlock no longer counts."""
        self.stall.reset()
        for share in self.shares.per_worker:
            share.waits = None

    def _collect_warnings(self, result: SliceResult) -> None:
        warnings = []
        for record in result.warnings:
            if record.kind == "needs-cores":
                self.core_need = CoreNeed(record.numbers[0], bool(record.numbers[1]), record.frames)
            else:
                warnings.append(record)
        last_first = sorted([*warnings, *self._warnings], key=lambda record: -record.block)
        self._warnings = list({(record.kind, *record.frames): record for record in last_first}.values())

    def _collect_output(self, result: SliceResult) -> None:
        for block, text in result.output:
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

    def fail_as_deadlocked(self, others: Sequence[Detail] = ()) -> None:
        """Call this once the launch is stuck. `others` says what else on the device waits."""
        records = [record for share in self.shares.per_worker for record in share.waits or ()]
        stuck = deadlock.StuckLaunch(
            kernel_name=self.kernel.name,
            blocks=self.blocks,
            unstarted_blocks=frozenset(self.shares.unstarted()),
            device_cores=self.device.cores,
            held_cores=self.shares.held,
            stack=self.stack,
            launched_at=self.launched_at(),
        )
        finding = deadlock.describe(records, stuck)
        self.fail(Code.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, replace(finding, details=[*finding.details, *others]))

    def explain(self) -> list[Detail]:
        if self.begun:
            return [self.call.detail(f"waiting: {self.stream} in {self.kernel.name}, which can make no progress")]
        cores = "all the cores that it needs" if self.kernel.batch else "a core"
        return [self.call.detail(f"waiting: {self.stream}, for {cores} to start {self.kernel.name} on")]

    def timeout_finding(self) -> Finding:
        where = self.describe_fault(self._fault).details if self._fault else self.launched_at()
        if self.execution_limit_ns and self.is_overdue:
            limit = f"the {self.execution_limit_ns / 1e9:g} s that aclrtSetOpExecuteTimeOut allows"
            return Finding("timeout", f"{self.kernel.name} was stopped after {limit}", where)
        seconds = (self.stopped_at or time.monotonic()) - self.began_at
        return Finding("timeout", f"{self.kernel.name} was stopped at the time limit, after {seconds:.1f} s", where)

    def error(self) -> AclError | None:
        if self.cancelled:
            return None
        if self._fault is None or self._failure is not None:
            return self._failure
        if self._fault.kind == "interrupted":
            return AclError(Code.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, [self.timeout_finding()])
        return AclError(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, [self.describe_fault(self._fault)])

    def notices(self) -> list[Finding]:
        """Warnings that are about where it ran, and not about its code."""
        return []

    def warnings(self) -> list[Finding]:
        found = rules.warnings(self.kernel, self.spec.tiling_key, self.launched_at)
        if self._warnings:
            found += faults.warnings(self._warnings, self._as_faulted())
        return found

    def describe_fault(self, record: Record) -> Finding:
        return faults.describe(record, self._as_faulted())

    def _as_faulted(self) -> faults.FaultedLaunch:
        """This looks up the launch's source line, which is slow, so it is only for a report."""
        return faults.FaultedLaunch(
            kernel=self.kernel,
            pointers=self.pointer_arguments(),
            device_index=self.chip.index,
            ub_bytes=self.spec.ub_bytes,
            memory=self.memory,
            reachable_gm=self.reachable_gm,
            stack=self.stack,
            launched_at=self.launched_at(),
        )

    def pointer_arguments(self) -> list[PointerArgument]:
        return list(find_pointers(self.kernel.parameters, self.spec.arguments))

    def pinned_touches(self) -> Sequence[Touch]:
        """All of the registered host memory that it has a pointer into."""
        if not self.memory.mappings.of_pinned:
            return ()
        touches = []
        for pointer in self.pointer_arguments():
            mapping = self.memory.mappings.at(pointer.address)
            if mapping and (allocation := self.memory.pinned.holding(mapping.shown.start)):
                operand = Operand("argument", mapping.shown.start, self.memory.pinned, allocation)
                touches.append(Touch(operand, Access.WRITE, len(mapping.shown)))
        return touches

    def output(self) -> bytes:
        """What the kernel printed, block by block, so that it does not depend on who ran what when."""
        return b"".join(text for block in sorted(self._output) for text in self._output[block])

    def summary(self) -> LaunchSummary:
        started = [share.started for share in self.shares.per_worker]
        seconds = seconds_by_cause(self._total_s(), len(started), Seconds(computing=self._in_slices_s))
        return LaunchSummary(self.kernel.name, self.blocks, started, [sum(started)], [0], [0], 0, seconds)

    def _total_s(self) -> float:
        return time.monotonic() - self._first_began_at if self._first_began_at else 0.0

    def stack(self, frames: Iterable[int]) -> symbols.Stack:
        return symbols.user_stack(Path(os.fsdecode(self.spec.library)), frames, self.program.user_files)

    def launched_at(self) -> list[Detail]:
        stack = self.call.site()
        return [Detail("launched at", stack[:1]), *self.call.replay_details()] if stack else []


def dropped_launch(launch: Launch, destroy: Call) -> Finding:
    """The warning for a stream that is destroyed by force while nothing has waited for that launch on it."""
    message = f"{destroy.name} may drop {launch.kernel.name}, because nothing has waited for it"
    hint = Detail("help: aclrtDestroyStream waits for the stream's work")
    details = [destroy.detail("at"), *launch.launched_at(), hint]
    return Finding("unfinished", message, details, "warning", calls=[destroy.number, launch.call.number])
