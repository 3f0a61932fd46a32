"""The calls that make, choose and end contexts, and the calls on the devices and the streams that go with them."""

from __future__ import annotations

from host_runtime.aclrt.state import FOREVER, RuntimeState, look_up
from host_runtime.device import MAX_STREAMS
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding
from host_runtime.streams.tasks import Chip, Context, Stream

STOP_ON_FAILURE = 1

_UNEMULATED_STREAM_FLAGS = {0x4: "PERSISTENT", 0x10: "CPU_SCHEDULE", 0x20: "DEVICE_USE_ONLY"}


class Contexts(RuntimeState):
    """It is the runtime's one RuntimeState, because only these calls add and remove contexts and streams."""

    # Devices

    def aclrtSetDevice(self, device: int) -> None:
        self.check_caller()
        chip = self.chip(device)
        self.thread.context = chip.default_context = chip.default_context or self._new_context(chip)
        chip.users += 1

    def aclrtResetDevice(self, device: int) -> None:
        self.check_caller()
        chip = self.chip(device)
        chip.users = max(chip.users - 1, 0)
        if chip.users == 0 and chip.default_context:
            context, chip.default_context = chip.default_context, None
            self._destroy(context)
            if not any(other.chip is chip for other in self._contexts.values()):
                chip.peers.clear()

    def aclrtResetDeviceForce(self, device: int) -> None:
        self.check_caller()
        self.chip(device).users = 0
        self.aclrtResetDevice(device)

    def aclrtGetDevice(self) -> int:
        return self.current().chip.index

    def aclrtSynchronizeDevice(self) -> None:
        self.aclrtSynchronizeDeviceWithTimeout(FOREVER)

    def aclrtSynchronizeDeviceWithTimeout(self, timeout: int) -> None:
        self.synchronize(list(self.current().streams.values()), timeout)

    def aclrtDeviceCanAccessPeer(self, device: int, peer: int) -> int:
        self._peer_of(self.chip(device), peer)
        return 1

    def aclrtDeviceEnablePeerAccess(self, peer: int, flags: int) -> None:
        chip = self.current().chip
        if flags:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"flags is {flags}, and must be 0")
        chip.peers[peer] = self._peer_of(chip, peer)

    def aclrtDeviceDisablePeerAccess(self, peer: int) -> None:
        chip = self.current().chip
        chip.peers.pop(self._peer_of(chip, peer).index, None)

    def _peer_of(self, chip: Chip, peer: int) -> Chip:
        if peer == chip.index:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"device {peer} cannot be its own peer")
        return self.chip(peer)

    # Contexts

    def aclrtCreateContext(self, device: int) -> int:
        self.check_caller()
        self.thread.context = self._new_context(self.chip(device))
        return self.thread.context.handle

    def aclrtDestroyContext(self, handle: int) -> None:
        self.check_caller()
        context = look_up(self._contexts, handle, "context")
        if context is context.chip.default_context:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the default context ends only with aclrtResetDevice")
        self._destroy(context)

    def aclrtSetCurrentContext(self, handle: int) -> None:
        self.check_caller()
        self.thread.context = look_up(self._contexts, handle, "context")

    def aclrtGetCurrentContext(self) -> int:
        return self.current().handle

    def aclrtCtxGetCurrentDefaultStream(self) -> int:
        return self.current().default_stream.handle

    def _new_context(self, chip: Chip) -> Context:
        context = Context(self.new_handle(), chip)
        context.default_stream = self._new_stream(context)
        self._contexts[context.handle] = context
        return context

    def _destroy(self, context: Context) -> None:
        self.wait(list(context.streams.values()))
        if self._contexts.pop(context.handle, None):
            context.destroyed = True
            for stream in list(context.streams.values()):
                self._remove(stream)
            for listener in self.context_ended:
                listener(context)

    # Streams

    def _new_stream(self, context: Context) -> Stream:
        chip = context.chip
        if chip.in_use["streams"] >= MAX_STREAMS:
            message = f"a device has at most {MAX_STREAMS} streams, default ones included"
            raise refusal(Code.ACL_ERROR_RT_NO_STREAM_RESOURCE, message)
        stream = Stream(self.new_handle(), chip.streams_made, context)
        self._streams[stream.handle] = context.streams[stream.handle] = stream
        chip.in_use["streams"] += 1
        chip.streams_made += 1
        return stream

    def _remove(self, stream: Stream) -> None:
        """The stream still has tasks only if another thread queued them while this one waited."""
        if self._streams.pop(stream.handle, None):
            del stream.context.streams[stream.handle]
            stream.context.chip.in_use["streams"] -= 1
            self.scheduler.drop_tasks(stream)
            for listener in self.stream_ended:
                listener(stream)

    def aclrtCreateStream(self) -> int:
        return self._new_stream(self.current()).handle

    def aclrtCreateStreamWithConfig(self, priority: int, flags: int) -> int:
        """The priority, and the flags that are allowed, are hints about speed."""
        for bit, name in _UNEMULATED_STREAM_FLAGS.items():
            if flags & bit:
                raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, f"ACL_STREAM_{name} is not emulated")
        stream = self._new_stream(self.current())
        stream.priority, stream.flags = priority, flags
        return stream.handle

    def _created_stream(self, handle: int) -> Stream:
        if not handle or self.stream(handle) is self.current().default_stream:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the default stream cannot be destroyed")
        return self.stream(handle)

    def aclrtDestroyStream(self, handle: int) -> None:
        stream = self._created_stream(handle)
        self.wait([stream])
        self._remove(stream)

    def aclrtDestroyStreamForce(self, handle: int) -> None:
        stream = self._created_stream(handle)
        self._abort(stream)
        self._remove(stream)

    def aclrtStreamAbort(self, handle: int) -> None:
        self._abort(self.stream(handle))

    def _abort(self, stream: Stream) -> None:
        """It returns once no worker runs the stream's kernel, so that the program may reuse that kernel's memory."""
        self.let_device_work()
        finding = Finding("acl", f"{stream} was aborted", [self.thread.call.detail("at")])
        stream.error = AclError(Code.ACL_ERROR_RT_STREAM_ABORT, [finding])
        self.scheduler.drop_tasks(stream)
        self.wait([stream])

    def aclrtSetStreamFailureMode(self, handle: int, mode: int) -> None:
        stream = self.stream(handle)
        if mode not in (0, STOP_ON_FAILURE):
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{mode} is not a failure mode")
        if stream.has_failure_mode:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the stream's failure mode can be set only once")
        stream.has_failure_mode = True
        stream.context.stops_on_failure |= mode == STOP_ON_FAILURE

    def aclrtStreamQuery(self, handle: int) -> int:
        stream = self.stream(handle)
        if not self.poll([stream], lambda: not stream.tasks):
            return 1
        self._collect_output([stream])
        self.host_learned([stream])
        return 0

    def aclrtSynchronizeStream(self, handle: int) -> None:
        self.aclrtSynchronizeStreamWithTimeout(handle, FOREVER)

    def aclrtSynchronizeStreamWithTimeout(self, handle: int, timeout: int) -> None:
        self.synchronize([self.stream(handle)], timeout)

    def aclrtStreamGetId(self, handle: int) -> int:
        return self.stream(handle).id

    def aclrtStreamGetPriority(self, handle: int) -> int:
        return self.stream(handle).priority

    def aclrtStreamGetFlags(self, handle: int) -> int:
        return self.stream(handle).flags
