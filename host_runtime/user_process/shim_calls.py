"""Answers the aclrt calls that one thread of C++ code makes through the shim (native/shim/), however they arrive."""

from __future__ import annotations

import errno
import functools
import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from host_runtime import limits
from host_runtime.aclrt.caller_state import LastError
from host_runtime.aclrt.host_memory import MAPPED
from host_runtime.errors import AclError, CallError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.gm.memory import CallSite, Part, Rows
from host_runtime.launches import rules
from host_runtime.program import Kernel, Program
from host_runtime.user_process import named_launches
from host_runtime.user_process.clients import Client
from workers import protocol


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


Answer = tuple[int, Sequence[int], bytes]
"""A code, and the integers and the bytes of the result."""


class ThreadCalls(ABC):
    """A call goes to the method of the same name: this class's, or else the host runtime's."""

    def __init__(self, client: Client) -> None:
        self._client, self._host, self._checker = client, client.host, client.host.checker
        self._tiling_key = 0
        self._in_cpu_run = False
        self._last_error = LastError()
        self._unseen_refusal: AclError | None = None
        self._parts: Iterator[Part] = iter(())

    @abstractmethod
    def upcall(self, function: int, *arguments: int) -> None:
        """Has the program's thread run one of its functions, in the middle of a call. The lock must not be held."""

    @abstractmethod
    def _entered(self, name: str, site: CallSite, is_step: bool) -> AbstractContextManager[object]:
        """Enters the host runtime for one call."""

    def _answer(self, step: str, arguments: Sequence[Any], frames: tuple[int, ...]) -> Answer:
        name, colon, method = step.rpartition(":")
        function, _, method = method.partition("=")
        method = method or function
        owner = self if hasattr(self, method) else self._client.family_with(method)
        with self._entered(name if colon else function, self._client.site(frames), is_step=bool(colon)):
            try:
                result = getattr(owner, method)(*arguments)
                if method.startswith("aclrtSynchronize"):
                    self._raise_unseen_refusal()
            except AclError as error:
                return self._failed(error)
            except Exception as error:
                finding = Finding("acl", limits.explain(error), blames_machine=True)
                return self._failed(CallError(Code.ACL_ERROR_RT_INTERNAL_ERROR, [finding]))
        return 0, *_as_words(result)

    def _failed(self, error: AclError) -> Answer:
        """Programs often ignore the code, so a wrong call is also reported. A task that failed was reported then."""
        finding, call = error.findings[0], self._host.contexts.thread.call
        if isinstance(error, CallError) and not self._host.closed:
            is_launch = call.name.startswith("launch")  # it has no code that the program is sure to see
            finding = call.refused(error, is_launch)
            self._client.report(finding)
            if is_launch:
                self._unseen_refusal = AclError(error.code, [finding])
        elif finding.is_emulator_failure and not self._host.closed:
            self._client.report(finding)  # a blocking copy is not a task, so nothing else reports its failure
        self._last_error.note(error.code, finding.message)
        return error.code, [], b""

    # For the checker

    def touched_pinned(self, touches: bytes) -> None:
        assert self._checker
        thread, callback = self._host.contexts.thread.call.thread, self._host.callbacks.holding_callback()
        for writes, frames, edges in protocol.unpack(touches):
            self._checker.host_touched(thread, bool(writes), self._client.site(frames), edges, callback)

    def tell_outside(self) -> None:
        assert self._checker
        self._checker.hosts.tell_outside(self._host.contexts.thread.call.thread)

    def hear_outside(self) -> None:
        assert self._checker
        self._checker.hosts.hear_outside(self._host.contexts.thread.call.thread)

    def changes_of_pending_copies(self, already_made: int) -> bytes:
        assert self._checker and self._checker.pending_copies
        return self._checker.pending_copies.changes_after(already_made)

    def hold_callback(self) -> None:
        pending = self._checker.pending_copies if self._checker else None
        callback = self._host.callbacks.holding_callback()
        if callback and pending and not pending.is_empty and not self._host.process.follows_threads:
            self._client.callback_delay.hold(callback)

    # Launches

    def null_result(self) -> None:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the pointer for the result is null")

    def _raise_unseen_refusal(self) -> None:
        """`<<<>>>` returns no code. If no last-error call has read its refusal, the next synchronisation gives it."""
        error, self._unseen_refusal = self._unseen_refusal, None
        if error:
            raise error

    def _kernel(self, key: bytes) -> tuple[Program, Kernel]:
        return self._client.code.kernel(key.decode(errors="replace"))

    def _launch(self, program: Program, kernel: Kernel, config: rules.LaunchConfig, arguments: bytes) -> None:
        self._host.launcher.launch(program, kernel, config, arguments)

    def launch(self, key: bytes, arguments: bytes, third_is_stream: int | None = None, *values: int) -> None:
        program, kernel = self._kernel(key)
        if third_is_stream is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{kernel.name} is called without <<<...>>>", kind="launch")
        parts = list(zip(values[0::3], values[1::3], values[2::3], strict=True))
        config = rules.configure(kernel, parts, bool(third_is_stream), self._host.device, self._tiling_key)
        if self._in_cpu_run:
            config = config.without_ub_size()
        self._launch(program, kernel, config, arguments)

    def launch_by_name(self, blocks: int, stream: int, name_and_arguments: bytes) -> None:
        name, given = protocol.unpack(name_and_arguments)
        program = self._client.code.program_with(name)
        kernel = named_launches.find(name, program.kernels)
        arguments = named_launches.pack(kernel, [named_launches.NamedArgument(*fields) for fields in given])
        config = rules.configure(kernel, [(blocks, 1, 1), (0, 1, 1), (stream, 1, 1)], True, self._host.device)
        self._launch(program, kernel, config.without_ub_size(), arguments)

    def aclrtBinaryLoadFromFile(self, descriptor: int, path: bytes, error_number: int) -> int:
        """The program has opened the file, as only it knows where its paths lead."""
        self._host.contexts.check_caller()
        if descriptor < 0:
            self.cannot_open(path, error_number)
        file = Path(f"/proc/{self._host.process.id}/fd/{descriptor}").resolve()
        with self._host.scheduler.unlocked():
            program = self._client.load(file)
        return self._host.kernels.add_binary(program)

    def aclrtGetFuncBySymbol(self, key: bytes) -> int:
        if not key:
            raise refusal(Code.ACL_ERROR_RT_INVALID_DEVICE_FUNCTION, "the pointer is not one to a kernel")
        return self._host.kernels.handle_of(*self._kernel(key))

    def parameter_sizes(self, function: int) -> bytes:
        sizes = [parameter.type.size for parameter in self._host.kernels.function(function).kernel.parameters]
        return struct.pack(f"{len(sizes)}Q", *sizes)

    def set_tiling_key(self, key: int) -> None:
        self._tiling_key = key

    def set_in_cpu_run(self, is_inside: int) -> None:
        """Around the launch of an ICPU_RUN_KF."""
        self._in_cpu_run = bool(is_inside)

    def launched_host_function(self) -> None:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "<<<...>>> is used on a host function", kind="launch")

    # Memory and files

    def buffer_goes_to_host(self, start: int) -> bool:
        """For one from GmAlloc. Returns whether its unwritten bytes hold anything but zeros."""
        if self._checker:
            self._checker.cpu_mode.mark(start)
        return self._host.allocator.poisons or self._checker is not None

    def buffer_came_from_host(self, start: int) -> None:
        if self._checker:
            self._checker.cpu_mode.unmark(start, is_seeded=self._host.allocator.poisons)

    def first_part(self, address: int, writes: int, *rows: int) -> tuple[int, ...]:
        self._parts = self._host.memory.parts(address, Rows(*rows), bool(writes))
        return self.next_part()

    def next_part(self) -> tuple[int, ...]:
        """The next part of a copy to or from GM, or all zeros if there is none left."""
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

    def cannot_open(self, path: bytes, error_number: int) -> None:
        raise refusal(Code.ACL_ERROR_RT_FILE_OPEN, f"cannot use {os.fsdecode(path)}: {os.strerror(error_number)}")

    def aclrtHostRegisterV2(self, address: int, size: int, flags: int) -> tuple[int, int]:
        return self._host.host_memory.register(address, size, flags)

    def aclrtHostRegister(self, address: int, size: int, kind: int) -> tuple[int, int]:
        return self._host.host_memory.register(address, size, kind | MAPPED)

    def aclrtHostUnregister(self, address: int) -> None:
        self._host.host_memory.unregister(address)

    def aclmdlRIDebugJsonPrint(self, graph: int) -> str:
        return self._host.graphs.describe_as_json(graph)

    # The caller's own state

    def aclInit(self) -> None:
        self._client.initialisation.initialise()

    def aclFinalize(self) -> None:
        self._client.initialisation.finalise()

    def aclGetRecentErrMsg(self) -> str:
        return self._last_error.take_message()

    def aclrtPeekAtLastError(self) -> int:
        self._unseen_refusal = None
        return self._last_error.code

    def aclrtGetLastError(self) -> int:
        self._unseen_refusal = None
        return self._last_error.take_code()

    # The program's functions

    def aclrtLaunchHostFunc(self, stream: int, function: int, argument: int) -> None:
        _require_function(function)
        self._host.callbacks.launch_host_function(stream, (function, argument))

    def aclrtLaunchCallback(self, function: int, argument: int, block_type: int, stream: int) -> None:
        _require_function(function)
        self._host.callbacks.launch_callback((function, argument), block_type, stream)

    def aclrtProcessReport(self, thread: int, timeout: int) -> object:
        return self._host.callbacks.next_report(thread, timeout)

    def aclrtProcessHostFunc(self, thread: int, timeout: int) -> object:
        return self._host.callbacks.next_subscribed_host_function(thread, timeout)

    def aclrtSetExceptionInfoCallback(self, function: int) -> None:
        self._host.exceptions.set_exception_callback(function or None)

    def aclrtExceptionInfoCallbackRegister(self, function: int) -> None:
        _require_function(function)
        self._host.exceptions.register_exception_callback(function)

    def aclrtExceptionInfoCallbackUnregister(self, function: int) -> None:
        _require_function(function)
        self._host.exceptions.unregister_exception_callback(function)

    def aclrtRegStreamStateCallback(self, name: bytes, function: int, argument: int) -> None:
        callback = functools.partial(_call_on_own_thread, self._client, function, argument) if function else None
        self._host.contexts.set_stream_state_callback(name, callback)


def _call_on_own_thread(client: Client, function: int, argument: int, stream: int, state: int) -> None:
    server: ThreadCalls = client.servers.own
    server.upcall(function, stream, state, argument)
