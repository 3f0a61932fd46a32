"""Prepares and queues an operator's launch for a C++ program, and gives each failure its aclnn status."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from host_runtime.aclrt.operands import find_in_gm
from host_runtime.errors import CallError, Code, refusal
from host_runtime.findings import Detail, Finding, count, short_name
from host_runtime.gm import addresses
from host_runtime.gm.memory import Allocation
from host_runtime.streams.tasks import Stream
from host_runtime.user_process.clients import Caller
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.operators import calls, launching, variants
from spmd_ascend.operators.aclnn.argument_calls import contiguous_strides
from spmd_ascend.operators.aclnn.gathering import Gathering
from spmd_ascend.operators.aclnn.operands import Operand, Operands
from spmd_ascend.operators.aclnn.origins import Origin
from spmd_ascend.operators.kernels import BuiltKernel
from spmd_ascend.operators.operator import Operator, Plan


class RunsOperators(Protocol):
    """The operators of a run, with their kernels built for it. Both methods may be slow."""

    def find(self, name: str, carried: Origin | None) -> Operator | None: ...

    def kernel_for(self, operator: Operator, plan: Plan) -> BuiltKernel: ...


class Prepared(NamedTuple):
    plan: Plan
    built: BuiltKernel


@contextlib.contextmanager
def failing_with(status: Code) -> Iterator[None]:
    try:
        yield
    except CallError as error:
        raise CallError(status, error.findings) from None


class Launches:
    """For one process. Its methods are used inside a call of the host runtime, and raise AclError."""

    def __init__(self, caller: Caller, operators: RunsOperators) -> None:
        self._caller, self._host, self._operators = caller, caller.host, operators
        self._found: dict[tuple[str, bytes], Operator] = {}

    @contextlib.contextmanager
    def _building(self) -> Iterator[None]:
        """On a device, the operator would have been built before. So a run in which that fails cannot succeed."""
        try:
            with self._caller.waiting():
                yield
        except (CompileError, ValueError) as error:
            findings = error.findings if isinstance(error, CompileError) else [Finding("usage", str(error))]
            for finding in findings:
                self._caller.report(finding)
            failure = Finding("acl", "the operator could not be built", blames_machine=True)
            raise CallError(Code.ACLNN_ERR_INNER_FIND_KERNEL_ERROR, [failure]) from None

    def find(self, name: str, origin: bytes = b"") -> Operator | None:
        """`origin` is the JSON that the calling function carries, if it is a generated one."""
        if (name, origin) not in self._found:
            with self._building():
                operator = self._operators.find(name, Origin.from_json(origin) if origin else None)
            if operator is None:
                return None
            self._found[name, origin] = operator
            self._warn_of_own_layer(operator)
        return self._found[name, origin]

    def _warn_of_own_layer(self, operator: Operator) -> None:
        """Or its kernel might be blamed for an argument that it would never get on a device."""
        files = [file for part in ("op_api", "op_host/op_api") for file in operator.folder.glob(f"{part}/aclnn_*.cpp")]
        if layer := min(files, default=None):
            self._host.contexts.warn(
                f"{operator.definition.name} has an aclnn layer of its own, which is not emulated: its kernel gets "
                "the arguments as they are, with no broadcast or cast that the layer would make",
                Detail(f"the layer is {short_name(str(layer))}"),
            )

    def prepare(self, operator: Operator, operands: Operands) -> Prepared | None:
        """None if there is nothing to launch."""
        for operand in (operand for group in operands.inputs for operand in group):
            if operand.is_read_on_host and operand.storage:
                operand.tensor = dataclasses.replace(operand.tensor, values=self._values_of(operand))
        call = operands.call()
        with failing_with(Code.ACLNN_ERR_PARAM_INVALID):
            variants.matching(operator.definition, call)
        if not calls.needs_launch(operator.definition, call):
            return None
        with self._building():
            with failing_with(Code.ACLNN_ERR_INNER_TILING_ERROR):
                plan = operator.plan(call)
            with failing_with(Code.ACLNN_ERR_INNER_FIND_KERNEL_ERROR):
                built = self._operators.kernel_for(operator, plan)
        for warning in built.program.warnings:
            self._caller.report(warning)
        return Prepared(plan, built)

    def _values_of(self, operand: Operand) -> bytes:
        """This waits for no stream, and the checker is not told, as the tiling may not read them after all."""
        size = operand.tensor.nbytes
        with failing_with(Code.ACLNN_ERR_PARAM_INVALID):
            self._check_room(self._host.contexts.stream(0), operand.role, operand.storage, operand.skipped, size)
        with self._host.scheduler.unlocked():
            return bytes(self._host.memory.read(operand.address, size)) if size else b""

    def launch(self, prepared: Prepared, operands: Operands, workspace: int | None, handle: int) -> None:
        """With no `workspace`, the runtime provides one."""
        plan, stream = prepared.plan, self._host.contexts.stream(handle)
        with failing_with(Code.ACLNN_ERR_PARAM_INVALID):
            for operand in (operand for group in operands.inputs + operands.outputs for operand in group):
                if operand.content is None:
                    self._check_room(stream, operand.role, operand.storage, operand.skipped, operand.extent)
            if workspace is not None:
                self._check_room(stream, "the workspace", workspace, 0, plan.workspace_bytes)
        gathered = {
            operand: self._gathered(operand, operand.gathering, handle)
            for group in operands.inputs
            for operand in group
            if operand.gathering
        }
        sources = [
            [gathered[operand].start if operand in gathered else operand.in_gm() for operand in group]
            for group in operands.inputs
        ]
        targets = [[operand.address for operand in group] for group in operands.outputs]
        places = launching.Addresses(sources, targets, workspace, temporaries=list(gathered.values()))
        if launching.shape_table_bytes(plan.definition):
            self._launch_for_shapes(prepared, operands, places, handle)
        else:
            self._enqueue(prepared, places, handle)

    def _gathered(self, operand: Operand, gathering: Gathering, handle: int) -> Allocation:
        state = self._host.contexts
        gm = state.stream(handle).context.chip.gm
        copy = self._host.allocator.allocate_own(gm, bytes(operand.tensor.nbytes), state.thread.call)
        with failing_with(Code.ACLNN_ERR_INNER):
            gathering.enqueue(self._host, copy.start, operand.address, handle)
        return copy

    def _enqueue(self, prepared: Prepared, places: launching.Addresses, handle: int) -> None:
        with failing_with(Code.ACLNN_ERR_INNER):
            launching.enqueue(self._host, *prepared, places, handle)

    def _launch_for_shapes(
        self, prepared: Prepared, operands: Operands, places: launching.Addresses, handle: int
    ) -> None:
        """It waits for the kernel, so that the program can read the computed shapes from its own aclTensors."""
        state, size = self._host.contexts, launching.shape_table_bytes(prepared.plan.definition)
        stream = state.stream(handle)
        state.refuse_if_captured([stream])
        table = self._host.allocator.allocate_own(stream.context.chip.gm, bytes(size), state.thread.call)
        try:
            self._enqueue(prepared, places._replace(shapes=table.start), handle)
            state.synchronize([stream])
            content = bytes(self._host.memory.read(table.start, size))
        finally:
            self._host.allocator.release(table)
        with failing_with(Code.ACLNN_ERR_INNER):
            computed = launching.with_computed_shapes(*prepared, content)
        for group, tensors in zip(operands.outputs, computed, strict=True):
            for operand, tensor in zip(group, tensors, strict=False):
                if operand.source:
                    view, shape = operand.source.view, tensor.shape
                    operand.source.view = view._replace(shape=shape, strides=contiguous_strides(shape))

    def _check_room(self, stream: Stream, role: str, storage: int, skipped: int, size: int) -> None:
        if not size:
            return
        state, what = self._host.contexts, f"data of {role}"
        allocation = find_in_gm(state, stream, what, storage, 0).allocation
        start = storage + skipped
        if not allocation.start <= start <= allocation.start + allocation.extent - size:
            taken = f"{role} takes {count(size, 'byte')} from byte {start - allocation.start}"
            message = f"{taken} of an allocation that has {allocation.size}"
            details = addresses.allocated_at(allocation)
            raise refusal(Code.ACLNN_ERR_PARAM_INVALID, message, *details, kind="out-of-bounds")
        find_in_gm(state, stream, what, start, size)
