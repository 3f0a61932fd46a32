"""The aclrt API for Python."""

from __future__ import annotations

import atexit
import contextlib
import numbers
import os
from collections.abc import Sequence
from typing import Any, Self

from host_runtime import launch_rules
from host_runtime.errors import Code
from host_runtime.host import Host
from host_runtime.program import Kernel, Program
from spmd_ascend import profiles
from spmd_ascend.arguments import Arguments
from spmd_ascend.event_calls import EventCalls
from spmd_ascend.handles import DevicePointer, Stream
from spmd_ascend.machine import Machine, check_seed, worker_count
from spmd_ascend.memory_calls import MemoryCalls
from spmd_ascend.staging import Staging
from spmd_ascend.stream_calls import StreamCalls
from workers.protocol import Dim3

_open: list[Runtime] = []


def runtime_for(values: Sequence[object]) -> Runtime:
    """The one that a launch's stream or pointers come from, or else the newest that is open."""
    for value in values:
        if isinstance(value, Stream | DevicePointer) and isinstance(value.runtime, Runtime):
            return value.runtime
    if not _open:
        raise RuntimeError("a launch needs an open runtime: put it inside `with spmd_ascend.Runtime():`")
    return _open[-1]


@atexit.register
def _close_all() -> None:
    while _open:
        _open[-1]._shut_down()


# A forked child shares the workers' sockets and GM, and must not close them.
os.register_at_fork(after_in_child=_open.clear)


class Runtime(StreamCalls, MemoryCalls, EventCalls):
    """Emulated devices with their workers, until close() or the end of a `with` block.

    `backend` is "ray", for a private local Ray, or "local". `timeout` limits each launch, in seconds. A `seed` picks
    one repeatable, adversarial order of the work. A call that fails raises AclError. Any thread may call.
    """

    def __init__(
        self,
        *,
        device: str | os.PathLike[str] = profiles.DEFAULT,
        backend: str = "ray",
        workers: int | None = None,
        timeout: float | None = None,
        seed: int | None = None,
    ) -> None:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout is {timeout}, and must be a positive number of seconds")
        description = profiles.load(device)
        self._seed = check_seed(seed)
        count = worker_count(workers, description, self._seed)
        super().__init__()
        with contextlib.ExitStack() as stack:
            machine = stack.enter_context(contextlib.closing(Machine(description, backend, count)))
            machine.wait_until_ready()
            self._host = Host(
                description, machine.memory, machine.pool, self._observer, seed=self._seed, time_limit=timeout
            )
            stack.callback(self._host.close)
            self.aclrtSetDevice(0)
            self._resources = stack.pop_all()
        self._text = f"<Runtime {description.name}, {len(machine.pool.links)} workers, {backend}>"
        _open.append(self)

    def __repr__(self) -> str:
        return self._text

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
            if self in _open:
                with self._call() as host:
                    streams = host.contexts.all_streams()
                    host.contexts.wait(streams)
                    unseen = [
                        each for each in streams if each.error and each.error.code != Code.ACL_ERROR_RT_STREAM_ABORT
                    ]
                    host.contexts.raise_errors(unseen)
        finally:
            self._shut_down()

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

    def _launch(self, program: Program, kernel: Kernel, parts: Sequence[object], arguments: Arguments) -> None:
        if not 1 <= len(parts) <= 4:
            raise TypeError(f"a launch has 1 to 4 parts, not {len(parts)}")
        if any(isinstance(part, Stream) for part in (*parts[:2], *parts[2:-1])):
            raise TypeError("the stream comes last in a launch, after dynUBufSize")
        for name, pointer in arguments.pointers:
            self._check_owner(pointer, f"the argument '{name}'")
        third_is_stream = len(parts) > 2 and (parts[2] is None or isinstance(parts[2], Stream))
        with self._call(kernel.name) as host, contextlib.closing(Staging(host)) as staging:
            config = launch_rules.configure(kernel, list(map(self._part, parts)), third_is_stream, host.device)
            if arguments.arrays:
                host.contexts.aclrtSynchronizeStream(config.stream)  # earlier work may still be writing a pinned array
                staging.copy_in(arguments)
            host.launch(program, kernel, config, bytes(arguments.packed))
            if arguments.arrays:
                host.contexts.aclrtSynchronizeStream(config.stream)
                staging.copy_back(kernel.name)
