"""The calls that copy and set memory. The direction follows from the addresses, and only Async forms use a stream."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from host_runtime.aclrt.host_memory import HostMemory
from host_runtime.aclrt.operands import MemoryTask, check_reach, find_operand
from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Operand, Rows
from host_runtime.graphs.recorders import Capture
from host_runtime.streams.tasks import Step, Stream, TaskRunner, touches_of_copy
from workers.abi import Transfer

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT, _THROUGH_BUFFER = range(6)
_KINDS = range(8)
_DIRECTIONS = ("HOST_TO_HOST", "HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE")
_MAX_WIDTH, _MAX_HEIGHT = 5_000_000, 5 << 20


class _Copy(MemoryTask):
    copies = True

    def __init__(self, target: Operand, source: Operand, rows: Rows) -> None:
        super().__init__(*touches_of_copy(rows, target, source))
        self._rows, self._done = rows, 0
        self.size, self.seen_by_host = rows.width * rows.height, target.heap.device is None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(scheduler.memory)
        target, source = (touch.operand for touch in self.touches)
        rows, start = self._rows, self._done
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
        super().__init__(*touches_of_copy(Rows(size), target))
        self.fills_with, self._done = pattern, 0
        self.size, self.seen_by_host = size, target.heap.device is None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(scheduler.memory)
        start, self._done = self._done, min(self._done + _whole_lines(size), self.size)
        scheduler.memory.fill(self.touches[0].operand.address + start, self.fills_with, self._done - start)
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
    def __init__(self, state: RuntimeState, host_memory: HostMemory) -> None:
        self._state, self._memory, self._scheduler = state, state.memory, state.scheduler
        self._host_memory = host_memory

    def aclrtMemcpy(self, target: int, room: int, source: int, size: int, kind: int) -> Transfer:
        return self.aclrtMemcpyAsync(target, room, source, size, kind, None)

    def aclrtMemcpyAsync(
        self, target: int, room: int, source: int, size: int, kind: int, stream: int | None
    ) -> Transfer:
        if size and kind not in _KINDS:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{kind} is not an aclrtMemcpyKind")
        if size and kind == _THROUGH_BUFFER:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE is not emulated")
        return self._copy(target, source, Rows(size), stream, room, DEFAULT if stream is None else kind)

    def aclrtMemcpy2d(
        self, target: int, target_pitch: int, source: int, source_pitch: int, width: int, height: int, kind: int
    ) -> Transfer:
        rows = Rows(width, height, target_pitch, source_pitch)
        _check_rows(rows, kind, (HOST_TO_DEVICE, DEVICE_TO_HOST))
        return self._copy(target, source, rows, None, width, kind)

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
        return self._copy(target, source, rows, stream, width, kind)

    def _copy(self, target: int, source: int, rows: Rows, handle: int | None, room: int, kind: int) -> Transfer:
        if rows.width == 0 or rows.height == 0:
            return Transfer.NOTHING
        self._state.current()
        if self._memory.gm_of(source):
            target = self._host_memory.as_pinned(target, rows.extent(rows.target_pitch))
        elif self._memory.gm_of(target):
            source = self._host_memory.as_pinned(source, rows.extent(rows.source_pitch))

        def find() -> tuple[Operand | None, Operand | None]:
            into = find_operand(self._state, "destination", target, rows.extent(rows.target_pitch))
            return into, find_operand(self._state, "source", source, rows.extent(rows.source_pitch))

        into, out_of = find()
        _check_room(rows.width, room, "destMax")
        in_gm = [operand for operand in (into, out_of) if operand and operand.heap.device is not None]
        between_devices = len({operand.heap for operand in in_gm}) == 2
        if between_devices:
            self._check_peers(*in_gm)
        self._check_kind(kind, to_gm=into in in_gm, from_gm=out_of in in_gm)
        if handle is None:
            self._state.refuse_if_unsafe()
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
                self._state.submit(stream, functools.partial(_Copy, into, out_of, rows))
                return Transfer.NOTHING
            self._wait_before_pageable_copy(stream)
        into, out_of = find()  # another thread may have freed one meanwhile
        call = self._state.thread.call
        for tool in self._scheduler.tools:
            tool.host_copied(call, rows, into, out_of)
        if out_of in in_gm and into not in in_gm:
            self._scheduler.copied_back(call, self._state.process.submissions, source, rows)
        is_scattered = not self._memory.gm_is_here or any(operand.allocation.is_reservation for operand in in_gm)
        if in_gm and not (into and out_of) and is_scattered:
            return Transfer.WRITE_IN_PARTS if into else Transfer.READ_IN_PARTS
        if not (into and out_of):
            for touch in touches_of_copy(rows, into, out_of):  # the caller goes straight to the file
                self._memory.touch(touch.operand.address, touch.end - touch.operand.address)
            if into:
                return Transfer.WRITE_TARGET
            return Transfer.READ_SOURCE if out_of else Transfer.BOTH_PAGEABLE
        with self._scheduler.unlocked():
            self._memory.copy(target, source, rows)
        if into in in_gm:
            self.target_written()
        return Transfer.NOTHING

    def _check_kind(self, kind: int, to_gm: bool, from_gm: bool) -> None:
        actual = to_gm + 2 * from_gm
        claimed = DEVICE_TO_DEVICE if kind > _THROUGH_BUFFER else kind
        if claimed not in (DEFAULT, actual):
            message = f"its kind says {_DIRECTIONS[claimed]}, and its pointers say {_DIRECTIONS[actual]}"
            self._state.warn(f"{message}; the pointers count here, but only aclrtMemcpy ignores its kind on hardware")

    def _wait_before_pageable_copy(self, stream: Stream) -> None:
        """Pageable memory makes a copy a blocking one."""
        code = Code.ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC
        if isinstance(stream.recorder, Capture):
            raise stream.recorder.broken_by(code, "a captured copy needs pinned memory, as from aclrtMallocHost")
        self._state.refuse_if_unsafe(code)
        self._state.synchronize([stream])

    def target_written(self) -> None:
        """The caller has done its part of a copy."""
        self._scheduler.gm_written()

    def _check_peers(self, into: Operand, out_of: Operand) -> None:
        sender, receiver = out_of.heap.device, into.heap.device
        own = {device.chip.index: device for device in self._state.devices}
        # Memory that another process has exported needs only the importer's access to it.
        if out_of.allocation in self._state.imports:
            sender, receiver = receiver, sender
        if sender not in own or receiver not in own[sender].peers:
            needs = f"aclrtDeviceEnablePeerAccess({receiver}, 0) on device {sender}"
            message = f"a copy from device {out_of.heap.device} to {into.heap.device} needs {needs}"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message)

    def aclrtMemset(self, target: int, room: int, value: int, size: int) -> None:
        self.fill(target, room, bytes([value & 0xFF]), size, None)

    def aclrtMemsetAsync(self, target: int, room: int, value: int, size: int, stream: int) -> None:
        self.fill(target, room, bytes([value & 0xFF]), size, stream)

    def aclrtMemsetD32(self, target: int, room: int, value: int, words: int) -> None:
        self.fill(target, room, (value & 0xFFFFFFFF).to_bytes(4, "little"), 4 * words, None)

    def aclrtMemsetD32Async(self, target: int, room: int, value: int, words: int, stream: int) -> None:
        """Unlike aclrtMemsetAsync, this sets pinned memory at once, without the stream."""
        pattern = (value & 0xFFFFFFFF).to_bytes(4, "little")
        self.fill(target, room, pattern, 4 * words, None if target in self._memory.pinned else stream)

    def fill(self, target: int, room: int, pattern: bytes, size: int, handle: int | None) -> None:
        if size == 0:
            return
        self._state.current()
        if handle is None:
            self._state.refuse_if_unsafe()
            self._state.let_device_work()
        target = self._host_memory.as_pinned(target, size)
        into = find_operand(self._state, "destination", target, size)
        if into is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the memory is not from aclrtMalloc or aclrtMallocHost")
        _check_room(size, room, "maxCount")
        if handle is not None:
            stream = self._state.stream(handle)
            check_reach(stream, into)
            self._state.submit(stream, functools.partial(_Fill, into, pattern, size))
            return
        for tool in self._scheduler.tools:
            tool.host_filled(self._state.thread.call, size, into, pattern)
        with self._scheduler.unlocked():
            self._memory.fill(target, pattern, size)
        self._scheduler.gm_written()
