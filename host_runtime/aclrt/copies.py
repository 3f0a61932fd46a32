"""The calls that copy and set memory. The direction follows from the addresses, and only Async forms use a stream."""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding, count
from host_runtime.gm import addresses
from host_runtime.gm.memory import Memory, Operand, Rows
from host_runtime.streams.tasks import Step, Stream, Task, TaskRunner
from workers.abi import Transfer

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT, _THROUGH_BUFFER = range(6)
_KINDS = range(8)
_MAX_WIDTH, _MAX_HEIGHT = 5_000_000, 5 << 20


def find_operand(memory: Memory, role: str, address: int, size: int) -> Operand | None:
    """Returns None for pageable memory, of which nothing is known."""
    if not address:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"the {role} is null")
    heap = memory.heap_of(address)
    if heap is None:
        return None
    allocation = heap.holding(address)
    if allocation is None:
        kind, what, details = addresses.explain_shared(address, memory, {})
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the {role} is {what}", *details, kind=kind)
    if address + size > allocation.start + allocation.extent:
        message = f"count is {size}, and the {role} has {count(max(allocation.end - address, 0), 'byte')} left"
        details = addresses.allocated_at(allocation)
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, *details, kind="out-of-bounds")
    return Operand(role, address, heap, allocation)


def check_reach(stream: Stream, operand: Operand) -> None:
    chip = stream.context.chip
    if operand.heap.device is not None and operand.heap not in chip.reachable_gm():
        message = f"the {operand.role} is on device {operand.heap.device}, and the stream is on device {chip.index}"
        details = addresses.allocated_at(operand.allocation)
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{message}, which has no peer access to it", *details)


class MemoryTask(Task):
    """It writes `rows` of its first operand, from its second if it has one. With no rows, it only watches the first."""

    def __init__(self, rows: Rows | None, *operands: Operand) -> None:
        self.rows, self.operands = rows, operands

    def freed_operand(self) -> Operand | None:
        for operand in self.operands:
            if not operand.heap.has_pages_of(operand.allocation):
                return operand
        return None

    def check_operands(self, memory: Memory) -> None:
        """A free waits for no stream, so an operand may be gone by the time that the task runs."""
        if freed := self.freed_operand():
            _, _, details = addresses.explain_shared(freed.address, memory, {})
            message = f"the {freed.role} of {self.call.name} was freed before {self.stream} got to it"
            finding = Finding("use-after-free", message, [self.call.detail("queued at"), *details])
            raise AclError(Code.ACL_ERROR_RT_SYS_DMA, [finding])


class _Copy(MemoryTask):
    def __init__(self, target: Operand, source: Operand, rows: Rows) -> None:
        super().__init__(rows, target, source)
        self._rows, self._done = rows, 0
        self.size, self.seen_by_host = rows.width * rows.height, target.heap.device is None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(scheduler.memory)
        (target, source), rows, start = self.operands, self._rows, self._done
        if rows.height > 1 or abs(target.address - source.address) < rows.width:
            scheduler.memory.copy(target.address, source.address, rows)
            self._done = self.size
        else:
            self._done = min(start + _whole_lines(size), self.size)
            scheduler.memory.copy(target.address + start, source.address + start, Rows(self._done - start))
        if not self.seen_by_host:
            scheduler.gm_written()
        elif self._done == self.size:
            scheduler.copied_back(self.call, self.serial - 1, source.address, rows)
        return Step.DONE if self._done == self.size else Step.MORE


class _Fill(MemoryTask):
    def __init__(self, target: Operand, pattern: bytes, size: int) -> None:
        super().__init__(Rows(size), target)
        self._pattern, self._done = pattern, 0
        self.size, self.seen_by_host = size, target.heap.device is None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(scheduler.memory)
        start, self._done = self._done, min(self._done + _whole_lines(size), self.size)
        scheduler.memory.fill(self.operands[0].address + start, self._pattern, self._done - start)
        scheduler.gm_written()
        return Step.DONE if self._done == self.size else Step.MORE


def _whole_lines(size: int) -> int:
    return size + -size % 64


def _check_room(size: int, room: int, name: str) -> None:
    if not 0 <= size <= room:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"count is {size}, and {name} is {room}")


def _check_rows(rows: Rows, kind: int, kinds: Sequence[int]) -> None:
    if kind not in kinds:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"this 2-D copy does not take the aclrtMemcpyKind {kind}")
    if not 0 <= rows.width <= min(rows.target_pitch, rows.source_pitch) or rows.height < 0:
        pitches = f"dpitch {rows.target_pitch} and spitch {rows.source_pitch}"
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{rows.height} rows of width {rows.width} do not fit {pitches}")


class Copies:
    def __init__(self, state: RuntimeState) -> None:
        self._state, self._memory, self._scheduler = state, state.memory, state.scheduler

    def aclrtMemcpy(self, target: int, room: int, source: int, size: int, kind: int) -> Transfer:
        return self.aclrtMemcpyAsync(target, room, source, size, kind, None)

    def aclrtMemcpyAsync(
        self, target: int, room: int, source: int, size: int, kind: int, stream: int | None
    ) -> Transfer:
        if size and kind not in _KINDS:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{kind} is not an aclrtMemcpyKind")
        if size and kind == _THROUGH_BUFFER:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE is not emulated")
        return self._copy(target, source, Rows(size), stream, room)

    def aclrtMemcpy2d(
        self, target: int, target_pitch: int, source: int, source_pitch: int, width: int, height: int, kind: int
    ) -> Transfer:
        rows = Rows(width, height, target_pitch, source_pitch)
        _check_rows(rows, kind, (HOST_TO_DEVICE, DEVICE_TO_HOST))
        return self._copy(target, source, rows, None, width)

    def aclrtMemcpy2dAsync(
        self,
        target: int,
        target_pitch: int,
        source: int,
        source_pitch: int,
        width: int,
        height: int,
        kind: int,
        stream: int,
    ) -> Transfer:
        rows = Rows(width, height, target_pitch, source_pitch)
        _check_rows(rows, kind, (HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE))
        if width > _MAX_WIDTH or height > _MAX_HEIGHT:
            message = f"the copy is {width} wide and {height} high, and the limits are {_MAX_WIDTH} and {_MAX_HEIGHT}"
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, message)
        return self._copy(target, source, rows, stream, width)

    def _copy(self, target: int, source: int, rows: Rows, handle: int | None, room: int) -> Transfer:
        if rows.width == 0 or rows.height == 0:
            return Transfer.NOTHING
        self._state.current()

        def find() -> tuple[Operand | None, Operand | None]:
            into = find_operand(self._memory, "destination", target, rows.extent(rows.target_pitch))
            return into, find_operand(self._memory, "source", source, rows.extent(rows.source_pitch))

        into, out_of = find()
        _check_room(rows.width, room, "destMax")
        in_gm = [operand for operand in (into, out_of) if operand and operand.heap.device is not None]
        between_devices = len({operand.heap for operand in in_gm}) == 2
        if between_devices:
            self._check_peers(*in_gm)
        if handle is None:
            self._state.let_device_work(watching=() if out_of in in_gm else None)
        else:
            stream = self._state.stream(handle)
            if target == source and rows.target_pitch == rows.source_pitch:
                return Transfer.NOTHING
            if not in_gm:
                raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "it cannot copy from host to host")
            if not any(operand.heap is stream.context.chip.gm for operand in in_gm):
                check_reach(stream, in_gm[0])
            if into and out_of:
                self._state.submit(stream, _Copy(into, out_of, rows))
                return Transfer.NOTHING
            self._state.synchronize([stream])  # pageable memory makes the copy a blocking one
        into, out_of = find()  # another thread may have freed one meanwhile
        call = self._state.thread.call
        for tool in self._scheduler.tools:
            tool.host_copied(call, rows, into, out_of)
        if out_of in in_gm and into not in in_gm:
            self._scheduler.copied_back(call, self._scheduler.submissions, source, rows)
        if in_gm and not (into and out_of) and not self._memory.gm_is_here:
            return Transfer.WRITE_IN_PARTS if into else Transfer.READ_IN_PARTS
        if not (into and out_of):
            if into:
                return Transfer.WRITE_TARGET
            return Transfer.READ_SOURCE if out_of else Transfer.BOTH_PAGEABLE
        with self._scheduler.unlocked():
            self._memory.copy(target, source, rows)
        if into in in_gm:
            self.target_written()
        return Transfer.NOTHING

    def target_written(self) -> None:
        """The caller has done its part of a copy."""
        self._scheduler.gm_written()

    def _check_peers(self, into: Operand, out_of: Operand) -> None:
        sender, receiver = out_of.heap.device, into.heap.device
        assert sender is not None
        if receiver not in self._state.chips[sender].peers:
            needs = f"aclrtDeviceEnablePeerAccess({receiver}, 0) on device {sender}"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"a copy from device {sender} to {receiver} needs {needs}")

    def aclrtMemset(self, target: int, room: int, value: int, size: int) -> None:
        self._fill(target, room, bytes([value & 0xFF]), size, None)

    def aclrtMemsetAsync(self, target: int, room: int, value: int, size: int, stream: int) -> None:
        self._fill(target, room, bytes([value & 0xFF]), size, stream)

    def aclrtMemsetD32(self, target: int, room: int, value: int, words: int) -> None:
        self._fill(target, room, (value & 0xFFFFFFFF).to_bytes(4, "little"), 4 * words, None)

    def aclrtMemsetD32Async(self, target: int, room: int, value: int, words: int, stream: int) -> None:
        """Unlike aclrtMemsetAsync, this sets pinned memory at once, without the stream."""
        pattern = (value & 0xFFFFFFFF).to_bytes(4, "little")
        self._fill(target, room, pattern, 4 * words, None if target in self._memory.pinned else stream)

    def _fill(self, target: int, room: int, pattern: bytes, size: int, handle: int | None) -> None:
        if size == 0:
            return
        self._state.current()
        if handle is None:
            self._state.let_device_work()
        into = find_operand(self._memory, "destination", target, size)
        if into is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory is not from aclrtMalloc or aclrtMallocHost")
        _check_room(size, room, "maxCount")
        if handle is not None:
            stream = self._state.stream(handle)
            check_reach(stream, into)
            self._state.submit(stream, _Fill(into, pattern, size))
            return
        for tool in self._scheduler.tools:
            tool.host_copied(self._state.thread.call, Rows(size), into)
        with self._scheduler.unlocked():
            self._memory.fill(target, pattern, size)
        self._scheduler.gm_written()
