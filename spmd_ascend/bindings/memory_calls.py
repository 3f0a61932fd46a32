"""The methods of Runtime that allocate, copy and set memory."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_runtime.aclrt import copies
from host_runtime.gm.memory import Rows, copy_rows
from spmd_ascend.bindings.arrays import as_array
from spmd_ascend.bindings.calls import Calls
from spmd_ascend.bindings.handles import DevicePointer, MemoryLocation, PointerAttributes, Stream
from spmd_ascend.bindings.pinned_arrays import PinnedArrays
from spmd_ascend.bindings.plain_values import integer
from spmd_ascend.bindings.staging import as_bytes
from workers.abi import Transfer

Buffer = DevicePointer | NDArray[Any]


class MemoryCalls(Calls):
    _pinned: PinnedArrays

    def aclrtFree(self, pointer: DevicePointer) -> None:
        """Frees GM, and waits for no stream."""
        with self._call() as host:
            host.allocator.aclrtFree(self._extent(pointer, "pointer")[0])

    def aclrtFreeWithDevSync(self, pointer: DevicePointer) -> None:
        """Waits for all streams of the current device, and then frees GM."""
        with self._call() as host:
            host.allocator.aclrtFreeWithDevSync(self._extent(pointer, "pointer")[0])

    def aclrtMallocHost(self, size: int) -> NDArray[np.uint8]:
        """Allocates pinned memory, as bytes: view() gives another dtype. Its values are lost with aclrtFreeHost."""
        with self._call() as host:
            size = integer(size, "size")
            return self._pinned.array(host.allocator.aclrtMallocHost(size), size)

    def aclrtFreeHost(self, array: NDArray[Any]) -> None:
        """Frees pinned memory, and waits for no stream."""
        with self._call() as host:
            host.allocator.aclrtFreeHost(self._extent(array, "array")[0])

    def aclrtFreeHostWithDevSync(self, array: NDArray[Any]) -> None:
        """Waits for all streams of the current device, and then frees pinned memory."""
        with self._call() as host:
            host.allocator.aclrtFreeHostWithDevSync(self._extent(array, "array")[0])

    def aclrtPointerGetAttributes(self, pointer: Buffer) -> PointerAttributes:
        """Tells whether a pointer, or an array's first element, is in GM, in pinned memory or in neither."""
        with self._call() as host:
            pointer = as_array(pointer)
            if isinstance(pointer, DevicePointer):
                address = self._device_address(pointer, "pointer")
            elif isinstance(pointer, np.ndarray):
                address = self._pinned.shared_address(pointer.ctypes.data)
            else:
                raise TypeError("pointer must be a NumPy array or a pointer from aclrtMalloc")
            device, location_type, page_size = host.allocator.aclrtPointerGetAttributes(address)
            return PointerAttributes(MemoryLocation(device, location_type), page_size)

    def aclrtMemcpy(self, dst: Buffer, src: Buffer, count: int | None = None) -> None:
        """Copies now, and waits for no stream.

        `count` is in bytes. By default it is the array's size. Between two arrays or two pointers, it is the source's.
        """
        with self._call():
            self._copy(dst, src, count, None)

    def aclrtMemcpyAsync(
        self, dst: Buffer, src: Buffer, count: int | None = None, *, stream: Stream | None = None
    ) -> None:
        """Queues the copy. With an array that is not pinned, it waits for the stream and then copies."""
        with self._call():
            self._copy(dst, src, count, self._handle(stream))

    def aclrtMemcpy2d(self, dst: Buffer, dpitch: int, src: Buffer, spitch: int, width: int, height: int) -> None:
        """Copies `height` rows of `width` bytes, which start `spitch` and `dpitch` bytes apart."""
        with self._call():
            self._copy_rows(dst, src, _rows(width, height, dpitch, spitch), None)

    def aclrtMemcpy2dAsync(
        self,
        dst: Buffer,
        dpitch: int,
        src: Buffer,
        spitch: int,
        width: int,
        height: int,
        *,
        stream: Stream | None = None,
    ) -> None:
        """Queues the copy that aclrtMemcpy2d makes at once. It also copies from GM to GM."""
        with self._call():
            self._copy_rows(dst, src, _rows(width, height, dpitch, spitch), self._handle(stream))

    def aclrtMemset(self, dst: Buffer, value: int, count: int | None = None) -> None:
        """Sets bytes of GM or pinned memory now: by default, up to the end of the allocation or array."""
        with self._call() as host:
            host.copies.aclrtMemset(*self._fill_arguments(dst, value, count))

    def aclrtMemsetAsync(
        self, dst: Buffer, value: int, count: int | None = None, *, stream: Stream | None = None
    ) -> None:
        """Queues a task that sets bytes, as aclrtMemset does."""
        with self._call() as host:
            host.copies.aclrtMemsetAsync(*self._fill_arguments(dst, value, count), self._handle(stream))

    def aclrtMemsetD32(self, dst: Buffer, value: int, count: int | None = None) -> None:
        """Sets `count` 32-bit words of GM or pinned memory now: by default, as many as fit the allocation or array."""
        with self._call() as host:
            host.copies.aclrtMemsetD32(*self._fill_arguments(dst, value, count, unit_bytes=4))

    def aclrtMemsetD32Async(
        self, dst: Buffer, value: int, count: int | None = None, *, stream: Stream | None = None
    ) -> None:
        """Queues a task that sets 32-bit words of GM, as aclrtMemsetD32 does. Pinned memory is set at once."""
        with self._call() as host:
            arguments = self._fill_arguments(dst, value, count, unit_bytes=4)
            host.copies.aclrtMemsetD32Async(*arguments, self._handle(stream))

    def _fill_arguments(
        self, dst: Buffer, value: int, count: int | None, unit_bytes: int = 1
    ) -> tuple[int, int, int, int]:
        """The first four arguments of the C function."""
        dst = as_array(dst)
        address, size = self._target(dst)
        value = integer(value, "value")
        if count is None:
            # A bad pointer has a size of one byte. It must still get a unit to set, or it would not be refused.
            count = max(size // unit_bytes, 1) if size else 0
        return address, _room(dst), value, integer(count, "count")

    def _copy(self, dst: Buffer, src: Buffer, count: int | None, stream: int | None) -> None:
        dst, src = as_array(dst), as_array(src)
        (target, room), (source, size) = self._target(dst), self._extent(src, "src")
        downloads = isinstance(dst, np.ndarray) and isinstance(src, DevicePointer)
        count = (room if downloads else size) if count is None else integer(count, "count")
        if count > _room(src):
            raise ValueError(f"count is {count}, and src has {size} bytes")
        self._note_array(dst, src)
        transfer = self._host.copies.aclrtMemcpyAsync(target, _room(dst), source, count, copies.DEFAULT, stream)
        self._transfer(transfer, dst, src, Rows(count, 1, count, count))

    def _copy_rows(self, dst: Buffer, src: Buffer, rows: Rows, stream: int | None) -> None:
        dst, src = as_array(dst), as_array(src)
        (target, _), (source, _) = self._target(dst), self._extent(src, "src")
        for name, buffer, pitch in (("dst", dst, rows.target_pitch), ("src", src, rows.source_pitch)):
            if rows.height > 0 and rows.extent(pitch) > _room(buffer):
                raise ValueError(f"the rows span {rows.extent(pitch)} bytes, and {name} has {_room(buffer)}")
        self._note_array(dst, src)
        kind = _direction(dst, src)
        arguments = target, rows.target_pitch, source, rows.source_pitch, rows.width, rows.height, kind
        calls = self._host.copies
        transfer = calls.aclrtMemcpy2d(*arguments) if stream is None else calls.aclrtMemcpy2dAsync(*arguments, stream)
        self._transfer(transfer, dst, src, rows)

    def _note_array(self, dst: Buffer, src: Buffer) -> None:
        if isinstance(dst, np.ndarray) and isinstance(src, DevicePointer):
            self._expect_array(src.address, dst.dtype)

    def _transfer(self, transfer: int, dst: Buffer, src: Buffer, rows: Rows) -> None:
        """Does the part of a copy that the host runtime has left to its caller."""
        if transfer == Transfer.NOTHING:
            return
        memory, writes = self._host.memory, transfer in (Transfer.WRITE_TARGET, Transfer.WRITE_IN_PARTS)
        with self._host.scheduler.unlocked():
            if isinstance(dst, DevicePointer):
                assert isinstance(src, np.ndarray)
                memory.upload(dst.address, as_bytes(src).data, rows)
            elif isinstance(src, DevicePointer):
                memory.download(as_bytes(dst).data, src.address, rows)
            else:
                copy_rows(as_bytes(dst).data, as_bytes(src).data, rows)
        if writes:
            self._host.copies.target_written()

    def _target(self, dst: Buffer) -> tuple[int, int]:
        if isinstance(dst, np.ndarray) and not dst.flags.writeable:
            raise ValueError("dst is a read-only array")
        return self._extent(dst, "dst")

    def _extent(self, buffer: Buffer, name: str) -> tuple[int, int]:
        """Its address, and its bytes from there on. A bad pointer gets one byte, so that the runtime refuses it."""
        if isinstance(buffer, DevicePointer):
            self._check_owner(buffer, name)
            gm = self._host.memory.gm_of(buffer.address)
            if gm is None:
                raise ValueError(f"{name} has been moved out of GM")
            allocation = gm.holding(buffer.address)
            return buffer.address, max(allocation.end - buffer.address, 1) if allocation else 1
        if not isinstance(buffer, np.ndarray) or buffer.dtype.hasobject:
            raise TypeError(f"{name} must be a NumPy array of numbers or a pointer from aclrtMalloc")
        if not buffer.flags.c_contiguous:
            raise ValueError(f"{name} must be C-contiguous: see numpy.ascontiguousarray")
        return self._pinned.shared_address(buffer.ctypes.data), buffer.nbytes


def _rows(width: int, height: int, dpitch: int, spitch: int) -> Rows:
    pitches = integer(dpitch, "dpitch"), integer(spitch, "spitch")
    return Rows(integer(width, "width"), integer(height, "height"), *pitches)


def _direction(dst: Buffer, src: Buffer) -> int:
    """The aclrtMemcpyKind."""
    if isinstance(src, DevicePointer):
        return copies.DEVICE_TO_DEVICE if isinstance(dst, DevicePointer) else copies.DEVICE_TO_HOST
    return copies.HOST_TO_DEVICE if isinstance(dst, DevicePointer) else copies.HOST_TO_HOST


def _room(buffer: Buffer) -> int:
    """The bytes that a call may use. A pointer has no limit here, as the host runtime checks its allocation."""
    return buffer.nbytes if isinstance(buffer, np.ndarray) else sys.maxsize
