"""The two phases of an aclnn function, and the executor that leads from the first to the second."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from host_runtime.errors import CallError, Code, refusal
from host_runtime.findings import Detail, Finding, count
from host_runtime.streams.callers import Call
from host_runtime.user_process.clients import Caller
from spmd_ascend.operators.aclnn import operands, signatures
from spmd_ascend.operators.aclnn.argument_calls import AclTensor, AclTensorList, invalid
from spmd_ascend.operators.aclnn.handles import Handles, Held
from spmd_ascend.operators.aclnn.launches import Launches, Prepared
from spmd_ascend.operators.aclnn.operands import Operand, Operands
from spmd_ascend.operators.aclnn.signatures import FirstPhase
from spmd_ascend.operators.calls import Refused
from spmd_ascend.operators.operator import Operator

_USED = "used, and serves only one launch unless aclSetAclOpExecutorRepeatable is called first"

_Groups = Sequence[Sequence[Operand]]


@dataclass(eq=False)
class _Executor(Held):
    c_name = "aclOpExecutor"
    operator_name: str
    operands: Operands
    prepared: Prepared | None
    made_by: Call
    is_repeatable: bool = False

    @property
    def workspace_bytes(self) -> int:
        return self.prepared.plan.workspace_bytes if self.prepared else 0


class ExecutorCalls:
    """A method with a C function's name is that function. The generated functions come to the first two."""

    def __init__(self, caller: Caller, handles: Handles, launches: Launches) -> None:
        self._state, self._handles, self._launches = caller.host.contexts, handles, launches

    def prepare_operator(self, origin: bytes, name: bytes, declared: bytes, values: Sequence[bytes]) -> tuple[int, int]:
        """Returns the size of the workspace, and the executor."""
        self._state.current()
        operator = self._launches.find(name.decode(), origin)
        phase = _phase_of(operator, declared.decode())
        assert operator
        try:
            given = operands.read(operator.definition, phase, values, self._handles)
        except Refused as error:
            raise CallError(Code.ACLNN_ERR_PARAM_INVALID, error.findings) from None
        executor = _Executor(name.decode(), given, self._launches.prepare(operator, given), self._state.thread.call)
        return executor.workspace_bytes, self._handles.add(executor)

    def execute_operator(self, name: bytes, workspace: int, size: int, handle: int, stream: int) -> None:
        executor = self._executor(handle)
        if executor.operator_name != name.decode():
            message = f"the executor is one of {executor.operator_name}"
            raise refusal(Code.ACLNN_ERR_PARAM_INVALID, message, executor.made_by.detail("it was made at"))
        if size < executor.workspace_bytes or (executor.workspace_bytes and not workspace):
            status = Code.ACLNN_ERR_PARAM_INVALID if workspace else Code.ACLNN_ERR_PARAM_NULLPTR
            problem = f"workspaceSize is {size}" if workspace else "the workspace is null"
            message = f"{problem}, and the operator needs {count(executor.workspace_bytes, 'byte')}"
            raise refusal(status, message, executor.made_by.detail("it asked for those at"))
        if not executor.is_repeatable:
            self._handles.end(handle, _USED)
        if executor.prepared:
            self._launches.launch(executor.prepared, executor.operands, workspace, stream)

    def _executor(self, handle: int) -> _Executor:
        return self._handles.get(handle, _Executor, "the executor")

    def aclSetAclOpExecutorRepeatable(self, executor: int) -> None:
        self._executor(executor).is_repeatable = True

    def aclDestroyAclOpExecutor(self, executor: int) -> None:
        """The manual's example destroys one that its launch has used up."""
        if self._handles.fate_of(executor) != _USED:
            self._handles.destroy(executor, _Executor, "the executor")

    # Other addresses for the next launch

    def aclSetInputTensorAddr(self, executor: int, index: int, tensor: int, address: int) -> None:
        self._move_tensor(self._executor(executor).operands.inputs, index, tensor, address)

    def aclSetOutputTensorAddr(self, executor: int, index: int, tensor: int, address: int) -> None:
        self._move_tensor(self._executor(executor).operands.outputs, index, tensor, address)

    def aclSetTensorAddr(self, executor: int, index: int, tensor: int, address: int) -> None:
        given = self._executor(executor).operands
        self._move_tensor(given.inputs + given.outputs, index, tensor, address)

    def aclSetDynamicInputTensorAddr(self, executor: int, index: int, member: int, tensors: int, address: int) -> None:
        self._move_member(self._executor(executor).operands.inputs, index, member, tensors, address)

    def aclSetDynamicOutputTensorAddr(self, executor: int, index: int, member: int, tensors: int, address: int) -> None:
        self._move_member(self._executor(executor).operands.outputs, index, member, tensors, address)

    def aclSetDynamicTensorAddr(self, executor: int, index: int, member: int, tensors: int, address: int) -> None:
        given = self._executor(executor).operands
        self._move_member(given.inputs + given.outputs, index, member, tensors, address)

    def _move_tensor(self, groups: _Groups, index: int, tensor: int, address: int) -> None:
        """A parameter that was left out keeps its place in the count."""
        places: list[Operand | None] = []
        for group in groups:
            places.extend(group if group else [None])
        chosen = places[index] if index < len(places) else None
        self._move(groups, chosen, f"the index {index}", tensor, address)

    def _move_member(self, groups: _Groups, index: int, member: int, tensors: int, address: int) -> None:
        members = self._handles.get(tensors, AclTensorList, "the list").members
        is_in_range = index < len(groups) and member < min(len(groups[index]), len(members))
        if not is_in_range:
            raise invalid(f"the executor and the list have no tensor {member} of a parameter {index}")
        self._move(groups, groups[index][member], f"irIndex {index}", members[member], address)

    def _move(self, groups: _Groups, chosen: Operand | None, index: str, handle: int, address: int) -> None:
        tensor = self._handles.get(handle, AclTensor, "the tensor")
        if chosen is None or chosen.source is None:
            raise invalid(f"{index} stands for no tensor of the executor")
        roles = [operand.role for group in groups for operand in group if operand.source is tensor]
        if roles and chosen.source is not tensor:
            raise invalid(f"{index} stands for {chosen.role}, and the tensor is {roles[0]}")
        chosen.storage, tensor.view = address, tensor.view._replace(storage=address)


def _phase_of(operator: Operator | None, declared: str) -> FirstPhase:
    """The one that the program was built with, which an edit of the definition may have changed since."""
    details = [Detail(f"the program calls {declared}")]
    if operator:
        try:
            phases = signatures.first_phases(operator.definition)
        except ValueError:
            phases = ()
        for phase in phases:
            if phase.declaration == declared:
                return phase
        details.append(Detail("the operator is registered at", [operator.definition.location]))
    advice = "make its header again, with --operator or its own build, and then build the program again"
    message = f"the operator's definition no longer gives this function: {advice}"
    raise CallError(Code.ACLNN_ERR_INNER_FIND_KERNEL_ERROR, [Finding("acl", message, details, blames_machine=True)])
