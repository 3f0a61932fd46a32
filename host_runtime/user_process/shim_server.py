"""Answers the aclrt calls of a C++ program (native/shim/), with one thread for each of the program's."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import socket
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from host_runtime import limits, symbols
from host_runtime.aclrt.caller_state import Initialisation, LastError
from host_runtime.cluster.memory import ClusterMemory, Part
from host_runtime.errors import AclError, CallError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.gm.memory import CallSite, Rows
from host_runtime.host import Host
from host_runtime.launches import rules
from host_runtime.program import Program
from host_runtime.user_process import named_launches
from host_runtime.user_process.built_programs import CallbackDelay, LoadedBinaries
from workers import protocol


@dataclass
class ProcessState:
    """What the threads of one program share."""

    host: Host
    program: Program
    report: Callable[[Finding], None]
    initialisations: dict[int, Initialisation] = field(default_factory=lambda: defaultdict(Initialisation))
    """By process id, because a child that is forked before any call starts afresh."""

    def __post_init__(self) -> None:
        assert self.program.executable is not None
        self._executable = self.program.executable
        self._binaries = LoadedBinaries(self._executable) if self.program.prebuilt else None
        self.callback_delay = CallbackDelay(self.host.scheduler)

    def site(self, process: int, frames: Sequence[int]) -> CallSite:
        """Call this while the process is still running. The function that it returns also works afterwards."""
        if self._binaries:
            self._binaries.note(process, frames)
            return functools.partial(self._binaries.stack, frames)
        return lambda: symbols.user_stack(self._executable, frames, self.program.user_files).locations


def _as_words(result: object) -> tuple[list[int], bytes]:
    """A method's result, as the integers and the bytes of an answer."""
    if result is None:
        return [], b""
    if isinstance(result, bytes):
        return [], result
    if isinstance(result, str):
        return [], result.encode(errors="replace")
    values = result if isinstance(result, tuple) else (result,)
    return [_as_word(value) for value in values], b""


def _as_word(value: object) -> int:
    if isinstance(value, float):
        return int.from_bytes(struct.pack("<d", value), "little")
    assert isinstance(value, int), value
    return int(value)


def _require_function(pointer: int) -> None:
    if not pointer:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the function is null")


class ThreadServer:
    """Answers one thread. A call goes to the method of the same name: this class's, or else the host runtime's."""

    def __init__(self, process: ProcessState) -> None:
        self._process, self._host = process, process.host
        self._kernels = {kernel.key: kernel for kernel in process.program.kernels}
        self._tiling_key = self._process_id = 0
        self._last_error = LastError()
        self._unseen_refusal: AclError | None = None
        self._payload = b""
        self._parts: Iterator[Part] = iter(())

    def serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(ConnectionError):
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
            self._process_id = struct.unpack("3i", credentials)[0]
            while True:
                answer = self._answer(*protocol.unpack(protocol.receive(connection)))
                protocol.send(connection, protocol.pack([*answer, self._host.take_output()]))

    def _answer(self, step: str, integers: Sequence[int], payload: bytes, frames: Sequence[int]) -> list[object]:
        name, method = step.partition(":")[0], step.rpartition(":")[2]
        self._payload = payload
        owner = next(family for family in (self, *self._host.families) if hasattr(family, method))
        with self._host.call(name, self._process.site(self._process_id, frames)):
            try:
                result = getattr(owner, method)(*integers)
                if name.startswith("aclrtSynchronize"):
                    self._raise_unseen_refusal()
            except AclError as error:
                return self._failed(error)
            except Exception as error:
                finding = Finding("acl", limits.explain(error), blames_machine=True)
                return self._failed(CallError(Code.ACL_ERROR_RT_INTERNAL_ERROR, [finding]))
        return [0, *_as_words(result)]

    def _failed(self, error: AclError) -> list[object]:
        """Programs often ignore the code, so a wrong call is also reported. A task that failed was reported then."""
        finding, call = error.findings[0], self._host.contexts.thread.call
        if isinstance(error, CallError) and not self._host.closed:
            is_launch = call.name.startswith("launch")
            message = finding.message if is_launch else f"{call.name}: {finding.message}"
            here = call.detail(f"{Code(error.code).name} ({error.code}) at")
            finding = replace(finding, message=message, details=[here, *finding.details])
            self._process.report(finding)
            if is_launch:
                self._unseen_refusal = AclError(error.code, [finding])
        elif finding.is_emulator_failure and not self._host.closed:
            self._process.report(finding)  # a blocking copy is not a task, so nothing else reports its failure
        self._last_error.note(error.code, finding.message)
        return [error.code, [], b""]

    def touched_pinned(self) -> None:
        for writes, frames, edges in protocol.unpack(self._payload):
            site = self._process.site(self._process_id, frames)
            for tool in self._host.scheduler.tools:
                tool.host_touched(bool(writes), site, edges, self._host.callbacks.holding_callback())

    def changes_of_pending_copies(self, already_made: int) -> bytes:
        checker = self._host.checker
        assert checker and checker.pending_copies
        return checker.pending_copies.changes_after(already_made)

    def hold_callback(self) -> None:
        checker, callback = self._host.checker, self._host.callbacks.holding_callback()
        assert checker and checker.pending_copies
        if callback and not checker.pending_copies.is_empty:
            self._process.callback_delay.hold(callback)

    def null_result(self) -> None:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer for the result is null")

    def _raise_unseen_refusal(self) -> None:
        """`<<<>>>` returns no code. If no last-error call has read its refusal, the next synchronisation gives it."""
        error, self._unseen_refusal = self._unseen_refusal, None
        if error:
            raise error

    def launch(self, third_is_stream: int | None = None, *values: int) -> None:
        key, _, arguments = self._payload.partition(b"\0")
        if (kernel := self._kernels.get(key.decode())) is None:
            message = "the kernel is in a library that the program loaded itself: name it after the program, as a FILE"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="launch")
        if third_is_stream is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{kernel.name} is called without <<<...>>>", kind="launch")
        parts = list(zip(values[0::3], values[1::3], values[2::3], strict=True))
        config = rules.configure(kernel, parts, bool(third_is_stream), self._host.device, self._tiling_key)
        self._host.launch(self._process.program, kernel, config, arguments)

    def launch_by_name(self, blocks: int, stream: int) -> None:
        name, given = protocol.unpack(self._payload)
        kernel = named_launches.find(name, self._kernels.values())
        arguments = named_launches.pack(kernel, [named_launches.NamedArgument(*fields) for fields in given])
        config = rules.configure(kernel, [(blocks, 1, 1), (0, 1, 1), (stream, 1, 1)], True, self._host.device)
        self._host.launch(self._process.program, kernel, config, arguments)

    def set_tiling_key(self, key: int) -> None:
        self._tiling_key = key

    def launched_host_function(self) -> None:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "<<<...>>> is used on a host function", kind="launch")

    def first_part(self, address: int, writes: int, *rows: int) -> tuple[int, ...]:
        assert isinstance(self._host.memory, ClusterMemory)
        self._parts = self._host.memory.parts(address, Rows(*rows), bool(writes))
        return self.next_part()

    def next_part(self) -> tuple[int, ...]:
        """The next part of a copy to or from a cluster's GM, or all zeros if there is none left."""
        with self._host.scheduler.unlocked():
            part = next(self._parts, None)
        return part[:4] if part else (0, 0, 0, 0)

    def transfer_failed(self, number: int, count: int) -> None:
        self._parts = iter(())
        if number == errno.EFAULT:
            message = f"the host pointer does not lead to {count} bytes of memory that the copy may use"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="out-of-bounds")
        finding = Finding("out-of-memory", os.strerror(number), blames_machine=True)
        raise CallError(Code.ACL_ERROR_RT_MEMORY_ALLOCATION, [finding])

    def aclInit(self) -> None:
        self._process.initialisations[self._process_id].initialise()

    def aclFinalize(self) -> None:
        self._process.initialisations[self._process_id].finalise()

    def aclGetRecentErrMsg(self) -> str:
        return self._last_error.take_message()

    def aclrtPeekAtLastError(self) -> int:
        self._unseen_refusal = None
        return self._last_error.code

    def aclrtGetLastError(self) -> int:
        self._unseen_refusal = None
        return self._last_error.take_code()

    def aclrtLaunchHostFunc(self, stream: int, function: int, argument: int) -> None:
        _require_function(function)
        self._host.callbacks.launch_host_function(stream, (function, argument))

    def aclrtLaunchCallback(self, function: int, argument: int, block_type: int, stream: int) -> None:
        _require_function(function)
        self._host.callbacks.launch_callback((function, argument), block_type, stream)

    def aclrtProcessReport(self, thread: int, timeout: int) -> object:
        return self._host.callbacks.next_report(thread, timeout)
