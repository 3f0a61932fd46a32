"""A launch on a cluster. It may take several attempts: the writes of all but the last are undone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from host_runtime.cluster.memory import ClusterMemory
from host_runtime.cluster.placement import ClusterShares, ClusterWaveShares
from host_runtime.cluster.progress import Progress
from host_runtime.errors import Code
from host_runtime.findings import Detail, Finding, count
from host_runtime.gm.memory import Allocation
from host_runtime.launches.launch import Launch, LaunchSummary
from host_runtime.launches.shares import OneWorkerShares, Shares
from workers.protocol import NEEDS_ONE_WORKER, SliceResult

MAX_REPLAYS = 3
"""After losses. A kernel that itself kills its worker would do so each time."""


class ClusterLaunch(Launch):
    memory: ClusterMemory

    def _start_afresh(self) -> None:
        """The replays, the notices and the traffic of earlier attempts are kept."""
        if not hasattr(self, "_replays"):
            self._replays = 0
            self._notices: list[Finding] = []
            self._fetched, self._copied = [0] * self.memory.node_count, [0] * self.memory.node_count
        super()._start_afresh()
        self._blocks_per_node = [0] * self.memory.node_count
        self._lost = ""
        self._lost_address = 0
        self._needs_one_worker = False
        self._progress = Progress(self.kernel.name, self.blocks)

    @property
    def _key(self) -> tuple[object, ...]:
        """Stands for this kernel in the memory's record of the kernels that need one worker."""
        return self.spec.library, self.spec.entry

    def _arguments(self) -> set[Allocation]:
        """The allocations that the kernel is given pointers into."""
        allocations = set()
        for pointer in self.pointer_arguments():
            gm = self.memory.gm_of(pointer.address)
            if gm and (allocation := gm.holding(pointer.address)):
                allocations.add(allocation)
        return allocations

    def _warn_of_one_worker(self, reason: str, *details: Detail) -> None:
        """Warns once for each kernel and reason."""
        if (self._key, reason) not in self.memory.noted and self.blocks > 1:
            self.memory.noted.add((self._key, reason))
            message = f"{self.kernel.name} runs on one worker of one node, as {reason}"
            where = details or [Detail("defined at", [self.kernel.location])]
            self._notices.append(Finding("one-node", message, where, "warning"))

    def _share_out(self, workers: int) -> Shares:
        exceeds_wave, cores = self.blocks > self.device.cores, self.device.cores
        noted = self.memory.noted
        needed_one_before = self._key in noted or (exceeds_wave and (self._key, self.blocks) in noted)
        is_single = self.spec.seed is not None or bool(self.spec.profile)
        is_single |= workers == 1 or self.blocks == 1 or needed_one_before
        if not is_single and self.spec.orders_blocks:
            self._warn_of_one_worker("check must follow the order between its blocks")
        elif not is_single and self.entry.meets and exceeds_wave:
            self._warn_of_one_worker(f"its blocks meet, and outnumber the device's {count(cores, 'core')}")
        elif not is_single:
            self.spec = self.spec._replace(defers_atomics=True)
            arguments = self._arguments()
            layout, data_bytes = self.memory.history.find(arguments), sum(allocation.size for allocation in arguments)
            kind = ClusterWaveShares if self.spec.may_wait and not exceeds_wave else ClusterShares
            return kind(self.blocks, cores, workers, layout, data_bytes, may_take_all=not self.spec.checked)
        self.spec = self.spec._replace(defers_atomics=False)
        if self.spec.seed is None and not self.spec.may_wait and not self.spec.checked:
            return OneWorkerShares(self.blocks, 1, workers, keeps_cores=True)  # its blocks run one at a time
        return self._on_one_worker(workers)

    @property
    def failed(self) -> bool:
        return super().failed or bool(self._lost) or self._needs_one_worker

    def record(self, worker: int, result: SliceResult) -> None:
        assert result.traffic is not None
        node, fetched, copied, lost, lost_address = result.traffic
        self._fetched[node] += fetched
        self._copied[node] += copied
        self._lost, self._lost_address = self._lost or lost, self._lost_address or lost_address
        if lost:
            return
        self._blocks_per_node[node] += result.started
        if result.faulted and result.records[0].kind == NEEDS_ONE_WORKER:
            finding = self.describe_fault(result.records[0])
            self._warn_of_one_worker(finding.message, finding.details[0]._replace(text="at"))
            self.memory.noted.add(self._key)
            self._needs_one_worker = True
        elif result.polling and result.quiet_windows and self.spec.defers_atomics and self.blocks > self.device.cores:
            cores = count(self.device.cores, "core")
            self._warn_of_one_worker(f"its blocks poll memory, and outnumber the device's {cores}")
            self.memory.noted.add((self._key, self.blocks))
            self._needs_one_worker = True
        super().record(worker, result)

    def show_progress(self, seconds_run: float) -> None:
        if self.spec.seed is None and self._progress.is_due(seconds_run):
            done = sum(share.started - share.unfinished for share in self.shares.per_worker)
            self._progress.show(done, seconds_run, self.memory.request("thrashes", self.id))

    def settle(self) -> bool:
        self._progress.clear()
        must_undo = bool(self._lost) or self._needs_one_worker
        undone, has_dependents, losses = self.memory.request("end_launch", self.id, must_undo)
        self._notices += self._new_losses(losses)
        lost = self._lost or (undone if not self._needs_one_worker else "")
        if self.cancelled or self._failure:
            return True
        if self._lost_address and not lost:
            code = Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
            self._failure = self.memory.loss_error(self._lost_address, code, *self.launched_at())
        elif has_dependents and (lost or self._needs_one_worker):
            self._give_up(f"it must start again ({lost or 'on one worker'}), and other work may have used its writes")
        elif lost and self._replays == MAX_REPLAYS:
            hint = Detail("help: a wild store may hit the worker itself, or the node may run out of memory")
            self._give_up(f"it lost a worker {MAX_REPLAYS + 1} times: {lost}", hint)
        elif lost or self._needs_one_worker:
            if lost:
                self._replays += 1
            self.start_again()
            return False
        elif isinstance(self.shares, ClusterShares) and not self.failed and (layout := self.shares.layout()):
            self.memory.history.note(self._arguments(), layout)
        return True

    def _new_losses(self, losses: list[str]) -> Iterator[Finding]:
        for loss in losses:
            if loss not in self.memory.noted:
                self.memory.noted.add(loss)
                where = Detail("noticed at", self.call.site()[:1] or [self.kernel.location])
                yield Finding("node-lost", loss, [where], "warning")

    def _give_up(self, why: str, *details: Detail) -> None:
        finding = Finding("worker-lost", f"{self.kernel.name} was undone, as {why}", [*self.launched_at(), *details])
        self.fail(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, finding)

    def notices(self) -> list[Finding]:
        return self._notices

    def summary(self) -> LaunchSummary:
        return replace(
            super().summary(),
            blocks_per_node=self._blocks_per_node,
            fetched_bytes_per_node=self._fetched,
            copied_bytes_per_node=self._copied,
            replays=self._replays,
        )
