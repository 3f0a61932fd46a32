"""The native engine, as Python sees it. native/engine/worker.cpp has the functions that this calls."""

from __future__ import annotations

import ctypes
import os

from workers import protocol
from workers.protocol import LaunchSpec, Slice


class Engine:
    """Runs launches on the thread that made it."""

    def __init__(self, library: bytes) -> None:
        self.native = ctypes.CDLL(os.fsdecode(library), ctypes.RTLD_GLOBAL)
        self.native.spmd_launch_create.restype = ctypes.c_void_p
        self.native.spmd_launch_destroy.argtypes = [ctypes.c_void_p]
        self.native.spmd_launch_run.restype = ctypes.c_void_p
        self.native.spmd_launch_run.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p]
        self.native.spmd_engine_start()
        self._libraries: dict[bytes, ctypes.CDLL] = {}
        self._launches: dict[int, int] = {}
        """The address of each launch that the engine holds, by its id."""

    def reset(self) -> None:
        for launch_id in list(self._launches):
            self._destroy(launch_id)
        self.native.spmd_engine_reset()

    def run(self, work: Slice) -> bytes:
        """Returns a packed SliceResult. A launch is kept only while a later slice needs its state."""
        for launch_id in work.abandoned:
            self._destroy(launch_id)
        if work.launch_id not in self._launches:
            self._launches[work.launch_id] = self._create(work.spec)
        packed, length = protocol.pack(work), ctypes.c_size_t()
        start = self.native.spmd_launch_run(self._launches[work.launch_id], packed, len(packed), ctypes.byref(length))
        answer = ctypes.string_at(start, length.value)
        result = protocol.unpack_result(answer)
        has_more_blocks = result.may_draw or result.started < len(range(*work.blocks))
        keeps_state = work.spec.seed is not None or work.spec.checked or work.spec.profile is not None
        if result.faulted or not (result.unfinished or (has_more_blocks and keeps_state)):
            self._destroy(work.launch_id)
        return answer

    def _create(self, spec: LaunchSpec) -> int:
        if spec.library not in self._libraries:
            self._libraries[spec.library] = ctypes.CDLL(os.fsdecode(spec.library))
        library = self._libraries[spec.library]
        entry = getattr(library, spec.entry)
        enter_scalar = getattr(library, f"spmd.enter.scalar.{spec.unit}", self.native.spmd_enter_nothing)
        enter_vector = getattr(library, f"spmd.enter.vector.{spec.unit}", self.native.spmd_enter_nothing)
        packed = protocol.pack(spec)
        return int(
            self.native.spmd_launch_create(packed, ctypes.c_size_t(len(packed)), entry, enter_scalar, enter_vector)
        )

    def _destroy(self, launch_id: int) -> None:
        if launch_id in self._launches:
            self.native.spmd_launch_destroy(self._launches.pop(launch_id))
