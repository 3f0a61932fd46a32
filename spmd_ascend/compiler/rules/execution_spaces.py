"""Decides where a kernel runs: on the scalar unit, or as SIMT threads.

Method: the vendor's compiler is told by a flag, but here the kernel's code says it. Its qualifiers, the API calls that
it reaches, and its use of `threadIdx` and its kin each allow only one space.

Source: the spaces, and what each may call, are from the vendor's manual. The inference is our own.

Leaves open: a kernel that shows no sign of either. That is built for both, and its launch decides.
"""

from __future__ import annotations

from enum import Enum

from host_runtime.device import Device
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES, ONLY_THREADS
from spmd_ascend.compiler.ir.unit import Unit

THREAD_VARIABLES = {f"@spmd_{name}": name for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")}


class ExecutionSpace(Enum):
    """Its name in a message, and the qualifiers of the functions that it may call."""

    SCALAR = ("a kernel's scalar code", "__aicore__", "__callee__")
    THREAD = ("a pure SIMT kernel", "__aicore__", "__simt_callee__", "__callee__")
    SIMT_VF = ("a SIMT vector function", "__simt_callee__", "__callee__")
    SIMD_VF = ("a SIMD vector function", "__simd_callee__", "__callee__")
    VECTOR_SCOPE = ("a __VEC_SCOPE__ block", "__aicore__", "__simd_callee__", "__callee__")

    def __init__(self, text: str, *callees: str) -> None:
        self.text, self.callees = text, callees


def spaces_of(unit: Unit, kernel: str, device: Device) -> list[ExecutionSpace]:
    """The spaces in which a kernel can run, the likelier first."""
    scalar, thread = ExecutionSpace.SCALAR, ExecutionSpace.THREAD
    tags = unit.tags[kernel]
    is_aicore = "__aicore__" in tags
    if ONLY_THREADS in tags:
        return [thread]

    def is_boundary(symbol: str) -> bool:
        return unit.is_vf(symbol) or (is_aicore and "__simt_callee__" in unit.tags[symbol])

    def is_only_for_threads(symbol: str) -> bool:
        return DEVICE_SPACES.intersection(unit.tags[symbol]) == {"__simt_callee__"}

    reached = unit.module.reachable([kernel], is_boundary)
    api_tags = {tag for symbol in reached if unit.is_emulators(symbol) for tag in unit.tags[symbol]}
    if "__vector__" in tags or "__mix__" in tags or "__aicore__" in api_tags or any(map(unit.is_vf, reached)):
        return [scalar]
    if "__simt_callee__" in api_tags or (not is_aicore and any(map(is_only_for_threads, reached))):
        return [thread]
    if not THREAD_VARIABLES.keys().isdisjoint(reached) or "__launch_bounds__" in tags or "__maxnreg__" in tags:
        return [thread]
    if not device.simt:
        return [scalar]
    return [scalar, thread] if is_aicore else [thread, scalar]
