"""The aclrt API, for C++ programs and for Python alike.

A method with a C function's name is that function. Handles and addresses are integers, what C returns through pointers
is the result, and a failure is an AclError. Each is called inside `Host.call`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.built_graphs import BuiltGraphs
from host_runtime.aclrt.callbacks import Callbacks
from host_runtime.aclrt.captures import Captures
from host_runtime.aclrt.computations import Computations
from host_runtime.aclrt.contexts import Contexts
from host_runtime.aclrt.copies import Copies
from host_runtime.aclrt.core_limits import CoreLimits
from host_runtime.aclrt.devices import DeviceQueries
from host_runtime.aclrt.events import Events
from host_runtime.aclrt.exceptions import Exceptions
from host_runtime.aclrt.exports import Exports
from host_runtime.aclrt.graphs import Graphs
from host_runtime.aclrt.host_memory import HostMemory
from host_runtime.aclrt.kernel_handles import KernelHandles
from host_runtime.aclrt.launcher import Launcher
from host_runtime.aclrt.notifies import Notifies
from host_runtime.aclrt.reductions import Reductions
from host_runtime.aclrt.sharing import Sharing
from host_runtime.aclrt.state import SharedState
from host_runtime.aclrt.tensor_memory import TensorMemory
from host_runtime.aclrt.virtual_memory import VirtualMemory
from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.gm.memory import CallSite, Memory
from host_runtime.pools.pool import WorkerPool
from host_runtime.scheduling.eager import EagerScheduler
from host_runtime.scheduling.scheduler import Observer
from host_runtime.scheduling.seeded import SeededScheduler
from host_runtime.streams.callers import Call, HostProcess, HostThread
from host_runtime.streams.tools import Tool

if TYPE_CHECKING:
    from host_runtime.checks.checker import Checker


class Devices:
    """The devices of one run, which all its processes share."""

    def __init__(
        self,
        device: Device,
        memory: Memory,
        pool: WorkerPool,
        observer: Observer,
        *,
        seed: int | None = None,
        time_limit: float | None = None,
        check: CheckOptions | None = None,
        sees_host_code: bool = False,
        tools: Sequence[Tool] = (),
    ) -> None:
        """`time_limit` is for each launch. `check` adds the checker to `tools`.

        With `sees_host_code`, the programs report their own accesses to pinned memory.
        """
        self.is_seeded, self.time_limit = seed is not None, time_limit
        parts = pool, memory, observer
        self.scheduler = EagerScheduler(*parts) if seed is None else SeededScheduler(*parts, seed)
        self.checker = None if check is None else self._add_checker(check, sees_host_code)
        self.scheduler.tools += tools
        for tool in tools:
            tool.attached(memory)
        self.shared = SharedState(device, self.scheduler, self.checker.take_findings if self.checker else tuple)
        self.exports = Exports()
        self.scheduler.start()

    def _add_checker(self, options: CheckOptions, sees_host_code: bool) -> Checker:
        from host_runtime.checks.checker import Checker  # it needs NumPy, which is slow to import

        checker, memory = Checker(self.scheduler, options, sees_host_code), self.scheduler.memory
        self.scheduler.tools.append(checker)
        self.scheduler.reports_launch_warnings = False  # the checker reports them, as errors
        for heap in (*memory.gms, memory.pinned):
            heap.leaves_gaps = True
        return checker

    def close(self) -> None:
        self.scheduler.close()


class Host:
    """The API as one process has it. `listed_devices` is its ASCEND_RT_VISIBLE_DEVICES. Any thread may call it."""

    def __init__(self, devices: Devices, process: HostProcess, listed_devices: str) -> None:
        self.process, self.scheduler, self.checker = process, devices.scheduler, devices.checker
        self.device, self.memory = devices.shared.device, self.scheduler.memory
        state = self.contexts = Contexts(devices.shared, process, listed_devices, devices.is_seeded)
        self.queries = DeviceQueries(state)
        self.core_limits = CoreLimits(state)
        self.allocator = Allocator(state, devices.exports, devices.is_seeded, self.checker is not None)
        self.virtual_memory = VirtualMemory(state, self.allocator, devices.exports)
        self.host_memory = HostMemory(state, self.allocator)
        self.copies = Copies(state, self.host_memory)
        self.reductions = Reductions(state)
        self.events = Events(state)
        self.notifies = Notifies(state)
        self.sharing = Sharing(state, devices.exports, self.events, self.notifies)
        self.callbacks = Callbacks(state)
        self.launcher = Launcher(state, devices.time_limit)
        self.kernels = KernelHandles(state, self.allocator, self.launcher)
        self.exceptions = Exceptions(state, self.callbacks, self.allocator, self.kernels)
        self.graphs = Graphs(state, self.callbacks)
        self.captures = Captures(state, self.graphs)
        self.built_graphs = BuiltGraphs(state, self.graphs)
        self.tensor_memory = TensorMemory(state, self.allocator, self.checker is not None)
        self.computations = Computations(state, self.callbacks)
        self.families = (
            *(state, self.queries, self.core_limits, self.allocator, self.virtual_memory, self.host_memory),
            *(self.copies, self.reductions, self.events, self.notifies, self.sharing, self.callbacks, self.launcher),
            *(self.kernels, self.exceptions, self.graphs, self.captures, self.built_graphs),
        )
        with self.scheduler.lock:
            for tool in self.scheduler.tools:
                tool.process_started(process)

    @property
    def closed(self) -> bool:
        return self.scheduler.closed

    def can_become(self, device: Device) -> bool:
        """Whether nothing so far depends on which chip this is. It must be the only process of its devices."""
        has_room = device.devices == self.device.devices and all(gm.used <= device.gm_bytes for gm in self.memory.gms)
        return has_room and not self.contexts.device_is_relied_on

    def become(self, device: Device) -> None:
        """This needs the lock."""
        self.device = device
        self.contexts.change_device(device)
        for allocation in self.memory.change_device(device):
            if self.checker:
                self.checker.padded(allocation)

    def end_threads(self) -> None:
        """The process can run no more of its functions for the streams. This needs the lock."""
        self.exceptions.close()
        self.callbacks.close()

    def release_all(self) -> None:
        """For a process that has ended, and whose streams are empty. It is called inside `call`."""
        for tool in self.scheduler.tools:
            tool.process_ended(self.process)
        for family in (self.contexts, self.sharing, self.host_memory, self.virtual_memory, self.allocator):
            family.close()

    @contextlib.contextmanager
    def call(self, name: str, site: CallSite, is_step: bool = False) -> Iterator[None]:
        """The tools are not told of a step, which is the runtime's own, or only a part of the program's call."""
        with self.scheduler.lock:
            thread = self.contexts.thread
            if thread.identity is None:
                thread.identity = HostThread(self.process, self.process.threads_seen)
                self.process.threads_seen += 1
            call = thread.call = Call(name, site, thread.identity)
            if not is_step:
                for tool in self.scheduler.tools:
                    tool.called(call)
            yield

    def take_output(self) -> bytes:
        """What kernels have printed on the streams that this thread has since waited for."""
        output, self.contexts.thread.output = self.contexts.thread.output, b""
        return output
