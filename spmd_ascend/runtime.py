"""The aclrt API for Python."""

from __future__ import annotations

import atexit
import contextlib
import numbers
import operator
import os
import sys
import threading
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from host_runtime import launch_rules
from host_runtime.findings import Finding
from host_runtime.host import Host, Transfer
from host_runtime.launch import LaunchSummary
from host_runtime.memory import Site
from host_runtime.program import Kernel, Program
from host_runtime.scheduler import THREAD_NAME
from spmd_ascend import profiles
from spmd_ascend.arguments import Arguments
from spmd_ascend.handles import DevicePointer, Stream, callers_site
from spmd_ascend.machine import Machine
from spmd_ascend.staging import Staging, as_bytes
from workers.protocol import Dim3

Buffer = DevicePointer | NDArray[Any]

_open: list[Runtime] = []


def runtime_for(values: Sequence[object]) -> Runtime:
    """The one that a launch's stream or pointers come from, or else the newest that is open."""
    for value in values:
        if isinstance(value, Stream | DevicePointer):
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


def _user_threads() -> int:
    return sum(thread.name != THREAD_NAME for thread in threading.enumerate())


class Runtime:
    """One emulated device with its workers, until close() or the end of a `with` block.

    `backend` is "ray", for a private local Ray, or "local". `timeout` limits each launch, in seconds. A call that
    fails raises AclError. Any thread may call.
    """

    def __init__(
        self,
        *,
        device: str | os.PathLike[str] = profiles.DEFAULT,
        backend: str = "ray",
        workers: int | None = None,
        timeout: float | None = None,
    ) -> None:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout is {timeout}, and must be a positive number of seconds")
        description = profiles.load(device)
        self._warnings: deque[Finding] = deque()
        self._warned: dict[Any, Any] = {}
        with contextlib.ExitStack() as stack:
            machine = stack.enter_context(contextlib.closing(Machine(description, backend, workers)))
            machine.wait_until_ready()
            self._host = Host(
                description,
                machine.memory,
                machine.pool,
                count_threads=_user_threads,
                finished=self._launch_finished,
                time_limit=timeout,
            )
            stack.callback(self._host.close)
            self._context = self._host.create_context(0)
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
                self.aclrtSynchronizeDevice()
        finally:
            self._shut_down()

    def _shut_down(self) -> None:
        if self in _open:
            _open.remove(self)
            self._resources.close()

    def _launch_finished(self, summary: LaunchSummary, findings: list[Finding]) -> None:
        self._warnings.extend(finding for finding in findings if finding.severity == "warning")

    @contextlib.contextmanager
    def _call(self) -> Iterator[Host]:
        """Gives the calling thread the context, and passes on what kernels have printed or been warned of."""
        self._host.set_current_context(self._context)
        self._host.current_context()  # fails once the runtime is closed
        try:
            yield self._host
        except KeyboardInterrupt:
            self._host.stop_launches()  # or an endless kernel would keep its workers
            raise
        finally:
            if output := self._host.take_output():
                sys.stdout.write(output.decode(errors="replace"))
            with contextlib.suppress(IndexError):  # another thread may take the last
                while True:
                    finding = self._warnings.popleft()
                    warnings.warn_explicit(str(finding), RuntimeWarning, *finding.locations[-1], registry=self._warned)

    def aclrtCreateStream(self) -> Stream:
        with self._call() as host:
            return Stream(host.create_stream(), self)

    def aclrtDestroyStream(self, stream: Stream) -> None:
        """Waits for its work first."""
        with self._call() as host:
            host.destroy_stream(self._handle(stream))

    def aclrtSynchronizeStream(self, stream: Stream | None = None) -> None:
        """Raises the error of a kernel that failed on it. None is the default stream."""
        with self._call() as host:
            host.synchronize_stream(self._handle(stream))

    def aclrtSynchronizeDevice(self) -> None:
        with self._call() as host:
            host.synchronize_device()

    def aclrtMalloc(self, size: int) -> DevicePointer:
        with self._call() as host:
            return DevicePointer(host.malloc(host.memory.gm, operator.index(size), callers_site()), self)

    def aclrtFree(self, pointer: DevicePointer) -> None:
        """Waits for no stream."""
        with self._call() as host:
            host.free(host.memory.gm, self._extent(pointer, "pointer")[0], callers_site())

    def aclrtMallocHost(self, size: int) -> NDArray[np.uint8]:
        """Pinned memory, which view() gives another dtype. Its values are lost with aclrtFreeHost."""
        with self._call() as host:
            address = host.malloc(host.memory.pinned, operator.index(size), callers_site())
            return np.frombuffer(host.memory.view(address, size), np.uint8)

    def aclrtFreeHost(self, array: NDArray[Any]) -> None:
        with self._call() as host:
            host.free(host.memory.pinned, self._extent(array, "array")[0], callers_site())

    def aclrtMemcpy(self, dst: Buffer, src: Buffer, count: int | None = None) -> None:
        """Copies now, and waits for no stream.

        `count` is in bytes. By default it is the size of the array, or between two of a kind, of the source.
        """
        self._copy(dst, src, count, None)

    def aclrtMemcpyAsync(
        self, dst: Buffer, src: Buffer, count: int | None = None, *, stream: Stream | None = None
    ) -> None:
        """Queues the copy. With an array that is not pinned, it waits for the stream and then copies."""
        self._copy(dst, src, count, self._handle(stream))

    def aclrtMemset(self, dst: Buffer, value: int, count: int | None = None) -> None:
        """Sets bytes of GM or pinned memory now: by default, up to the end of the allocation or array."""
        self._fill(dst, value, count, None)

    def aclrtMemsetAsync(
        self, dst: Buffer, value: int, count: int | None = None, *, stream: Stream | None = None
    ) -> None:
        self._fill(dst, value, count, self._handle(stream))

    def _fill(self, dst: Buffer, value: int, count: int | None, stream: int | None) -> None:
        with self._call() as host:
            address, size = self._extent(dst, "dst")
            count = size if count is None else operator.index(count)
            host.memset(address, _room(dst), operator.index(value), count, stream)

    def _copy(self, dst: Buffer, src: Buffer, count: int | None, stream: int | None) -> None:
        with self._call() as host:
            (target, room), (source, size) = self._extent(dst, "dst"), self._extent(src, "src")
            if isinstance(dst, np.ndarray) and not dst.flags.writeable:
                raise ValueError("dst is a read-only array")
            downloads = isinstance(dst, np.ndarray) and isinstance(src, DevicePointer)
            count = (room if downloads else size) if count is None else operator.index(count)
            if count > _room(src):
                raise ValueError(f"count is {count}, and src has {size} bytes")
            if host.memcpy(target, _room(dst), source, count, stream) is not Transfer.NOTHING:
                self._bytes(dst, count)[:] = self._bytes(src, count)

    def _bytes(self, buffer: Buffer, count: int) -> NDArray[np.uint8]:
        if isinstance(buffer, DevicePointer):
            return np.frombuffer(self._host.memory.view(buffer.address, count), np.uint8)
        return as_bytes(buffer)[:count]

    def _extent(self, buffer: Buffer, name: str) -> tuple[int, int]:
        """Its address, and the bytes from there on. A bad pointer has one byte, for the runtime to refuse."""
        if isinstance(buffer, DevicePointer):
            self._check_owner(buffer, name)
            if buffer.address not in self._host.memory.gm:
                raise ValueError(f"{name} has been moved out of GM")
            return buffer.address, self._host.bytes_left(buffer.address) or 1
        if not isinstance(buffer, np.ndarray) or buffer.dtype.hasobject:
            raise TypeError(f"{name} must be a NumPy array of numbers or a pointer from aclrtMalloc")
        if not buffer.flags.c_contiguous:
            raise ValueError(f"{name} must be C-contiguous: see numpy.ascontiguousarray")
        return self._host.memory.from_local(buffer.ctypes.data), buffer.nbytes

    def _check_owner(self, handle: DevicePointer | Stream, name: str) -> None:
        if handle.runtime is not self:
            raise ValueError(f"{name} comes from another Runtime")

    def _handle(self, stream: object) -> int:
        if stream is None:
            return 0
        if not isinstance(stream, Stream):
            raise TypeError(f"the stream must come from aclrtCreateStream, or be None, and is {stream!r}")
        self._check_owner(stream, "the stream")
        return stream.handle

    def _part(self, part: object) -> Dim3:
        if part is None or isinstance(part, Stream):
            return self._handle(part), 1, 1
        sizes: Sequence[Any] = part if isinstance(part, tuple | list) else [part]
        if not 1 <= len(sizes) <= 3 or not all(isinstance(size, numbers.Integral) for size in sizes):
            raise TypeError(f"a part of a launch is an integer, up to three of them, a stream or None, not {part!r}")
        x, y, z, *_ = (*map(int, sizes), 1, 1)
        return x, y, z

    def _launch(
        self, program: Program, kernel: Kernel, parts: Sequence[object], arguments: Arguments, site: Site
    ) -> None:
        if not 1 <= len(parts) <= 4:
            raise TypeError(f"a launch has 1 to 4 parts, not {len(parts)}")
        if any(isinstance(part, Stream) for part in (*parts[:2], *parts[2:-1])):
            raise TypeError("the stream comes last in a launch, after dynUBufSize")
        for name, pointer in arguments.pointers:
            self._check_owner(pointer, f"the argument '{name}'")
        third_is_stream = len(parts) > 2 and (parts[2] is None or isinstance(parts[2], Stream))
        with self._call() as host, contextlib.closing(Staging(host, site)) as staging:
            config = launch_rules.configure(kernel, list(map(self._part, parts)), third_is_stream, host.device)
            if arguments.arrays:
                host.synchronize_stream(config.stream)  # earlier work may still be writing a pinned array
                staging.copy_in(arguments)
            host.launch(program, kernel, config, bytes(arguments.packed), site)
            if arguments.arrays:
                host.synchronize_stream(config.stream)
                staging.copy_back(kernel.name)


def _room(buffer: Buffer) -> int:
    """The runtime knows the limits of GM itself."""
    return buffer.nbytes if isinstance(buffer, np.ndarray) else sys.maxsize
