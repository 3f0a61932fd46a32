"""Answers the aclrt calls of a C++ program (native/shim.cpp), with one thread for each of the program's."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from host_runtime import launch_rules, symbols
from host_runtime.errors import AclError, CallError, Code, SetupError, refusal
from host_runtime.findings import Detail, Finding, Location
from host_runtime.host import Host
from host_runtime.memory import Site
from host_runtime.program import Program
from workers import protocol

_LAST_MEMCPY_KIND = 4
_WORD = 1 << 64


@dataclass
class ProcessState:
    """What the threads of one program share."""

    host: Host
    program: Program
    report: Callable[[Finding], None]
    initialised: bool = False
    finalised: bool = False

    def stack(self, frames: Sequence[int]) -> Sequence[Location]:
        assert self.program.executable is not None
        return symbols.user_stack(self.program.executable, frames, self.program.user_files).locations


def _require(pointer: int) -> None:
    if not pointer:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer for the result is null")


def _seconds(milliseconds: int) -> float | None:
    if milliseconds < -1:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {milliseconds} ms, and must be at least -1")
    return None if milliseconds == -1 else milliseconds / 1000


class ThreadServer:
    """Each public method but `serve` is a call that the shim makes. Integers arrive as signed 64-bit values."""

    def __init__(self, process: ProcessState) -> None:
        self._process, self._host = process, process.host
        self._kernels = {kernel.key: kernel for kernel in process.program.kernels}
        self._last_error = 0
        self._last_message = ""
        self._unseen_refusal: AclError | None = None
        self._payload = b""
        self._site: Site = tuple

    def serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(ConnectionError):
            while True:
                answer = self._answer(*protocol.unpack(protocol.receive(connection)))
                protocol.send(connection, protocol.pack([*answer, self._host.take_output()]))

    def _answer(self, name: str, integers: Sequence[int], payload: bytes, frames: Sequence[int]) -> list[object]:
        self._payload, self._site = payload, lambda: self._process.stack(frames)
        try:
            result = getattr(self, name)(*integers)
        except SetupError as error:
            return self._failed(name, refusal(Code.ACL_ERROR_RT_INTERNAL_ERROR, str(error)))
        except AclError as error:
            return self._failed(name, error)
        return [0, 0, result.encode(errors="replace")] if isinstance(result, str) else [0, int(result or 0), b""]

    def _failed(self, name: str, error: AclError) -> list[object]:
        """Programs often ignore the code, so a wrong call is reported too. Failed work already has been."""
        finding = error.findings[0]
        if isinstance(error, CallError) and not self._host.closed:
            is_launch = name.startswith("launch")
            message = (
                finding.message if is_launch else f"{name if name.startswith('acl') else 'a copy'}: {finding.message}"
            )
            here = Detail(f"{Code(error.code).name} ({error.code}) at", self._site())
            finding = replace(finding, message=message, details=[here, *finding.details])
            self._process.report(finding)
            if is_launch:
                self._unseen_refusal = AclError(error.code, [finding])
        self._last_error, self._last_message = error.code, finding.message
        return [error.code, 0, b""]

    def _raise_unseen_refusal(self) -> None:
        """`<<<>>>` has no value. Its refusal goes to the last-error calls, or else to the next synchronisation."""
        error, self._unseen_refusal = self._unseen_refusal, None
        if error:
            raise error

    def launch(self, third_is_stream: int | None = None, *values: int) -> None:
        key, _, arguments = self._payload.partition(b"\0")
        kernel = self._kernels[key.decode()]
        if third_is_stream is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{kernel.name} is called without <<<...>>>", kind="launch")
        parts = list(zip(values[0::3], values[1::3], values[2::3], strict=True))
        config = launch_rules.configure(kernel, parts, bool(third_is_stream), self._host.device)
        self._host.launch(self._process.program, kernel, config, arguments, self._site)

    def launched_host_function(self) -> None:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "<<<...>>> is used on a host function", kind="launch")

    def transfer_failed(self, number: int, count: int) -> None:
        if number == errno.EFAULT:
            message = f"the host pointer does not lead to {count} bytes of memory that the copy may use"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="out-of-bounds")
        raise refusal(Code.ACL_ERROR_RT_MEMORY_ALLOCATION, os.strerror(number), kind="out-of-memory")

    def aclInit(self) -> None:
        if self._process.initialised:
            raise refusal(Code.ACL_ERROR_REPEAT_INITIALIZE, "it has already been called")
        self._process.initialised, self._process.finalised = True, False

    def aclFinalize(self) -> None:
        if self._process.finalised:
            raise refusal(Code.ACL_ERROR_REPEAT_FINALIZE, "it has already been called")
        self._process.initialised, self._process.finalised = False, True

    def aclGetRecentErrMsg(self) -> str:
        message, self._last_message = self._last_message, ""
        return message

    def aclrtPeekAtLastError(self) -> int:
        self._unseen_refusal = None
        return self._last_error

    def aclrtGetLastError(self) -> int:
        code, self._last_error = self.aclrtPeekAtLastError(), 0
        return code

    def aclrtSetDevice(self, device: int) -> None:
        self._host.set_device(device)

    def aclrtResetDevice(self, device: int) -> None:
        self._host.reset_device(device)

    def aclrtGetDevice(self, out: int) -> int:
        _require(out)
        self._host.current_context()
        return 0

    def aclrtGetDeviceCount(self, out: int) -> int:
        _require(out)
        return 1

    def aclrtGetDeviceInfo(self, out: int, device: int, attribute: int) -> int:
        _require(out)
        self._host.check_device(device)
        values = {201: self._host.device.cores, 202: 32, 301: self._host.memory.gm_capacity}
        if attribute not in values:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"attribute {attribute} is not emulated")
        return values[attribute]

    def aclrtGetSocName(self) -> str:
        return self._host.device.soc

    def aclrtCreateContext(self, out: int, device: int) -> int:
        _require(out)
        return self._host.create_context(device)

    def aclrtDestroyContext(self, context: int) -> None:
        self._host.destroy_context(context)

    def aclrtSetCurrentContext(self, context: int) -> None:
        self._host.set_current_context(context)

    def aclrtGetCurrentContext(self, out: int) -> int:
        _require(out)
        return self._host.current_context().handle

    def aclrtCreateStream(self, out: int) -> int:
        _require(out)
        return self._host.create_stream()

    def aclrtDestroyStream(self, stream: int) -> None:
        self._host.destroy_stream(stream)

    def aclrtStreamQuery(self, out: int, stream: int) -> int:
        _require(out)
        return 0 if self._host.stream_is_complete(stream) else 1

    def aclrtSynchronizeStream(self, stream: int) -> None:
        self.aclrtSynchronizeStreamWithTimeout(stream, -1)

    def aclrtSynchronizeStreamWithTimeout(self, stream: int, milliseconds: int) -> None:
        self._host.synchronize_stream(stream, _seconds(milliseconds))
        self._raise_unseen_refusal()

    def aclrtSynchronizeDevice(self) -> None:
        self.aclrtSynchronizeDeviceWithTimeout(-1)

    def aclrtSynchronizeDeviceWithTimeout(self, milliseconds: int) -> None:
        self._host.synchronize_device(_seconds(milliseconds))
        self._raise_unseen_refusal()

    def aclrtMalloc(self, out: int, size: int) -> int:
        _require(out)
        return self._host.malloc(self._host.memory.gm, size % _WORD, self._site)

    def aclrtMallocHost(self, out: int, size: int) -> int:
        _require(out)
        return self._host.malloc(self._host.memory.pinned, size % _WORD, self._site)

    def aclrtFree(self, address: int) -> None:
        self._host.free(self._host.memory.gm, address, self._site)

    def aclrtFreeHost(self, address: int) -> None:
        self._host.free(self._host.memory.pinned, address, self._site)

    def aclrtMemcpy(self, target: int, room: int, source: int, count: int, kind: int) -> int:
        return self.aclrtMemcpyAsync(target, room, source, count, kind, None)

    def aclrtMemcpyAsync(self, target: int, room: int, source: int, count: int, kind: int, stream: int | None) -> int:
        if count and not 0 <= kind <= _LAST_MEMCPY_KIND:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{kind} is not an aclrtMemcpyKind")
        return self._host.memcpy(target, room % _WORD, source, count % _WORD, stream)

    def aclrtMemset(self, target: int, room: int, value: int, count: int) -> None:
        self.aclrtMemsetAsync(target, room, value, count, None)

    def aclrtMemsetAsync(self, target: int, room: int, value: int, count: int, stream: int | None) -> None:
        self._host.memset(target, room % _WORD, value, count % _WORD, stream)
