"""Queues the launch of a planned call, with the arguments that the vendor's framework gives a kernel.

Those are the inputs, the outputs, a table for the shapes that the kernel computes if there are any, the workspace, and
the tiling data. A list of tensors is one pointer to a description of it in GM.
"""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Sequence
from typing import NamedTuple

from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail, count
from host_runtime.gm.memory import Allocation
from host_runtime.host import Host
from host_runtime.launches import rules
from host_runtime.program import Kernel
from spmd_ascend.operators.calls import Tensor, Tensors
from spmd_ascend.operators.definition import Definition, Presence
from spmd_ascend.operators.kernels import BuiltKernel
from spmd_ascend.operators.operator import Plan
from workers.abi import SYSTEM_WORKSPACE_BYTES

_WORD = struct.Struct("<Q")
_SHAPE_SLOT = struct.Struct("<9Q")
"""The rank and up to eight sizes."""
_WIDE_SIZES_FLAG = 1 << 31


class Addresses(NamedTuple):
    """`inputs` and `outputs` are nested as the call's tensors are. An input may be bytes, which are then put in GM.

    `workspace` is the start of all that the plan asks for. Its system's part is never touched, so it need not exist.
    If it is None, the launch gets one of its own.
    `shapes` has room for `shape_table_bytes`, or is 0 if the caller will not read the computed shapes.
    `temporaries` are the runtime's own allocations among those, which are freed after the launch.
    """

    inputs: Sequence[Sequence[int | bytes]]
    outputs: Sequence[Sequence[int]]
    workspace: int | None
    shapes: int = 0
    temporaries: Sequence[Allocation] = ()


def system_bytes(plan: Plan) -> int:
    """How much of the workspace comes before the kernel's part. A smaller one cannot have that reserve in it."""
    return SYSTEM_WORKSPACE_BYTES if plan.workspace_bytes >= SYSTEM_WORKSPACE_BYTES else 0


def shape_table_bytes(definition: Definition) -> int:
    return _SHAPE_SLOT.size * sum(output.shape_is_computed for output in definition.outputs)


def computed_shapes(table: bytes) -> list[tuple[int, ...]]:
    """For each output whose shape the kernel computes."""
    return [tuple(sizes[: rank & (_WIDE_SIZES_FLAG - 1)]) for rank, *sizes in _SHAPE_SLOT.iter_unpack(table)]


def with_computed_shapes(plan: Plan, built: BuiltKernel, table: bytes) -> Tensors:
    """The call's outputs, as the kernel's table has them. Raises CallError."""
    shapes = iter(computed_shapes(table))
    outputs = []
    for output, tensors in zip(plan.definition.outputs, plan.call.outputs, strict=True):
        shape = next(shapes) if output.shape_is_computed else None
        if shape is not None and tensors:
            computed = dataclasses.replace(tensors[0], shape=shape)
            if computed.size > tensors[0].size:
                message = f"the kernel says that {output.name} is {computed}, and it has room for only {tensors[0]}"
                where = Detail(f"{built.kernel.name} is defined at", [built.kernel.location])
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, where, kind="out-of-bounds")
            tensors = (computed,)
        outputs.append(tensors)
    return tuple(outputs)


def enqueue(host: Host, plan: Plan, built: BuiltKernel, addresses: Addresses, stream: int) -> None:
    """Use this inside a call of the host runtime. It returns once the launch is queued."""
    tiling, kernel = plan.tiling, built.kernel
    arguments = _arguments(plan, addresses)
    _check_parameters(plan.definition, kernel, len(arguments))
    if tiling.schedule_mode:
        kernel = dataclasses.replace(kernel, batch=True)
    parts = [(tiling.blocks, 1, 1), (_dynamic_ub_bytes(plan, kernel), 1, 1), (stream, 1, 1)]
    config = rules.configure(kernel, parts, True, host.device, tiling.key)
    if tiling.ub_bytes is None:
        config = config.without_ub_size()
    gm = host.contexts.stream(stream).context.chip.gm
    copies = list(addresses.temporaries)

    def in_gm(argument: int | bytes) -> int:
        if isinstance(argument, int):
            return argument
        copies.append(host.allocator.allocate_own(gm, argument, host.contexts.thread.call))
        return copies[-1].start

    def release() -> None:
        while copies:
            host.allocator.release(copies.pop())

    try:
        pointers = list(map(in_gm, arguments))
        config = dataclasses.replace(config, user_workspace=pointers[-2])
        _initialise_outputs(host, plan, addresses, stream)
        packed = b"".join(map(_WORD.pack, pointers[: len(kernel.parameters)])).ljust(kernel.argument_bytes, b"\0")
        host.launcher.launch(built.program, kernel, config, packed, release=release)
    except AclError:
        release()
        raise


def _dynamic_ub_bytes(plan: Plan, kernel: Kernel) -> int:
    """SetLocalMemorySize gives all the UB that is not the DCache's, and only a kernel with SIMT has one."""
    entry = kernel.entries[0]
    return max((plan.tiling.ub_bytes or 0) - entry.static_bytes, 0) if entry.uses_simt else 0


def _arguments(plan: Plan, addresses: Addresses) -> list[int | bytes]:
    """Each is a pointer, or the bytes that one is to point to."""
    definition, call = plan.definition, plan.call
    arguments: list[int | bytes] = []
    all_starts: list[Sequence[int | bytes]] = [*addresses.inputs, *addresses.outputs]
    for parameter, tensors, starts in zip(definition.parameters, call.inputs + call.outputs, all_starts, strict=True):
        pointers = [start for start in starts if isinstance(start, int)]
        if parameter.presence is Presence.DYNAMIC and len(pointers) == len(starts):
            arguments.append(_list_description(tensors, pointers))
        else:
            arguments.append(starts[0] if starts else 0)
    if table_bytes := shape_table_bytes(definition):
        arguments.append(addresses.shapes or bytes(table_bytes))
    # A kernel's workspace is never null, and one byte is too small for any use.
    own_bytes = plan.workspace_bytes - system_bytes(plan)
    if own_bytes and addresses.workspace is not None:
        arguments.append(addresses.workspace + system_bytes(plan))
    else:
        arguments.append(bytes(own_bytes or 1))
    data = plan.tiling.data
    return [*arguments, data + bytes(_WORD.size - len(data) % _WORD.size)]


def _list_description(tensors: Sequence[Tensor], starts: Sequence[int]) -> bytes:
    """In the form that ListTensorDesc reads."""
    shapes = [word for index, tensor in enumerate(tensors) for word in _shape_words(index, tensor.shape)]
    return b"".join(map(_WORD.pack, [(1 + len(shapes)) * _WORD.size, *shapes, *starts]))


def _shape_words(index: int, shape: Sequence[int]) -> list[int]:
    return [index << 32 | len(shape), *(shape or [0])]


def _check_parameters(definition: Definition, kernel: Kernel, expected: int) -> None:
    """A kernel may leave out the tiling data, and then the workspace too."""
    are_pointers = all(parameter.type.size == _WORD.size for parameter in kernel.parameters)
    if not are_pointers or not expected - 2 <= len(kernel.parameters) <= expected:
        names = [parameter.name for parameter in definition.parameters]
        names += ["the computed shapes"] if shape_table_bytes(definition) else []
        raise rules.refused(
            kernel,
            f"it has {count(len(kernel.parameters), 'parameter')}, and the definition gives it {expected} pointers",
            Detail(f"those are {', '.join(names)}, the workspace and the tiling data", [definition.location]),
        )


def _initialise_outputs(host: Host, plan: Plan, addresses: Addresses, stream: int) -> None:
    for output, tensors, starts in zip(plan.definition.outputs, plan.call.outputs, addresses.outputs, strict=True):
        if output.initial_values and (element := output.initial_values[plan.variant]):
            for tensor, start in zip(tensors, starts, strict=True):
                host.copies.fill(start, tensor.nbytes, element, tensor.nbytes, stream)
