"""The calls that limit how many cores a process or a stream should use.

As on hardware, a limit is advice for whoever chooses a launch's number of blocks, and no launch is held to it.
"""

from __future__ import annotations

import threading
import weakref

from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.streams.tasks import Stream, VisibleDevice


class _ChosenStream(threading.local):
    stream: Stream | None = None


class CoreLimits:
    """A `kind` is an aclrtDevResLimitType."""

    def __init__(self, state: RuntimeState) -> None:
        self._state = state
        self._limits: weakref.WeakKeyDictionary[VisibleDevice | Stream, dict[int, int]] = weakref.WeakKeyDictionary()
        self._of_thread = _ChosenStream()

    @property
    def _cores(self) -> tuple[int, int]:
        cores = self._state.rely_on_device().cores
        return max(cores // 2, 1), cores

    def _first_limit(self, kind: int, *holders: VisibleDevice | Stream) -> int:
        if kind not in range(len(self._cores)):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{kind} is not an aclrtDevResLimitType")
        limits = (self._limits.get(holder, {}) for holder in holders)
        return next((limit[kind] for limit in limits if kind in limit), self._cores[kind])

    def _set(self, holder: VisibleDevice | Stream, kind: int, cores: int) -> None:
        most = self._first_limit(kind)
        if not 0 <= cores <= most:
            raise refusal(
                Code.ACL_ERROR_RT_PARAM_INVALID, f"the limit is {cores}, and the device has {most} such cores"
            )
        self._limits.setdefault(holder, {})[kind] = cores

    def aclrtGetDeviceResLimit(self, device: int, kind: int) -> int:
        return self._first_limit(kind, self._state.visible_device(device))

    def aclrtSetDeviceResLimit(self, device: int, kind: int, cores: int) -> None:
        self._set(self._state.visible_device(device), kind, cores)

    def aclrtResetDeviceResLimit(self, device: int) -> None:
        self._limits.pop(self._state.visible_device(device), None)

    def aclrtGetStreamResLimit(self, handle: int, kind: int) -> int:
        stream = self._state.stream(handle)
        return self._first_limit(kind, stream, stream.context.device)

    def aclrtSetStreamResLimit(self, handle: int, kind: int, cores: int) -> None:
        self._set(self._state.stream(handle), kind, cores)

    def aclrtResetStreamResLimit(self, handle: int) -> None:
        self._limits.pop(self._state.stream(handle), None)

    def aclrtUseStreamResInCurrentThread(self, handle: int) -> None:
        self._of_thread.stream = self._state.stream(handle)

    def aclrtUnuseStreamResInCurrentThread(self, handle: int) -> None:
        if self._of_thread.stream is self._state.stream(handle):
            self._of_thread.stream = None

    def aclrtGetResInCurrentThread(self, kind: int) -> int:
        device, stream = self._state.current().device, self._of_thread.stream
        return self._first_limit(kind, stream, device) if stream else self._first_limit(kind, device)
