"""A launch on a cluster. It may take several attempts: the writes of all but the last are undone."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from host_runtime.cluster.ledger import Account
from host_runtime.cluster.memory import ClusterMemory
from host_runtime.cluster.options import NO_ROOM
from host_runtime.cluster.placement import ClusterShares, ClusterWaveShares
from host_runtime.cluster.progress import THRASHING, THRASHING_HELP, Progress
from host_runtime.errors import Code
from host_runtime.findings import Detail, Finding, count, short_name
from host_runtime.gm.memory import Allocation
from host_runtime.launches.launch import Launch, LaunchSummary, seconds_by_cause
from host_runtime.launches.shares import OneWorkerShares, Shares
from workers.abi import PAGE_BYTES
from workers.cluster.permissions import without_state_offset
from workers.protocol import ONE_NODE_FAULTS, Seconds, SliceResult, Traffic

MAX_REPLAYS = 3
"""After losses. A kernel that itself kills its worker would do so each time."""

_RETRY_SPREAD_S = 1.0
"""If a kernel with frequent atomics takes this long on one node, its next launch tries all nodes again."""


class ClusterLaunch(Launch):
    memory: ClusterMemory

    def _start_afresh(self) -> None:
        """The replays, the notices and the traffic of earlier attempts are kept."""
        if not hasattr(self, "_replays"):
            self._replays = 0
            self._notices: list[Finding] = []
            self._account = Account(launches=1)
            self._fetched, self._copied = [0] * self.memory.node_count, [0] * self.memory.node_count
            self._seconds_per_node = [Seconds()] * self.memory.node_count
        super()._start_afresh()
        self._blocks_per_node = [0] * self.memory.node_count
        self._blocks_per_worker = [[0] * size for size in self.memory.team_sizes]
        self._lost = ""
        self._lost_address = 0
        self._must_gather = False
        self._progress = Progress(self.kernel.name, self.blocks)

    @property
    def _key(self) -> tuple[object, ...]:
        """Stands for this kernel in the memory's records."""
        return self.spec.library, self.spec.entry

    def _arguments(self, only_writable: bool = False) -> dict[Allocation, str]:
        """The allocations that the kernel is given pointers into, each with a pointer's name."""
        allocations: dict[Allocation, str] = {}
        for pointer in self.pointer_arguments():
            gm = self.memory.gm_of(pointer.address)
            if gm and (allocation := gm.holding(pointer.address)) and not (only_writable and pointer.is_const):
                allocations.setdefault(allocation, pointer.name)
        return allocations

    def _warn_once(self, kind: str, message: str, *details: Detail) -> None:
        if (self._key, message) not in self.memory.noted:
            self.memory.noted.add((self._key, message))
            self._notices.append(Finding(kind, message, details, "warning"))

    def _warn_of_one_node(self, reason: str, where: Detail | None = None, place: str = "one node") -> None:
        message = f"{self.kernel.name} runs on {place}, as {reason}"
        self._warn_once("one-node", message, where or Detail("defined at", [self.kernel.location]))

    def _share_out(self, workers: int) -> Shares:
        """`workers` counts the links, each of which stands for a node's team."""
        exceeds_wave, cores = self.blocks > self.device.cores, self.device.cores
        was_gathered = self._key in self.memory.gathered or (self._key, self.blocks) in self.memory.gathered
        needs_one_worker = self.spec.seed is not None or bool(self.spec.profile) or self.blocks == 1
        may_spread = not needs_one_worker and workers > 1 and not was_gathered
        if may_spread and self.spec.orders_blocks:
            self._warn_of_one_node("check must follow the order between its blocks", place="one worker of one node")
        elif may_spread and self.entry.meets and exceeds_wave:
            self._warn_of_one_node(f"its blocks meet, and outnumber the device's {count(cores, 'core')}")
        elif may_spread:
            self.spec = self.spec._replace(is_spread=True)
            arguments = self._arguments()
            layout, data_bytes = self.memory.history.find(arguments), sum(allocation.size for allocation in arguments)
            kind = ClusterWaveShares if self.spec.may_wait and not exceeds_wave else ClusterShares
            return kind(self.blocks, cores, workers, layout, data_bytes, may_take_all=not self.spec.checked)
        self.spec = self.spec._replace(is_spread=False)
        if self.spec.seed is None and not self.spec.may_wait and not self.spec.checked:
            return OneWorkerShares(self.blocks, 1, workers, keeps_cores=True)  # none of its blocks keeps a core
        return self._on_one_worker(workers)

    def take_cores(self, count: int, workers: Sequence[int]) -> None:
        if not self.begun and self.spec.hands_over:
            for other in self.memory.handing_over:
                assert isinstance(other, ClusterLaunch)
                self._note_if_waiting_for(other)
                other._note_if_waiting_for(self)
            self.memory.handing_over.add(self)
        super().take_cores(count, workers)

    def _note_if_waiting_for(self, writer: ClusterLaunch) -> None:
        if self.spec.may_wait and self._arguments().keys() & writer._arguments(only_writable=True).keys():
            self.memory.request("watch", writer.id)

    def leave(self, finished: bool) -> None:
        self.memory.handing_over.discard(self)
        super().leave(finished)

    @property
    def failed(self) -> bool:
        return super().failed or bool(self._lost) or self._must_gather

    def record(self, worker: int, result: SliceResult) -> None:
        traffic = result.traffic
        assert traffic is not None
        self._count(traffic)
        self._lost, self._lost_address = self._lost or traffic.lost, self._lost_address or traffic.usage.lost_address
        if traffic.lost:
            return
        self._blocks_per_node[traffic.node] += result.started
        for member, started in enumerate(traffic.usage.started):
            self._blocks_per_worker[worker][member] += started
        self.checker_reports += traffic.usage.reports
        if traffic.usage.thrashes:
            self._warn_once("thrashing", f"{self.kernel.name} {THRASHING}", *self._help_with_thrashing())
        self._gather_if_needed(result)
        super().record(worker, result)

    def _help_with_thrashing(self) -> list[Detail]:
        return [Detail("defined at", [self.kernel.location]), Detail(f"help: {THRASHING_HELP}")]

    def _gather_if_needed(self, result: SliceResult) -> None:
        if result.faulted and (kind := result.records[0].kind) in ONE_NODE_FAULTS:
            finding = self.describe_fault(result.records[0])
            self._warn_of_one_node(finding.message, finding.details[0]._replace(text="at"))
            self.memory.gathered[self._key], self._must_gather = kind, True
        elif result.polling and result.quiet_windows and self.spec.is_spread and self.blocks > self.device.cores:
            cores = count(self.device.cores, "core")
            self._warn_of_one_node(f"its blocks poll memory, and outnumber the device's {cores}")
            self.memory.gathered[self._key, self.blocks], self._must_gather = "polling", True

    def _count(self, traffic: Traffic) -> None:
        usage, account = traffic.usage, self._account
        self._fetched[traffic.node] += sum(size for _, size in usage.fetched)
        self._copied[traffic.node] += traffic.copied_bytes
        self._seconds_per_node[traffic.node] = self._seconds_per_node[traffic.node].plus(usage.seconds)
        account.seconds = account.seconds.plus(usage.seconds)
        account.copied_bytes += traffic.copied_bytes
        for counter, sizes in ((account.fetched, usage.fetched), (account.written, usage.written)):
            for page, size in sizes:
                if size:
                    counter[self._name_of(page)] += size

    def _name_of(self, page: int) -> str:
        """Of the allocation that starts with that page. It keeps its name from the first launch that moved it."""
        start = without_state_offset(page)
        gm = self.memory.gm_of(start)
        allocation = gm.holding(start) if gm else None
        if start != page or allocation is None or allocation.extent < PAGE_BYTES:
            return "the states of check" if start != page else "those under 2 MiB"
        if allocation not in self.memory.names:
            if name := self._arguments().get(allocation):
                self.memory.names[allocation] = f"{name} of {self.kernel.name}"
            else:
                places = [f"{short_name(location.file)}:{location.line}" for location in allocation.site()]
                self.memory.names[allocation] = f"from {places[0]}" if places else f"at {allocation.start:#x}"
        return self.memory.names[allocation]

    def show_progress(self, seconds_run: float) -> None:
        if self.spec.seed is None and self._progress.is_due(seconds_run):
            done = sum(share.started - share.unfinished for share in self.shares.per_worker)
            self._progress.show(done, seconds_run, self.memory.request("thrashes", self.id))

    def settle(self) -> bool:
        self._progress.clear()
        must_undo = bool(self._lost) or self._must_gather
        undone, has_dependents, losses = self.memory.request("end_launch", self.id, must_undo)
        self._notices += self._news("node-unused", self.memory.left_out)
        self._notices += self._news("node-lost", losses)
        lost = self._lost or (undone if not self._must_gather else "")
        if self.cancelled or self._failure:
            return True
        if self._lost_address and not lost:
            code = Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
            self._failure = self.memory.loss_error(self._lost_address, code, *self.launched_at())
        elif lost.startswith(NO_ROOM):
            finding = Finding("out-of-memory", f"{self.kernel.name} was undone, as {lost}", self.launched_at())
            self.fail(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, replace(finding, blames_machine=True))
        elif has_dependents and (lost or self._must_gather):
            self._give_up(f"it must start again ({lost or 'on one node'}), and other work may have used its writes")
        elif lost and self._replays == MAX_REPLAYS:
            hint = Detail("help: a wild store may hit the worker itself, or the node may run out of memory")
            self._give_up(f"it lost a worker {MAX_REPLAYS + 1} times: {lost}", hint)
        elif lost or self._must_gather:
            if lost:
                self._replays += 1
            self.start_again()
            return False
        elif isinstance(self.shares, ClusterShares) and not self.failed and (layout := self.shares.layout()):
            self.memory.history.note(self._arguments(), layout)
        self._close_account()
        return True

    def _close_account(self) -> None:
        account, sizes = self._account, self.memory.team_sizes
        account.total_s = self._total_s()
        account.available_s = account.total_s * sum(sizes)
        if not self.spec.is_spread and len(sizes) > 1:
            account.on_one_node_s = account.total_s
        self.memory.ledger.add_launch(account)
        is_long = time.monotonic() - self.began_at > _RETRY_SPREAD_S
        if is_long and self.memory.gathered.get(self._key) == "frequent-atomics":
            del self.memory.gathered[self._key]

    def _news(self, kind: str, sentences: Iterable[str]) -> Iterator[Finding]:
        for sentence in sentences:
            if sentence not in self.memory.noted:
                self.memory.noted.add(sentence)
                where = Detail("noticed at", self.call.site()[:1] or [self.kernel.location])
                yield Finding(kind, sentence, [where], "warning")

    def _give_up(self, why: str, *details: Detail) -> None:
        finding = Finding("worker-lost", f"{self.kernel.name} was undone, as {why}", [*self.launched_at(), *details])
        self.fail(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, finding)

    def notices(self) -> list[Finding]:
        return self._notices

    def _workers_and_seconds(self) -> list[tuple[int, Seconds]]:
        """For each node, its workers that the run may use, and their time. A seed has one worker, on some node."""
        sizes = self.memory.team_sizes
        if len(sizes) < self.memory.node_count:
            sizes = [int(blocks > 0) for blocks in self._blocks_per_node]
        return list(zip(sizes, self._seconds_per_node, strict=True))

    def summary(self) -> LaunchSummary:
        total_s, sizes = self._total_s(), self.memory.team_sizes
        return LaunchSummary(
            kernel=self.kernel.name,
            blocks=self.blocks,
            blocks_per_worker=[started for team in self._blocks_per_worker for started in team],
            blocks_per_node=self._blocks_per_node,
            fetched_bytes_per_node=self._fetched,
            copied_bytes_per_node=self._copied,
            replays=self._replays,
            seconds=seconds_by_cause(total_s, sum(sizes), self._account.seconds),
            seconds_per_node=[seconds_by_cause(total_s, *node) for node in self._workers_and_seconds()],
        )
