"""aclrtReduceAsync: a copy that combines its source with what the destination holds."""

from __future__ import annotations

import functools

from host_runtime.aclrt.operands import MemoryTask, find_in_gm
from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Operand, Rows
from host_runtime.streams.tasks import Step, TaskRunner, Touch
from workers.abi import Access

_OPERATIONS = {10: "add", 11: "maximum", 12: "minimum"}
"""NumPy's name for each aclrtReduceKind."""
_EQUAL = 13

_TYPES = {0: ("float32", 4), 1: ("float16", 2), 2: ("int8", 1), 3: ("int32", 4), 6: ("int16", 2), 27: ("bfloat16", 2)}
"""The name and the size of each aclDataType that both chips take."""
_TYPES_OF_3510 = {8: ("uint32", 4)}


class _Reduce(MemoryTask):
    def __init__(self, target: Operand, source: Operand, size: int, operation: str, type_name: str) -> None:
        super().__init__(Touch(target, Access.ATOMIC, size), Touch(source, Access.READ, size))
        self.size, self._operation, self._type_name = size, operation, type_name

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        import ml_dtypes  # these are slow to import, and few programs get here
        import numpy as np

        self.check_operands(scheduler.memory)
        dtype = np.dtype(getattr(ml_dtypes, self._type_name, self._type_name))
        target, source = (touch.operand.address for touch in self.touches)
        old, new = (np.frombuffer(scheduler.memory.read(start, self.size), dtype) for start in (target, source))
        with np.errstate(all="ignore"):
            result = getattr(np, self._operation)(old, new)
        scheduler.memory.upload(target, result.view(np.uint8).data, Rows(self.size))
        scheduler.gm_written()
        return Step.DONE


class Reductions:
    def __init__(self, state: RuntimeState) -> None:
        self._state = state

    def aclrtReduceAsync(self, target: int, source: int, size: int, kind: int, data_type: int, handle: int) -> None:
        stream = self._state.stream(handle)
        types = _TYPES | _TYPES_OF_3510 if self._state.device.arch == 3510 else _TYPES
        if kind == _EQUAL:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_RT_MEMCPY_SDMA_AUTOMATIC_EQUAL is not emulated")
        if kind not in _OPERATIONS or data_type not in types:
            message = f"this chip cannot reduce the aclDataType {data_type} with the aclrtReduceKind {kind}"
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, message)
        type_name, element = types[data_type]
        if size <= 0 or size % element:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"count is {size} bytes, and an element has {element}")
        into = find_in_gm(self._state, stream, "destination", target, size)
        out_of = find_in_gm(self._state, stream, "source", source, size)
        self._state.submit(stream, functools.partial(_Reduce, into, out_of, size, _OPERATIONS[kind], type_name))
