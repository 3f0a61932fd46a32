"""The code between a call and the function that it starts elsewhere: kernels, and vector functions.

Arguments travel as packed bytes. Clang has already split a kernel's parameters as the ABI demands, and its prologue
puts each together again in a variable. So the host's stub is that prologue, then a copy out of the variables; and
on the device, a copy into them follows it. Python sees only the source's own types.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from host_runtime.program import Field
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir.debug_info import DebugInfo, text_of

ARGUMENTS = "%spmd.arguments"


class Parameter(NamedTuple):
    field: Field
    address: str
    record: str


def kernel_parameters(debug: DebugInfo, kernel: ir.Function) -> list[Parameter]:
    parameters, offset = [], 0
    for address, node, record in debug.variables(kernel):
        if "arg" in node:
            type_ = debug.describe(debug.node(node["type"]))
            parameters.append(
                Parameter(Field(text_of(node, "name") or f"#{node['arg']}", offset, type_), address, record)
            )
            offset += type_.size + -type_.size % 8
    return parameters


def packed_size(parameters: Sequence[Parameter]) -> int:
    return max((each.field.offset + each.field.type.size for each in parameters), default=0)


def _start(module: ir.Module, header: str) -> tuple[ir.Function, str]:
    """What is inlined into a function keeps its lines only if that function has some. Reports skip it by its name."""
    module.declare(ir.MEMCPY_DECLARATION)
    unit = ir.split(module.metadata["!llvm.dbg.cu"][2:])[0]
    file = re.findall(r"file: (!\d+)", module.metadata[unit])[0]
    type_ = module.add_metadata("!DISubroutineType(types: !{})")
    scope = module.add_metadata(
        f'distinct !DISubprogram(name: "spmd.glue", scope: {file}, file: {file}, line: 1, type: {type_}, '
        f"spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
    )
    line = module.add_metadata(f"!DILocation(line: 1, scope: {scope})")
    return ir.Function(f"{header} !dbg {scope}", "entry:\n"), f", !dbg {line}"


def start_function(module: ir.Module, name: str) -> tuple[ir.Function, str]:
    """An empty one for the engine to call, which is not in the module yet, and the debug suffix for its code."""
    return _start(module, _work_header(name))


def _generate(module: ir.Module, header: str, instructions: Sequence[str]) -> None:
    function, line = _start(module, header)
    function.blocks[0].instructions += (instruction + line for instruction in [*instructions, "ret void"])
    module.add(function)


def _header_of(function: ir.Function) -> str:
    return re.sub(r" !dbg !\d+$", "", function.header)


def _work_header(name: str) -> str:
    return f'define void {name}(ptr {ARGUMENTS}) nounwind uwtable "frame-pointer"="all" "disable-tail-calls"="true"'


def make_host_stub(module: ir.Module, kernel: ir.Function, parameters: Sequence[Parameter], key: str) -> None:
    """`kernel` is the device's copy, which has no annotations."""
    instructions = kernel.blocks[0].instructions
    end = max((instructions.index(each.record) for each in parameters), default=0)
    body = [re.sub(r", !dbg !\d+", "", each) for each in instructions[:end] if not each.startswith("#")]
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
    _generate(module, _header_of(kernel), body)


def take_packed_arguments(module: ir.Module, kernel: ir.Function, parameters: Sequence[Parameter]) -> None:
    module.declare(ir.MEMCPY_DECLARATION)
    instructions = kernel.blocks[0].instructions
    for field, address, record in parameters:
        slot, after = kernel.temporary("slot"), instructions.index(record) + 1
        instructions[after:after] = [
            f"{slot} = getelementptr i8, ptr {ARGUMENTS}, i64 {field.offset}",
            ir.memcpy(address, slot, field.type.size),
        ]
    stand_ins = [
        f"{ir.value_of(each)} = " + (f"alloca {type_}, align 64" if (type_ := ir.by_value(each)) else _poison(each))
        for each in kernel.parameters
    ]
    kernel.at_entry(*stand_ins)
    kernel.set_parameters([f"ptr {ARGUMENTS}"])


def _poison(parameter: str) -> str:
    return f"freeze {ir.leading_type(parameter)} poison"


def add_entry(module: ir.Module, name: str, body: str, *, loop_over: int | str | None = None) -> None:
    """A function for the engine to call. Given the size of the arguments, it runs `body` once for each thread."""
    instructions = [f"call void {body}(ptr {ARGUMENTS})"]
    if loop_over is not None:
        instructions = [
            f"%own = alloca i8, i64 {loop_over}, align 64",  # which no store of the kernel's can alias
            ir.memcpy("%own", ARGUMENTS, loop_over),
            f"call void @spmd_thread_loop(ptr {body}, ptr %own)",
        ]
    _generate(module, _work_header(name), instructions)


def _closure(function: ir.Function) -> tuple[str, list[str]]:
    """The struct that holds a vector function's arguments, and the instructions that address its fields."""
    type_ = "{ " + ", ".join(ir.by_value(each) or ir.leading_type(each) for each in function.parameters) + " }"
    fields = range(len(function.parameters))
    return type_, [f"%spmd.slot.{i} = getelementptr {type_}, ptr {ARGUMENTS}, i32 0, i32 {i}" for i in fields]


def add_barrier_to_inlining(module: ir.Module, name: str, body: str) -> str:
    _generate(module, f"{_work_header(name)} noinline", [f"call void {body}(ptr {ARGUMENTS})"])
    return name


def add_enter_hook(module: ir.Module, name: str) -> None:
    _generate(module, _work_header(name), [f"call void @spmd_enter(ptr {ARGUMENTS})"])


def add_vf_body(module: ir.Module, name: str, function: ir.Function) -> str:
    """A function that calls `function` with packed arguments. Returns their size."""
    type_, body = _closure(function)
    arguments = []
    for index, parameter in enumerate(function.parameters):
        value, slot = f"%value.{index}", f"%spmd.slot.{index}"
        if struct := ir.by_value(parameter):
            body += [f"{value} = alloca {struct}, align 64", ir.memcpy(value, slot, ir.size_of(struct))]
        else:
            body.append(f"{value} = load {ir.leading_type(parameter)}, ptr {slot}")
        arguments.append(parameter.removesuffix(ir.value_of(parameter)) + value)
    _generate(module, _work_header(name), [*body, f"call void {function.name}({', '.join(arguments)})"])
    return ir.size_of(type_)


def replace_vf_by_issue(module: ir.Module, function: ir.Function, entry: str, simt: tuple[int, int] | None) -> None:
    """In scalar code, calling a vector function queues it. `simt` is its thread bound, and its spmd::VfKind."""
    type_, slots = _closure(function)
    # The engine looks in these bytes for addresses on the stack, so their padding must not hold an old one.
    body = [f"{ARGUMENTS} = alloca {type_}", ir.memset(ARGUMENTS, 0, ir.size_of(type_)), *slots]
    for index, parameter in enumerate(function.parameters):
        value, slot = ir.value_of(parameter), f"%spmd.slot.{index}"
        struct = ir.by_value(parameter)
        store = f"store {ir.leading_type(parameter)} {value}, ptr {slot}"
        body.append(ir.memcpy(slot, value, ir.size_of(struct)) if struct else store)
    common = f"ptr {entry}, ptr {ARGUMENTS}, i64 {ir.size_of(type_)}"
    if simt:
        body.append(f"call void @spmd_issue_simt_vf({common}, i32 {simt[0]}, i32 {simt[1]})")
    else:
        body.append(f"call void @spmd_issue_simd_vf({common})")
    module.declare(ir.MEMSET_DECLARATION)
    module.declare(f"declare void {entry}(ptr)")
    _generate(module, _header_of(function), body)
