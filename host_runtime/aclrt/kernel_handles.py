"""The calls that find a kernel in a binary, collect its arguments, and launch it by its handle."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime.aclrt.allocation import Allocator
from host_runtime.aclrt.launcher import Launcher
from host_runtime.aclrt.operands import find_in_gm
from host_runtime.aclrt.state import RuntimeState, look_up
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import count
from host_runtime.gm.memory import Allocation
from host_runtime.launches import arguments, rules
from host_runtime.launches.launch import Launch
from host_runtime.program import Kernel, Program
from host_runtime.streams.tasks import Touch
from workers.abi import Access

_BATCH_MODE, _DYNAMIC_UB_BYTES, _BLOCK_OFFSET, _TIMEOUT_S, _TIMEOUT_US = 1, 2, 4, 7, 8
_ATTRIBUTES = range(1, 10)
"""The values of aclrtLaunchKernelAttrId. Those that have no name here change no result."""

_POINTER_BYTES = 8


class Function(NamedTuple):
    program: Program
    kernel: Kernel


@dataclass(eq=False)
class _Parameter:
    """A placeholder has no `value`. Its `buffer` is pinned memory that the program fills."""

    value: bytes | None
    buffer: Allocation | None = None


@dataclass
class _ArgumentList:
    parameters: dict[int, _Parameter] = field(default_factory=dict)
    is_final: bool = False


class KernelHandles:
    """An `attributes` is the id and then the value of each attribute in an aclrtLaunchKernelCfg."""

    def __init__(self, state: RuntimeState, allocator: Allocator, launcher: Launcher) -> None:
        self._state, self._allocator, self._launcher = state, allocator, launcher
        self._binaries: dict[int, Program] = {}
        self._functions: dict[int, Function] = {}
        self._function_handles: dict[tuple[int, str], int] = {}
        """By the id() of a function's program, and its kernel's key."""
        self._argument_lists: dict[int, _ArgumentList] = {}

    # Binaries and functions

    def add_binary(self, program: Program) -> int:
        handle = self._state.new_handle()
        self._binaries[handle] = program
        return handle

    def aclrtBinaryUnLoad(self, handle: int) -> None:
        program = look_up(self._binaries, handle, "binary")
        del self._binaries[handle]
        for kernel in program.kernels:
            self._functions.pop(self._function_handles.pop((id(program), kernel.key), 0), None)

    def aclrtBinaryGetFunction(self, handle: int, name: bytes) -> int:
        program, wanted = look_up(self._binaries, handle, "binary"), name.decode(errors="replace")
        found = {kernel.location: kernel for kernel in program.kernels if kernel.name == wanted}
        if len(found) != 1:
            names = ", ".join(kernel.name for kernel in program.kernels)
            message = f"the binary has {count(len(found), 'kernel')} named {wanted} (there are: {names})"
            raise refusal(Code.ACL_ERROR_RT_SYMBOL_NOT_FOUND, message)
        return self.handle_of(program, found.popitem()[1])

    def handle_of(self, program: Program, kernel: Kernel) -> int:
        handle = self._function_handles.setdefault((id(program), kernel.key), self._state.new_handle())
        self._functions[handle] = Function(program, kernel)
        return handle

    def function(self, handle: int) -> Function:
        self._state.check_caller()
        return look_up(self._functions, handle, "function")

    def aclrtGetFunctionName(self, handle: int) -> str:
        return self.function(handle).kernel.name

    # Lists of arguments

    def aclrtKernelArgsInit(self, function: int) -> int:
        self.function(function)
        handle = self._state.new_handle()
        self._argument_lists[handle] = _ArgumentList()
        return handle

    def _list(self, handle: int) -> _ArgumentList:
        return look_up(self._argument_lists, handle, "list of arguments")

    def _append(self, list_handle: int, parameter: _Parameter) -> int:
        listed, handle = self._list(list_handle), self._state.new_handle()
        if listed.is_final:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "aclrtKernelArgsFinalize has already closed the list")
        listed.parameters[handle] = parameter
        return handle

    def aclrtKernelArgsAppend(self, list_handle: int, value: bytes) -> int:
        if not value:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the value is null or has no bytes")
        return self._append(list_handle, _Parameter(value))

    def aclrtKernelArgsAppendPlaceHolder(self, list_handle: int) -> int:
        return self._append(list_handle, _Parameter(None))

    def aclrtKernelArgsGetPlaceHolderBuffer(self, list_handle: int, handle: int, size: int) -> int:
        parameter = look_up(self._list(list_handle).parameters, handle, "parameter")
        if parameter.value is not None or parameter.buffer or size <= 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "it takes a size, and a placeholder that has no buffer yet")
        parameter.buffer = self._allocator.allocate(self._state.memory.pinned, size)
        return parameter.buffer.start

    def aclrtKernelArgsParaUpdate(self, list_handle: int, handle: int, value: bytes) -> None:
        parameter = look_up(self._list(list_handle).parameters, handle, "parameter")
        if parameter.value is None or len(value) != len(parameter.value):
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the parameter is a placeholder, or has another size")
        parameter.value = value

    def aclrtKernelArgsFinalize(self, list_handle: int) -> None:
        self._list(list_handle).is_final = True

    # Launches

    def aclrtLaunchKernelWithConfig(
        self, function: int, blocks: int, stream: int, attributes: Sequence[int], list_handle: int
    ) -> None:
        kernel, listed = self.function(function).kernel, self._list(list_handle)
        if not listed.is_final:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "call aclrtKernelArgsFinalize before the launch")
        values, placeholders = [], {}
        for index, parameter in enumerate(listed.parameters.values()):
            values.append(parameter.value or bytes(_POINTER_BYTES))
            if parameter.buffer:
                placeholders[index] = bytes(self._state.memory.read(parameter.buffer.start, parameter.buffer.size))
            elif parameter.value is None:
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"argument {index + 1} is a placeholder with no buffer")
        self._launch(function, blocks, stream, attributes, arguments.fitted(kernel, values), placeholders)

    def aclrtLaunchKernelWithArgsArray(
        self, function: int, blocks: int, stream: int, attributes: Sequence[int], values: Sequence[bytes]
    ) -> None:
        self._launch(function, blocks, stream, attributes, arguments.fitted(self.function(function).kernel, values))

    def aclrtLaunchKernelWithHostArgs(
        self, function: int, blocks: int, stream: int, attributes: Sequence[int], given: bytes, offsets: Sequence[int]
    ) -> None:
        """`offsets` has two for each placeholder: that of its pointer, and that of its data, which runs to the next."""
        kernel = self.function(function).kernel
        pointer_offsets, starts = arguments.struct_offsets(kernel), sorted({*offsets[1::2], len(given)})
        placeholders = {}
        for pointer, start in zip(offsets[0::2], offsets[1::2], strict=True):
            if pointer not in pointer_offsets or start >= len(given):
                message = f"a placeholder has the offsets {pointer} and {start}, which are no parameter and no data"
                raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message)
            placeholders[pointer_offsets.index(pointer)] = given[start : starts[starts.index(start) + 1]]
        self._launch(function, blocks, stream, attributes, arguments.from_struct(kernel, given), placeholders)

    def aclrtLaunchKernel(self, function: int, blocks: int, address: int, size: int, stream: int) -> None:
        self.aclrtLaunchKernelV2(function, blocks, address, size, (), stream)

    def aclrtLaunchKernelV2(
        self, function: int, blocks: int, address: int, size: int, attributes: Sequence[int], stream: int
    ) -> None:
        """The arguments lie in GM, where earlier work of the stream may still write them."""
        kernel, memory = self.function(function).kernel, self._state.memory
        operand = find_in_gm(self._state, self._state.stream(stream), "argsData", address, size)

        def read_late(launch: Launch) -> None:
            launch.touches = [Touch(operand, Access.READ, size)] if size else []
            launch.read_arguments = lambda: _packed(kernel, arguments.from_struct(kernel, memory.read(address, size)))

        self._launch(function, blocks, stream, attributes, arguments.from_struct(kernel, bytes(size)), adjust=read_late)

    def _launch(
        self,
        function: int,
        blocks: int,
        stream: int,
        attributes: Sequence[int],
        values: list[bytes],
        placeholders: dict[int, bytes] | None = None,
        adjust: Callable[[Launch], None] | None = None,
    ) -> None:
        """`values` has the bytes of each parameter. `placeholders` has data in GM for some to point to, by index."""
        (program, kernel), chosen = self.function(function), _checked_attributes(attributes)
        if _BATCH_MODE in chosen:
            kernel = dataclasses.replace(kernel, batch=bool(chosen[_BATCH_MODE]))
        parts = [(blocks, 1, 1), (chosen.get(_DYNAMIC_UB_BYTES, 0), 1, 1), (stream, 1, 1)]
        config = rules.configure(kernel, parts, True, self._state.device)
        gm = self._state.stream(stream).context.chip.gm
        copies: list[Allocation] = []

        def adjust_all(launch: Launch) -> None:
            if _TIMEOUT_S in chosen or _TIMEOUT_US in chosen:
                microseconds = chosen.get(_TIMEOUT_US, 0) + chosen.get(_TIMEOUT_S, 0) * 1_000_000
                launch.execution_limit_ns = microseconds * 1000 or None
            if adjust:
                adjust(launch)

        release = functools.partial(self._release_all, copies)
        try:
            for index, content in (placeholders or {}).items():
                copies.append(self._allocator.allocate_own(gm, content, self._state.thread.call))
                values[index] = copies[-1].start.to_bytes(_POINTER_BYTES, "little")
            self._launcher.launch(program, kernel, config, _packed(kernel, values), adjust_all, release)
        except AclError:
            release()
            raise

    def _release_all(self, copies: list[Allocation]) -> None:
        while copies:
            self._allocator.release(copies.pop())


def _packed(kernel: Kernel, values: Sequence[bytes]) -> bytes:
    packed = bytearray(kernel.argument_bytes)
    for parameter, value in zip(kernel.parameters, values, strict=True):
        packed[parameter.offset : parameter.offset + parameter.type.size] = value[: parameter.type.size]
    return bytes(packed)


def _checked_attributes(attributes: Sequence[int]) -> dict[int, int]:
    chosen = dict(zip(attributes[0::2], attributes[1::2], strict=True))
    if unknown := chosen.keys() - set(_ATTRIBUTES):
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"{min(unknown)} is not an aclrtLaunchKernelAttrId")
    if chosen.get(_BLOCK_OFFSET):
        raise refusal(
            Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_RT_LAUNCH_KERNEL_ATTR_BLOCKDIM_OFFSET is not emulated"
        )
    if _TIMEOUT_S in chosen and _TIMEOUT_US in chosen:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, "a launch takes a timeout in seconds or in microseconds, not both")
    return chosen
