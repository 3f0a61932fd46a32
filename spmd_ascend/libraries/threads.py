"""Answers the calls that a library makes on one thread, for one Runtime."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from host_runtime.errors import AclError, Code, refusal
from host_runtime.gm.memory import CallSite
from host_runtime.launches.rules import LaunchConfig
from host_runtime.program import Kernel, Program
from host_runtime.user_process.clients import Client
from host_runtime.user_process.shim_calls import Answer, ThreadCalls
from spmd_ascend.bindings import blame
from spmd_ascend.bindings.runtime import Runtime

_StreamStateCallback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


class LibraryThread(ThreadCalls):
    """`is_of_another` tells whether an address is in the GM of another Runtime of this process."""

    def __init__(self, runtime: Runtime, client: Client, is_of_another: Callable[[int], bool]) -> None:
        super().__init__(client)
        self._runtime, self._is_of_another = runtime, is_of_another

    def answer(self, step: str, arguments: Sequence[Any], frames: tuple[int, ...]) -> Answer:
        earlier = self._unseen_refusal
        try:
            return self._answer(step, arguments, frames)
        except AclError as error:  # this is a forked child
            return error.code, [], b""
        finally:
            if self._unseen_refusal is not earlier and not self._runtime._mode.raises_findings:
                self._hand_refusal_to_python(earlier)

    def _hand_refusal_to_python(self, earlier: AclError | None) -> None:
        """`<<<>>>` gives no code, and the next wait may be Python's. So that raises it, unless the library asks."""
        with self._runtime._locked():
            unraised = self._runtime._observer.unraised
            if earlier and earlier.findings[0] in unraised:
                unraised.remove(earlier.findings[0])
            if self._unseen_refusal:
                unraised += self._unseen_refusal.findings

    def _raise_unseen_refusal(self) -> None:
        """Python may have raised it already."""
        if self._unseen_refusal and self._unseen_refusal.findings[0] not in self._runtime._observer.unraised:
            self._unseen_refusal = None
        super()._raise_unseen_refusal()

    def _failed(self, error: AclError) -> Answer:
        answer = super()._failed(error)
        blame.note_returned(error.findings)
        return answer

    def upcall(self, function: int, *arguments: int) -> None:
        _StreamStateCallback(function)(*arguments)

    def _entered(self, name: str, site: CallSite, is_step: bool) -> contextlib.AbstractContextManager[object]:
        return self._runtime._call(name, is_step, site)

    def _launch(self, program: Program, kernel: Kernel, config: LaunchConfig, arguments: bytes) -> None:
        for parameter in kernel.parameters:
            address = int.from_bytes(arguments[parameter.offset : parameter.offset + 8], "little")
            if parameter.type.kind == "pointer" and self._is_of_another(address):
                message = f"the launch of {kernel.name} is refused: its argument '{parameter.name}' was allocated "
                message += "under another Runtime than the one that is open now"
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, kind="launch")
        super()._launch(program, kernel, config, arguments)
