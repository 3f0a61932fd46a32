"""The aclrt API for Python."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import numbers
import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Self

from host_runtime import launch_rules
from host_runtime.checks.options import CheckOptions
from host_runtime.cluster.memory import ClusterMemory
from host_runtime.copied_back import CopiedBack
from host_runtime.device import Device
from host_runtime.errors import Code
from host_runtime.findings import Finding, count
from host_runtime.host import Host
from host_runtime.memory import Memory
from host_runtime.program import Kernel, Program
from host_runtime.worker_pool import WorkerPool
from spmd_ascend import profiles
from spmd_ascend.arguments import Arguments
from spmd_ascend.calls import PythonObserver
from spmd_ascend.event_calls import EventCalls
from spmd_ascend.handles import DevicePointer, Stream
from spmd_ascend.machine import Machine, Site, check_seed
from spmd_ascend.memory_calls import MemoryCalls
from spmd_ascend.staging import Staging
from spmd_ascend.stream_calls import StreamCalls
from workers.protocol import Dim3

_open: list[Runtime] = []


class _Own(threading.local):
    runtime: Runtime | None = None


_own = _Own()


def runtime_for(values: Sequence[object]) -> Runtime:
    """The one that a launch's stream or pointers come from, or else the newest that is open."""
    for value in values:
        if isinstance(value, Stream | DevicePointer) and isinstance(value.runtime, Runtime):
            return value.runtime
    if _own.runtime in _open:
        return _own.runtime
    if not _open:
        raise RuntimeError("a launch needs an open runtime: put it inside `with spmd_ascend.Runtime():`")
    return _open[-1]


@atexit.register
def _close_all() -> None:
    while _open:
        _open[-1]._shut_down()


# A forked child shares the workers' sockets and GM, and must not close them.
os.register_at_fork(after_in_child=_open.clear)


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout is {timeout}, and must be a positive number of seconds")


class Runtime(StreamCalls, MemoryCalls, EventCalls):
    """Emulated devices with their workers, until close() or the end of a `with` block.

    `backend` is "ray", for a private local Ray, or "local". `timeout` limits each launch, in seconds. A `seed` picks
    one repeatable, adversarial order of the work. With `check`, each wait raises the races and memory bugs found so
    far, of those `kinds` and `kernels` if any are given. A call that fails raises AclError. Any thread may call.

    It runs on a cluster if given an `address` or throw-away `nodes`, or if this process has called ray.init.
    """

    def __init__(
        self,
        *,
        device: str | os.PathLike[str] = profiles.DEFAULT,
        backend: str = "ray",
        workers: int | None = None,
        timeout: float | None = None,
        seed: int | None = None,
        check: bool = False,
        kinds: str | Iterable[str] = (),
        kernels: str | Iterable[str] = (),
        address: str | None = None,
        nodes: int | None = None,
        node_cache: int | str | None = None,
        copies: bool = True,
    ) -> None:
        description, seed = profiles.load(device), check_seed(seed)
        at_most = None if seed is None else 1
        site = Site.choose(description, backend, workers, address, nodes, node_cache, copies, at_most)
        options = CheckOptions.parse(kinds, kernels)
        if not check and options != CheckOptions():
            raise ValueError("kinds and kernels choose among the findings of check=True")
        _check_timeout(timeout)
        with contextlib.ExitStack() as stack:
            machine = stack.enter_context(contextlib.closing(Machine(description, site)))
            memory, pool = machine.open(seeded=seed is not None)
            observer = PythonObserver()
            observer.keeps_errors = check
            host = Host(
                description,
                memory,
                pool,
                observer,
                seed=seed,
                time_limit=timeout,
                check=options if check else None,
            )
            self._start(host, observer, seed, stack)

    def _start(self, host: Host, observer: PythonObserver, seed: int | None, resources: contextlib.ExitStack) -> None:
        super().__init__(observer)
        self._host, self._seed = host, seed
        resources.callback(host.close)
        self.aclrtSetDevice(0)
        self._resources = resources.pop_all()
        _open.append(self)

    @classmethod
    def _on(cls, host: Host, observer: PythonObserver, seed: int | None) -> Runtime:
        """On workers that outlive it. This thread's launches go to it."""
        runtime = _own.runtime = cls.__new__(cls)
        runtime._start(host, observer, seed, contextlib.ExitStack())
        return runtime

    @classmethod
    def _for_this_thread(
        cls, device: Device, memory: Memory, pool: WorkerPool, seed: int, timeout: float | None, copied_back: CopiedBack
    ) -> Runtime:
        """One seed of stress()."""
        _check_timeout(timeout)
        observer = PythonObserver(
            lambda call, before, address, rows: copied_back.add(call, before, memory, address, rows)
        )
        return cls._on(Host(device, memory, pool, observer, seed=seed, time_limit=timeout), observer, seed)

    @property
    def findings(self) -> list[Finding]:
        """With check=True, all that has been found so far."""
        with self._host.scheduler.lock:
            self._host.contexts.report_checks()
            return list(self._observer.findings)

    @property
    def launches(self) -> list[dict[str, Any]]:
        """The last thousand that have ended, as `--json` lists them."""
        with self._host.scheduler.lock:
            return [dataclasses.asdict(each) for each in self._observer.launches]

    def __repr__(self) -> str:
        host = self._host
        parts = [host.device.name, count(host.scheduler.dispatcher.worker_count, "worker")]
        parts += [count(host.memory.node_count, "node")] if isinstance(host.memory, ClusterMemory) else []
        parts += [f"seed {self._seed}"] * (self._seed is not None) + ["checked"] * (host.scheduler.checker is not None)
        return f"<Runtime {', '.join(parts + ['closed'] * host.closed)}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._shut_down()

    def close(self) -> None:
        """Waits for queued work, raises its error if nobody has seen it, and ends the workers."""
        try:
            self._finish()
        finally:
            self._shut_down()

    def _finish(self) -> None:
        if self in _open:
            with self._wait("close") as host:
                streams = host.contexts.all_streams()
                host.contexts.wait(streams)
                unseen = [each for each in streams if each.error and each.error.code != Code.ACL_ERROR_RT_STREAM_ABORT]
                host.contexts.raise_errors(unseen)

    def _shut_down(self) -> None:
        if self in _open:
            _open.remove(self)
            self._resources.close()

    def _part(self, part: object) -> Dim3:
        if part is None or isinstance(part, Stream):
            return self._handle(part), 1, 1
        sizes: Sequence[Any] = part if isinstance(part, tuple | list) else [part]
        if not 1 <= len(sizes) <= 3 or not all(isinstance(size, numbers.Integral) for size in sizes):
            raise TypeError(f"a part of a launch is an integer, up to three of them, a stream or None, not {part!r}")
        x, y, z, *_ = (*map(int, sizes), 1, 1)
        return x, y, z

    def _launch(
        self, program: Program, kernel: Kernel, parts: Sequence[object], arguments: Arguments, tiling_key: int
    ) -> None:
        if not 1 <= len(parts) <= 4:
            raise TypeError(f"a launch has 1 to 4 parts, not {len(parts)}")
        if any(isinstance(part, Stream) for part in (*parts[:2], *parts[2:-1])):
            raise TypeError("the stream comes last in a launch, after dynUBufSize")
        for name, pointer in arguments.pointers:
            self._check_owner(pointer, f"the argument '{name}'")
        third_is_stream = len(parts) > 2 and (parts[2] is None or isinstance(parts[2], Stream))
        call = self._wait if arguments.arrays else self._call
        with call(kernel.name) as host, contextlib.closing(Staging(host)) as staging:
            config = launch_rules.configure(
                kernel, list(map(self._part, parts)), third_is_stream, host.device, tiling_key
            )
            if arguments.arrays:
                host.contexts.aclrtSynchronizeStream(config.stream)  # earlier work may still be writing a pinned array
                staging.copy_in(arguments)
            host.launch(program, kernel, config, bytes(arguments.packed))
            if arguments.arrays:
                host.contexts.aclrtSynchronizeStream(config.stream)
                staging.copy_back(kernel.name)
