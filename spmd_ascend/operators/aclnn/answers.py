"""The operators of one run, and the objects that answer each of its processes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from host_runtime.errors import Code
from host_runtime.program import Program
from host_runtime.user_process.clients import Caller
from spmd_ascend.bindings.calls import Variant
from spmd_ascend.compiler.request import Request
from spmd_ascend.operators.aclnn.argument_calls import ArgumentCalls
from spmd_ascend.operators.aclnn.catalogue import Catalogue
from spmd_ascend.operators.aclnn.executor_calls import ExecutorCalls
from spmd_ascend.operators.aclnn.handles import Handles
from spmd_ascend.operators.aclnn.launches import Launches
from spmd_ascend.operators.aclnn.named_calls import NamedCalls
from spmd_ascend.operators.aclnn.origins import Origin
from spmd_ascend.operators.kernels import BuiltKernel
from spmd_ascend.operators.operator import Operator, Plan


class Answers:
    """`how` says which variant of the kernels the run needs. `built` is told of each program that it uses."""

    def __init__(self, catalogue: Catalogue, how: Request, built: Callable[[Program], None]) -> None:
        self._catalogue, self._built = catalogue, built
        self._variant = Variant(*(getattr(how, name) for name in Variant._fields))

    def find(self, name: str, carried: Origin | None) -> Operator | None:
        return self._catalogue.find(name, carried, self._variant.device)

    def kernel_for(self, operator: Operator, plan: Plan) -> BuiltKernel:
        built = operator.kernel_for(plan, self._variant)
        self._built(built.program)
        return built

    def for_process(self, caller: Caller) -> Sequence[object]:
        handles = Handles(caller.host.contexts, Code.ACLNN_ERR_PARAM_NULLPTR, Code.ACLNN_ERR_PARAM_INVALID)
        launches = Launches(caller, self)
        return ArgumentCalls(handles), ExecutorCalls(caller, handles, launches), NamedCalls(caller, launches)
