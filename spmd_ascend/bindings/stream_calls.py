"""The methods of Runtime for devices, contexts and streams. Arguments and results are the C functions'."""

from __future__ import annotations

from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import Context, Stream
from spmd_ascend.bindings.plain_values import integer


class StreamCalls(Calls):
    ACL_CONTINUE_ON_FAILURE, ACL_STOP_ON_FAILURE = 0, 1
    ACL_STREAM_STATUS_COMPLETE, ACL_STREAM_STATUS_NOT_READY = 0, 1

    def aclrtGetDeviceCount(self) -> int:
        with self._call() as host:
            return host.queries.aclrtGetDeviceCount()

    def aclrtGetSocName(self) -> str:
        with self._call() as host:
            return host.queries.aclrtGetSocName()

    def aclrtGetDeviceInfo(self, device: int, attribute: int) -> int:
        """`attribute` is a value of aclrtDevAttr, such as 201 for the vector cores."""
        with self._call() as host:
            return host.queries.aclrtGetDeviceInfo(integer(device, "device"), integer(attribute, "attribute"))

    def aclrtSetDevice(self, device: int) -> None:
        """For this thread."""
        with self._call() as host:
            host.contexts.aclrtSetDevice(integer(device, "device"))

    def aclrtGetDevice(self) -> int:
        with self._call() as host:
            return host.contexts.aclrtGetDevice()

    def aclrtResetDevice(self, device: int) -> None:
        with self._call() as host:
            host.contexts.aclrtResetDevice(integer(device, "device"))

    def aclrtResetDeviceForce(self, device: int) -> None:
        with self._call() as host:
            host.contexts.aclrtResetDeviceForce(integer(device, "device"))

    def aclrtDeviceCanAccessPeer(self, device: int, peer: int) -> int:
        with self._call() as host:
            return host.contexts.aclrtDeviceCanAccessPeer(integer(device, "device"), integer(peer, "peer"))

    def aclrtDeviceEnablePeerAccess(self, peer: int, flags: int = 0) -> None:
        with self._call() as host:
            host.contexts.aclrtDeviceEnablePeerAccess(integer(peer, "peer"), integer(flags, "flags"))

    def aclrtDeviceDisablePeerAccess(self, peer: int) -> None:
        with self._call() as host:
            host.contexts.aclrtDeviceDisablePeerAccess(integer(peer, "peer"))

    def aclrtSynchronizeDevice(self) -> None:
        with self._wait() as host:
            host.contexts.aclrtSynchronizeDevice()

    def aclrtSynchronizeDeviceWithTimeout(self, milliseconds: int) -> None:
        with self._wait() as host:
            host.contexts.aclrtSynchronizeDeviceWithTimeout(integer(milliseconds, "milliseconds"))

    def aclrtSetOpExecuteTimeOut(self, seconds: int) -> None:
        with self._call() as host:
            host.aclrtSetOpExecuteTimeOut(integer(seconds, "seconds"))

    def aclrtCreateContext(self, device: int) -> Context:
        """It becomes this thread's."""
        with self._call() as host:
            return Context(host.contexts.aclrtCreateContext(integer(device, "device")), self)

    def aclrtDestroyContext(self, context: Context) -> None:
        with self._call() as host:
            host.contexts.aclrtDestroyContext(self._handle(context, Context))

    def aclrtSetCurrentContext(self, context: Context) -> None:
        with self._call() as host:
            host.contexts.aclrtSetCurrentContext(self._handle(context, Context))

    def aclrtGetCurrentContext(self) -> Context:
        with self._call() as host:
            return Context(host.contexts.aclrtGetCurrentContext(), self)

    def aclrtCreateStream(self) -> Stream:
        with self._call() as host:
            return Stream(host.contexts.aclrtCreateStream(), self)

    def aclrtCreateStreamWithConfig(self, priority: int, flags: int) -> Stream:
        with self._call() as host:
            return Stream(
                host.contexts.aclrtCreateStreamWithConfig(integer(priority, "priority"), integer(flags, "flags")), self
            )

    def aclrtDestroyStream(self, stream: Stream) -> None:
        """Waits for its work first."""
        with self._call() as host:
            host.contexts.aclrtDestroyStream(self._handle(stream))

    def aclrtDestroyStreamForce(self, stream: Stream) -> None:
        with self._call() as host:
            host.contexts.aclrtDestroyStreamForce(self._handle(stream))

    def aclrtStreamAbort(self, stream: Stream | None = None) -> None:
        with self._call() as host:
            host.contexts.aclrtStreamAbort(self._handle(stream))

    def aclrtSetStreamFailureMode(self, stream: Stream | None, mode: int) -> None:
        with self._call() as host:
            host.contexts.aclrtSetStreamFailureMode(self._handle(stream), integer(mode, "mode"))

    def aclrtStreamQuery(self, stream: Stream | None = None) -> int:
        """0 is complete."""
        with self._call() as host:
            return host.contexts.aclrtStreamQuery(self._handle(stream))

    def aclrtSynchronizeStream(self, stream: Stream | None = None) -> None:
        """Raises the error of a task that failed on it. None is the default stream."""
        with self._wait() as host:
            host.contexts.aclrtSynchronizeStream(self._handle(stream))

    def aclrtSynchronizeStreamWithTimeout(self, stream: Stream | None, milliseconds: int) -> None:
        with self._wait() as host:
            host.contexts.aclrtSynchronizeStreamWithTimeout(self._handle(stream), integer(milliseconds, "milliseconds"))
