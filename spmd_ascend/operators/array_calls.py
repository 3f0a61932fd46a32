"""Runs one call of an operator on arrays: copies them to GM, launches, waits, and copies the outputs back."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_runtime import interrupts
from host_runtime.errors import AclError, SetupError
from spmd_ascend.bindings.handles import DevicePointer
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.operators import arrays, launching
from spmd_ascend.operators.calls import Call, Tensor, needs_launch
from spmd_ascend.operators.definition import Presence
from spmd_ascend.operators.kernels import BuiltKernel
from spmd_ascend.operators.operator import Operator, Plan

Arrays = Sequence[Sequence[NDArray[Any]]]
"""They are nested as a call's tensors are."""


def run(
    runtime: Runtime, operator: Operator, call: Call, inputs: Arrays, outputs: Arrays = ()
) -> tuple[tuple[NDArray[Any], ...], ...]:
    """Returns new arrays. An output starts as the input of its name, as what `outputs` has for it, or unwritten."""
    with as_a_call_of(runtime, operator):
        plan = operator.plan(call)
        if not needs_launch(operator.definition, call):
            return tuple(tuple(map(_empty, tensors)) for tensors in call.outputs)
        built = operator.kernel_for(plan, runtime._variant)
    with contextlib.closing(_Buffers(runtime)) as buffers:
        return _launch(runtime, plan, built, buffers, inputs, outputs)


def _empty(tensor: Tensor) -> NDArray[Any]:
    return np.empty(tensor.shape, arrays.dtype_of(tensor.type))


@contextlib.contextmanager
def as_a_call_of(runtime: Runtime, operator: Operator) -> Iterator[None]:
    """For the host side's work and for builds. No timeout counts them, and a command hears of their failure."""
    try:
        with runtime._time_stopped():
            yield
    except AclError:
        with runtime._call(operator.definition.name):
            raise


class _Buffers:
    """The GM of one call."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pointers: list[DevicePointer] = []

    def unwritten(self, size: int) -> DevicePointer:
        self._pointers.append(self._runtime.aclrtMalloc(max(size, 1)))
        return self._pointers[-1]

    def holding(self, array: NDArray[Any]) -> DevicePointer:
        flat = arrays.packed(array)
        pointer = self.unwritten(flat.nbytes)
        if flat.nbytes:
            self._runtime.aclrtMemcpy(pointer, flat)
        return pointer

    def read(self, pointer: DevicePointer, tensor: Tensor) -> NDArray[Any]:
        flat = arrays.room_for(tensor)
        if flat.nbytes:
            self._runtime.aclrtMemcpy(flat, pointer)
        return arrays.unpacked(flat, tensor)

    def close(self) -> None:
        with interrupts.cleaning_up(), contextlib.suppress(AclError, SetupError):  # the Runtime may have closed
            for pointer in self._pointers:
                self._runtime.aclrtFree(pointer)


def _launch(
    runtime: Runtime, plan: Plan, built: BuiltKernel, buffers: _Buffers, inputs: Arrays, outputs: Arrays
) -> tuple[tuple[NDArray[Any], ...], ...]:
    definition = plan.definition
    sources = [list(map(buffers.holding, given)) for given in inputs]
    in_place = {parameter.name: pointers for parameter, pointers in zip(definition.inputs, sources, strict=True)}
    targets = []
    for index, (output, tensors) in enumerate(zip(definition.outputs, plan.call.outputs, strict=True)):
        started = in_place.get(output.name) or list(map(buffers.holding, outputs[index] if outputs else ()))
        targets.append(started or [buffers.unwritten(tensor.nbytes) for tensor in tensors])
    reserve = launching.system_bytes(plan)
    workspace = buffers.unwritten(plan.workspace_bytes - reserve).address - reserve
    table = np.zeros(launching.shape_table_bytes(definition), np.uint8)
    shapes = buffers.holding(table) if table.size else None
    addresses = launching.Addresses(_starts(sources), _starts(targets), workspace, shapes.address if shapes else 0)

    with runtime._wait(definition.name) as host:
        if host.contexts.stream(0).recorder:
            raise ValueError(f"{definition.name} is called on arrays, and so cannot go into a graph")
        if id(built.program) not in runtime._programs:
            for warning in built.program.warnings:
                runtime._observer.report(warning)
        runtime._note_use(built.program)
        if host.checker:
            for output, starts in zip(definition.outputs, addresses.outputs, strict=True):
                is_list = output.presence is Presence.DYNAMIC
                for index, start in enumerate(starts):
                    host.checker.expects_output(start, f"{output.name}[{index}]" if is_list else output.name)
        with runtime._ending_launches():
            launching.enqueue(host, plan, built, addresses, stream=0)
            host.contexts.aclrtSynchronizeStream(0)

    all_tensors = plan.call.outputs
    if shapes:
        runtime.aclrtMemcpy(table, shapes)
        with runtime._call(definition.name):
            all_tensors = launching.with_computed_shapes(plan, built, table.tobytes())
    results = tuple(
        tuple(map(buffers.read, pointers, tensors)) for pointers, tensors in zip(targets, all_tensors, strict=True)
    )
    with runtime._wait(definition.name):  # it raises what a check has found in those copies
        return results


def _starts(pointers: Sequence[Sequence[DevicePointer]]) -> list[list[int]]:
    return [[pointer.address for pointer in of_parameter] for of_parameter in pointers]
