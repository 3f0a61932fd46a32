"""The native engine, as Python sees it."""

from __future__ import annotations

import ctypes
import itertools
import os

from workers.protocol import LaunchSpec, Slice, unpack_result

_Dim3 = ctypes.c_uint32 * 3


class _NativeSpec(ctypes.Structure):
    """spmd::LaunchSpec of native/engine/launch.h."""

    _fields_ = (
        ("entry", ctypes.c_void_p),
        ("enter_scalar", ctypes.c_void_p),
        ("enter_vector", ctypes.c_void_p),
        ("arguments", ctypes.c_char_p),
        ("static_offsets", ctypes.POINTER(ctypes.c_uint32)),
        ("static_arrays", ctypes.POINTER(ctypes.c_uint32)),
        ("meeting_place", ctypes.c_void_p),
        ("profile", ctypes.POINTER(ctypes.c_uint32)),
        ("argument_bytes", ctypes.c_uint64),
        ("seed", ctypes.c_uint64),
        ("tiling_key", ctypes.c_uint64),
        ("grid", _Dim3),
        ("threads", _Dim3),
        ("ub_bytes", ctypes.c_uint32),
        ("dynamic_start", ctypes.c_uint32),
        ("declared_end", ctypes.c_uint32),
        ("usable_end", ctypes.c_uint32),
        ("device", ctypes.c_uint32),
        ("static_array_count", ctypes.c_uint32),
        ("per_thread", ctypes.c_bool),
        ("lockstep", ctypes.c_bool),
        ("may_wait", ctypes.c_bool),
        ("draws_blocks", ctypes.c_bool),
        ("seeded", ctypes.c_bool),
        ("checked", ctypes.c_bool),
        ("orders_blocks", ctypes.c_bool),
        ("defers_atomics", ctypes.c_bool),
    )


class _NativeSlice(ctypes.Structure):
    """spmd::Slice of native/engine/launch.h."""

    _fields_ = (
        ("nanoseconds", ctypes.c_uint64),
        ("clock", ctypes.c_uint64),
        ("first_block", ctypes.c_uint32),
        ("end_block", ctypes.c_uint32),
        ("cores", ctypes.c_uint32),
        ("with_waits", ctypes.c_bool),
    )


class Engine:
    """Runs launches on the thread that made it."""

    def __init__(self, library: bytes) -> None:
        self.native = ctypes.CDLL(os.fsdecode(library), ctypes.RTLD_GLOBAL)
        self.native.spmd_launch_create.restype = ctypes.c_void_p
        self.native.spmd_launch_destroy.argtypes = [ctypes.c_void_p]
        self.native.spmd_launch_run.restype = ctypes.c_void_p
        self.native.spmd_launch_run.argtypes = [ctypes.c_void_p] * 3
        self.native.spmd_engine_start()
        self._libraries: dict[bytes, ctypes.CDLL] = {}
        self._launches: dict[int, tuple[int, _NativeSpec]] = {}

    def reset(self) -> None:
        for launch_id in list(self._launches):
            self._destroy(launch_id)
        self.native.spmd_engine_reset()

    def _holds(self, launch_id: int) -> bool:
        return launch_id in self._launches

    def _create(self, launch_id: int, spec: LaunchSpec) -> None:
        if spec.library not in self._libraries:
            self._libraries[spec.library] = ctypes.CDLL(os.fsdecode(spec.library))
        library = self._libraries[spec.library]

        def enter_hook(module: str) -> ctypes.c_void_p:
            hook = getattr(library, f"spmd.enter.{module}.{spec.unit}", self.native.spmd_enter_nothing)
            return ctypes.cast(hook, ctypes.c_void_p)

        native = _NativeSpec(
            entry=ctypes.cast(getattr(library, spec.entry), ctypes.c_void_p),
            enter_scalar=enter_hook("scalar"),
            enter_vector=enter_hook("vector"),
            arguments=spec.arguments,
            static_offsets=(ctypes.c_uint32 * len(spec.static_offsets))(*spec.static_offsets),
            static_arrays=(ctypes.c_uint32 * (2 * len(spec.static_arrays)))(*itertools.chain(*spec.static_arrays)),
            static_array_count=len(spec.static_arrays),
            checked=spec.checked,
            orders_blocks=spec.orders_blocks,
            defers_atomics=spec.defers_atomics,
            meeting_place=spec.meeting_place,
            profile=(ctypes.c_uint32 * len(spec.profile))(*spec.profile) if spec.profile else None,
            draws_blocks=spec.draws_blocks,
            argument_bytes=len(spec.arguments),
            grid=_Dim3(*spec.grid),
            threads=_Dim3(*spec.threads),
            ub_bytes=spec.ub_bytes,
            dynamic_start=spec.dynamic_start,
            declared_end=spec.declared_end,
            usable_end=spec.usable_end,
            device=spec.device,
            may_wait=spec.may_wait,
            seed=spec.seed or 0,
            tiling_key=spec.tiling_key,
            seeded=spec.seed is not None,
            per_thread=spec.per_thread,
            lockstep=spec.lockstep,
        )
        self._launches[launch_id] = (self.native.spmd_launch_create(ctypes.byref(native)), native)

    def run(self, work: Slice) -> bytes:
        """Returns a packed SliceResult. A launch is kept only while a later slice needs its state."""
        for launch_id in work.abandoned:
            self._destroy(launch_id)
        if not self._holds(work.launch_id):
            self._create(work.launch_id, work.spec)
        length = ctypes.c_size_t()
        handle, _ = self._launches[work.launch_id]
        native = _NativeSlice(work.nanoseconds, work.clock, *work.blocks, work.cores, work.with_waits)
        start = self.native.spmd_launch_run(handle, ctypes.byref(native), ctypes.byref(length))
        answer = ctypes.string_at(start, length.value)
        outcome = unpack_result(answer)
        has_more = outcome.may_draw or outcome.started < len(range(*work.blocks))
        keeps_state = work.spec.seed is not None or work.spec.checked or work.spec.profile
        if outcome.faulted or not (outcome.unfinished or (has_more and keeps_state)):
            self._destroy(work.launch_id)
        return answer

    def _destroy(self, launch_id: int) -> None:
        if self._holds(launch_id):
            self.native.spmd_launch_destroy(self._launches.pop(launch_id)[0])
