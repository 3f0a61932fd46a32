"""Generates the code between a call and the function that it starts elsewhere: kernels, and vector functions (VFs).

Method: arguments travel as packed bytes. Clang has already split a kernel's parameters as the ABI demands, and its
prologue puts each together again in a variable. So the host's stub is that prologue, followed by a copy out of the
variables. On the device, the prologue is followed by a copy into them. Python sees only the source's own types.

Source: our own.

Leaves alone: what a pointer among the arguments points to. Only the pointer is copied.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from host_runtime.findings import Detail
from host_runtime.program import Field
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import CompileError, broken_rule
from spmd_ascend.compiler.ir.debug_info import DebugInfo, add_glue_scope, text_of
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import ragged_rows
from workers.abi import KERNEL_KEY_BYTES, KERNEL_MARK, VfKind

ARGUMENTS = "%spmd.arguments"


class SimtVf(NamedTuple):
    thread_bound: int
    kind: VfKind


class Parameter(NamedTuple):
    """Its `field` in the packed bytes, the `address` of its variable, and the debug `record` that declares that."""

    field: Field
    address: str
    record: str


def symbol(role: str, key: str) -> str:
    """That of a function that is generated for a kernel or VF. No name in a program has such dots."""
    return f"@spmd.{role}.{key}"


def kernel_parameters(debug: DebugInfo, kernel: ir.Function) -> list[Parameter]:
    parameters, offset = [], 0
    for address, node, record in debug.variables(kernel):
        if "arg" in node:
            type_ = debug.describe(debug.node(node["type"]))
            name = text_of(node, "name") or f"#{node['arg']}"
            parameters.append(Parameter(Field(name, offset, type_), address, record))
            offset += type_.size + -type_.size % 8
    return parameters


def packed_size(parameters: Sequence[Parameter]) -> int:
    return max((field.offset + field.type.size for field, _, _ in parameters), default=0)


def _start(module: ir.Module, header: str) -> tuple[ir.Function, str]:
    """What is inlined into a function keeps its lines only if that function has some, so it gets one."""
    module.declare(ir.MEMCPY_DECLARATION)
    scope, line = add_glue_scope(module)
    return ir.Function(f"{header} !dbg {scope}", "entry:\n"), f", !dbg {line}"


def start_function(module: ir.Module, name: str) -> tuple[ir.Function, str]:
    """An empty function for the engine to call, not yet in the module, and the debug suffix for its code."""
    return _start(module, _work_header(name))


def _generate(module: ir.Module, header: str, instructions: Sequence[str]) -> None:
    function, line = _start(module, header)
    function.blocks[0].instructions += (instruction + line for instruction in [*instructions, "ret void"])
    module.add(function)


def _work_header(name: str) -> str:
    return f'define void {name}(ptr {ARGUMENTS}) nounwind uwtable "frame-pointer"="all" "disable-tail-calls"="true"'


def make_host_stubs(host: Unit, on_device: Mapping[str, Sequence[Parameter]], keys: Mapping[str, str]) -> None:
    """Replaces each kernel in the host's module by a function that packs its arguments and launches it.

    `on_device` has each kernel's parameters as the device reads the file.
    """
    for kernel in host.kernels:
        function = host.module.functions[kernel]  # this copy has no annotations
        parameters = kernel_parameters(host.debug, function)
        if _extents(parameters) != _extents(on_device[kernel]):
            message = f"the parameters of {host.debug.name(kernel)} have other sizes on the host than on the device"
            hint = Detail("help: their types must not depend on __NPU_ARCH__ or its kin")
            raise CompileError([broken_rule(message, host.location(kernel), hint)])
        _make_host_stub(host.original, function, parameters, keys[kernel])


def _extents(parameters: Sequence[Parameter]) -> list[tuple[int, int]]:
    return [(field.offset, field.type.size) for field, _, _ in parameters]


def _make_host_stub(module: ir.Module, kernel: ir.Function, parameters: Sequence[Parameter], key: str) -> None:
    instructions = kernel.blocks[0].instructions
    prologue = instructions[: max((instructions.index(parameter.record) for parameter in parameters), default=0)]
    body = [ir.without_debug_info(instruction) for instruction in prologue if not ir.is_debug_record(instruction)]
    size = packed_size(parameters)
    body.append(f"{ARGUMENTS} = alloca [{size} x i8]")
    body.append(ir.memset(ARGUMENTS, 0, size))
    for index, (field, address, _) in enumerate(parameters):
        body.append(f"%spmd.slot.{index} = getelementptr i8, ptr {ARGUMENTS}, i64 {field.offset}")
        body.append(ir.memcpy(f"%spmd.slot.{index}", address, field.type.size))
    module.declare(ir.MEMSET_DECLARATION)
    module.declare("declare void @spmd_launch(ptr, ptr, i64) nounwind")
    module.declare(f'@spmd.{key} = private constant [{len(key) + 1} x i8] c"{key}\\00"')
    body.append(f"call void @spmd_launch(ptr @spmd.{key}, ptr {ARGUMENTS}, i64 {size})")
    _generate(module, _with_key_in_front(ir.without_debug_info(kernel.header), key), body)


def _with_key_in_front(header: str, key: str) -> str:
    """So the shim can tell from a pointer to the stub which kernel it launches."""
    array, text = f"[{KERNEL_KEY_BYTES} x i8]", key + "\\00" * (KERNEL_KEY_BYTES - len(key))
    prefix = f'prefix <{{ {array}, i64 }}> <{{ {array} c"{text}", i64 {KERNEL_MARK} }}>'
    before, personality, after = header.partition(" personality ")
    return f"{before} {prefix}{personality}{after}"


def take_packed_arguments(module: ir.Module, kernels: Mapping[str, Sequence[Parameter]]) -> None:
    """Gives each kernel one parameter in place of its own: the address of the packed bytes."""
    for kernel, parameters in kernels.items():
        _take_packed_arguments(module, module.functions[kernel], parameters)


def _take_packed_arguments(module: ir.Module, kernel: ir.Function, parameters: Sequence[Parameter]) -> None:
    module.declare(ir.MEMCPY_DECLARATION)
    instructions = kernel.blocks[0].instructions
    for field, address, record in parameters:
        slot, after = kernel.temporary("slot"), instructions.index(record) + 1
        instructions[after:after] = [
            f"{slot} = getelementptr i8, ptr {ARGUMENTS}, i64 {field.offset}",
            ir.memcpy(address, slot, field.type.size),
        ]
    kernel.at_entry(*map(_stand_in, kernel.parameters))
    kernel.set_parameters([f"ptr {ARGUMENTS}"])


def _stand_in(parameter: str) -> str:
    """Defines the value of a parameter that is gone, as the prologue still uses it."""
    if struct := ir.byval_type(parameter):
        return f"{ir.value_of(parameter)} = alloca {struct}, align 64"
    return f"{ir.value_of(parameter)} = freeze {ir.leading_type(parameter)} poison"


def add_entry(module: ir.Module, name: str, body: str) -> None:
    """A function for the engine to call, which calls `body`."""
    _generate(module, _work_header(name), [f"call void {body}(ptr {ARGUMENTS})"])


def add_thread_loop(module: ir.Module, name: str, body: str, argument_bytes: int | str) -> None:
    """A function for the engine to call, which calls `body` once for each thread."""
    loop = "@spmd_rolled_thread_loop" if ragged_rows.keep_rolled(module, body) else "@spmd_thread_loop"
    instructions = [
        f"%own = alloca i8, i64 {argument_bytes}, align 64",  # which no store of the kernel's can alias
        ir.memcpy("%own", ARGUMENTS, argument_bytes),
        f"call void {loop}(ptr {body}, ptr %own)",
    ]
    _generate(module, _work_header(name), instructions)


def add_scalar_entries(module: ir.Module, symbols: Mapping[str, str]) -> None:
    """`symbols` has the one for each kernel's entry."""
    for kernel, name in symbols.items():
        add_entry(module, name, kernel)


def _closure(function: ir.Function) -> tuple[str, list[str]]:
    """The struct that holds a vector function's arguments, and the instructions that address its fields."""
    field_types = [ir.byval_type(parameter) or ir.leading_type(parameter) for parameter in function.parameters]
    type_ = "{ " + ", ".join(field_types) + " }"
    fields = range(len(field_types))
    return type_, [f"%spmd.slot.{i} = getelementptr {type_}, ptr {ARGUMENTS}, i32 0, i32 {i}" for i in fields]


def add_noinline_wrapper(module: ir.Module, name: str, body: str) -> None:
    _generate(module, f"{_work_header(name)} noinline", [f"call void {body}(ptr {ARGUMENTS})"])


def add_enter_hook(module: ir.Module, name: str) -> None:
    """The engine calls it to tell the module which core and thread is running."""
    _generate(module, _work_header(name), [f"call void @spmd_enter(ptr {ARGUMENTS})"])


def add_vf_body(module: ir.Module, name: str, function: ir.Function) -> str:
    """A function that calls `function` with packed arguments. Returns their size."""
    type_, body = _closure(function)
    arguments = []
    for index, parameter in enumerate(function.parameters):
        value, slot = f"%value.{index}", f"%spmd.slot.{index}"
        if struct := ir.byval_type(parameter):
            body += [f"{value} = alloca {struct}, align 64", ir.memcpy(value, slot, ir.size_of(struct))]
        else:
            body.append(f"{value} = load {ir.leading_type(parameter)}, ptr {slot}")
        arguments.append(ir.with_value(parameter, value))
    _generate(module, _work_header(name), [*body, f"call void {function.name}({', '.join(arguments)})"])
    return ir.size_of(type_)


def replace_vfs_by_issue(module: ir.Module, keys: Mapping[str, str], simt: Mapping[str, SimtVf]) -> None:
    """In scalar code, calling a VF queues it on the V pipe. `keys` has all VFs, and `simt` those with threads."""
    for vf, key in keys.items():
        _replace_by_issue(module, module.functions[vf], symbol("vector", key), simt.get(vf))


def drop_scope_waits(unit: Unit, module: ir.Module) -> None:
    """For the vector module, where a __VEC_SCOPE__ block is inside a VF, and so is only a call."""
    for function in module.definitions(unit.defined_with({"awaits-scope"})):
        _generate(module, ir.without_debug_info(function.header), [])


def _replace_by_issue(module: ir.Module, function: ir.Function, entry: str, simt: SimtVf | None) -> None:
    type_, slots = _closure(function)
    # The engine looks in these bytes for addresses on the stack, so their padding must not hold an old one.
    body = [f"{ARGUMENTS} = alloca {type_}", ir.memset(ARGUMENTS, 0, ir.size_of(type_)), *slots]
    for index, parameter in enumerate(function.parameters):
        value, slot = ir.value_of(parameter), f"%spmd.slot.{index}"
        if struct := ir.byval_type(parameter):
            body.append(ir.memcpy(slot, value, ir.size_of(struct)))
        else:
            body.append(f"store {ir.leading_type(parameter)} {value}, ptr {slot}")
    common = f"ptr {entry}, ptr {ARGUMENTS}, i64 {ir.size_of(type_)}"
    if simt:
        body.append(f"call void @spmd_issue_simt_vf({common}, i32 {simt.thread_bound}, i8 zeroext {simt.kind:d})")
    else:
        body.append(f"call void @spmd_issue_simd_vf({common})")
    module.declare(ir.MEMSET_DECLARATION)
    module.declare(f"declare void {entry}(ptr)")
    _generate(module, ir.without_debug_info(function.header), body)
