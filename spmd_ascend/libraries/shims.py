"""Where a library's calls arrive in Python. host_runtime/native/shim/python.cpp imports this module by its name."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from spmd_ascend import shadowing

shadowing.check()

from host_runtime.errors import Code, SetupError  # noqa: E402
from host_runtime.user_process.shim_calls import Answer  # noqa: E402
from spmd_ascend.bindings import open_runtimes  # noqa: E402
from spmd_ascend.compiler.toolchain import native_libraries  # noqa: E402
from spmd_ascend.libraries import attachments, loaded  # noqa: E402
from spmd_ascend.toolkit import home  # noqa: E402
from workers import protocol  # noqa: E402

_SUCCESS: Answer = 0, [], b""


class _ThreadState(threading.local):
    """A thread that the shim has started for host functions `serves` one runtime for good."""

    is_collecting_garbage = False
    serves: attachments.Attachment | None = None


_thread = _ThreadState()


def _note_collection(phase: str, _info: object) -> None:
    _thread.is_collecting_garbage = phase == "start"


gc.callbacks.append(_note_collection)


def connect(shim: bytes, identity: str) -> Shim:
    path = os.fsdecode(shim)
    if identity != native_libraries.shim_identity():
        if path == os.path.realpath(home.ensure() / "lib64" / home.RUNTIME):
            raise SetupError("a library has loaded the runtime of an earlier spmd-ascend, now renewed: start again")
        raise SetupError(f"a library has loaded {path}, which is of another installation: build it with this one")
    loaded.add_shim(path)
    return Shim()


class Shim:
    def __init__(self) -> None:
        self._last_used: attachments.Attachment | None = None
        self._put_off: deque[Callable[[], object]] = deque()

    def answer(self, request: bytes, only_tidies: int, memory_file_at: int) -> bytes:
        """The shim finds the descriptor of GM's file at that address. What this raises reaches the main thread."""
        step, arguments, frames, _ = protocol.unpack(request)
        try:
            answer = self._answer(step, arguments, frames, bool(only_tidies), ctypes.c_int.from_address(memory_file_at))
        except Exception as error:
            if threading.current_thread() is threading.main_thread():
                raise
            print(f"spmd-ascend: {step}: {error}", file=sys.stderr)
            answer = Code.ACL_ERROR_RT_INTERNAL_ERROR, [], b""
        return protocol.pack([*answer, b"", 0])

    def _answer(
        self, step: str, arguments: Sequence[Any], frames: tuple[int, ...], only_tidies: bool, memory_file: ctypes.c_int
    ) -> Answer:
        last = self._last_used
        if step == ":next_host_function":
            _thread.serves = _thread.serves or last
        if only_tidies and last and not last.is_open and open_runtimes.find() is None:
            return _SUCCESS  # it has gone with its Runtime
        if only_tidies and last and _thread.is_collecting_garbage:
            # The collector may have interrupted this thread within the runtime.
            self._put_off.append(lambda: last.is_open and last.answer(step, arguments, frames))
            return _SUCCESS
        if _thread.serves:
            return _thread.serves.answer(step, arguments, frames)
        while self._put_off and not _thread.is_collecting_garbage:
            self._put_off.popleft()()
        attachment = self._last_used = attachments.current()
        memory_file.value = attachment.memory_file
        return attachment.answer(step, arguments, frames)
