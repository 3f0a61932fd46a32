"""Places `__ubuf__` storage in UB.

Method: a variable with the qualifier is storage, unless the qualifier belongs to what it points to. Its type in the
debug information, which sees through typedefs and templates, settles that for all but pointers. Each such variable gets
an index, and every use goes through the running kernel's table of offsets, because a function that two kernels share
may find its array at two addresses. A kernel's variables lie in the order of their source lines, and dynamic UB
follows.

Source: the rules are from the vendor's manual. The order is our own, so a device may have other addresses.

Refuses: an initialiser outside scalar code, an array with no constant size, and a variable's address in a constant.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from host_runtime.findings import Detail, Finding, Location
from host_runtime.program import StaticArray
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import broken_rule
from spmd_ascend.compiler.ir.debug_info import REFERENCES, Node, text_of
from spmd_ascend.compiler.ir.unit import Unit

UB_ALIGNMENT = 32

_ASSIGN_IT = Detail("help: assign it in a statement")


@dataclass(frozen=True)
class _Variable:
    """`owner` is the function of a local, and the variable itself otherwise."""

    owner: str
    symbol: str
    alignment: int
    array: StaticArray


class UbLayout:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._variables = sorted(self._find(), key=lambda variable: variable.array.location)
        self._dynamic = [name for name in unit.module.variables if unit.module.linkage(name) == "extern_weak"]

    def _find(self) -> Iterator[_Variable]:
        unit = self._unit
        for function in unit.module.definitions(unit.ubuf_locals):
            definitions = ir.definitions_in(function.blocks)
            for address, node, _ in unit.debug.variables(function):
                if address in definitions and is_ub_storage(unit, function.name, address, node):
                    yield self._variable(function.name, address, definitions[address], node)
        for name, line in unit.module.variables.items():
            if _is_storage(unit, unit.debug.of(name), "__ubuf__" in unit.tags[name]):
                yield self._variable(name, name, line, unit.debug.of(name))

    def _variable(self, owner: str, symbol: str, definition: str, node: Node) -> _Variable:
        debug = self._unit.debug
        size = debug.describe(debug.node(node["type"])).size
        array = StaticArray(text_of(node, "name"), size, debug.location(node))
        return _Variable(owner, symbol, ir.alignment(definition), array)

    def arrays(self, reached: dict[str, Location]) -> tuple[StaticArray, ...]:
        return tuple(variable.array for variable in self._variables if variable.owner in reached)

    def ranges(self, reached: dict[str, Location], per_thread: bool) -> tuple[tuple[int, int], ...]:
        """The offset and the size of each of `arrays`."""
        placed = zip(self._variables, self.offsets(reached, per_thread), strict=False)
        return tuple((offset, variable.array.size) for variable, offset in placed if variable.owner in reached)

    def offsets(self, reached: dict[str, Location], per_thread: bool) -> tuple[int, ...]:
        """One for each of the unit's variables, and then where dynamic UB starts."""
        offsets, end = [], 0
        for variable in self._variables:
            if variable.owner in reached:
                end += -end % max(variable.alignment, 1 if per_thread else UB_ALIGNMENT)
                offsets.append(end)
                end += variable.array.size
            else:
                offsets.append(end)  # this kernel never asks for it
        return (*offsets, end + -end % UB_ALIGNMENT)

    def check(self, kernel: str, reached: dict[str, Location], per_thread: bool) -> Iterator[Finding]:
        unit = self._unit
        scalar_code = [] if per_thread else unit.module.definitions(unit.module.reachable([kernel], unit.is_vf))
        run_once = {function.name for function in scalar_code if not unit.is_vf(function.name)}
        for variable in self._variables:
            if variable.owner in reached:
                yield from self._check_declaration(variable.array, may_initialise=variable.owner in run_once)
        for symbol, location in reached.items():
            if symbol in unit.module.variables and self._globals().keys() & unit.module.references(symbol):
                message = "the address of a __ubuf__ variable in a constant initialiser is not emulated"
                yield broken_rule(message, location, _ASSIGN_IT, kind="unsupported")

    def _check_declaration(self, array: StaticArray, may_initialise: bool) -> Iterator[Finding]:
        if not may_initialise and self._has_initialiser(array):
            message = f"an initialiser for the __ubuf__ variable {array.name} is emulated only in scalar code"
            yield broken_rule(message, array.location, _ASSIGN_IT, kind="unsupported")
        if array.size == 0:
            message = f"the __ubuf__ array {array.name} needs a constant size, or `extern` to lie in dynamic UB"
            yield broken_rule(message, array.location)

    def _has_initialiser(self, array: StaticArray) -> bool:
        declarations = self._unit.sources.declarations(array.name, array.location)
        return bool(declarations) and declarations[0].after[:1] in (["="], ["{"])

    def _globals(self) -> dict[str, int]:
        """The index of each global variable in the table of offsets. All dynamic arrays share the last."""
        indexed = enumerate(self._variables)
        static = {variable.symbol: index for index, variable in indexed if variable.symbol == variable.owner}
        return static | dict.fromkeys(self._dynamic, len(self._variables))

    def apply(self, functions: list[ir.Function]) -> None:
        """Makes each use of a variable look its address up."""
        global_indices = self._globals()
        for function in functions:
            self._apply_to(function, global_indices)

    def _apply_to(self, function: ir.Function, global_indices: dict[str, int]) -> None:
        indexed = enumerate(self._variables)
        local_indices = {variable.symbol: index for index, variable in indexed if variable.owner == function.name}
        references = self._unit.module.references(function.name) if global_indices else ()
        addresses = {name: function.temporary("ub") for name in global_indices if name in references}
        if not local_indices and not addresses:
            return
        line = function.any_line()

        def look_up(name: str, index: int) -> str:
            return f"{name} = call ptr @spmd_ub_variable(i64 {index}){line}"

        prologue = [look_up(address, global_indices[name]) for name, address in addresses.items()]

        def compute_in_prologue(operation: str) -> str:
            name = function.temporary("ub")
            prologue.append(f"{name} = {operation}")
            return name

        def replace(instruction: str) -> list[str]:
            if (name := ir.result(instruction)) in local_indices:
                return [look_up(name, local_indices[name])]
            instruction = ir.replace_globals(instruction, addresses)
            return [ir.replace_expressions(instruction, f"{ir.TEMPORARY_PREFIX}ub.", compute_in_prologue)]

        function.expand(replace)
        function.at_entry(*prologue)


def is_ub_storage(unit: Unit, function: str, address: str, variable: Node) -> bool:
    """Whether that local variable lies in UB, and not on the stack."""
    return "arg" not in variable and _is_storage(unit, variable, address in unit.ubuf_locals[function])


def _is_storage(unit: Unit, variable: Node, marked: bool) -> bool:
    debug = unit.debug
    layers = list(debug.layers(debug.node(variable.get("type"))))
    if not layers or layers[-1].get("tag") in REFERENCES:
        return False
    if layers[-1].get("tag") == "DW_TAG_pointer_type":
        return marked and _is_marked_itself(unit, variable)
    return marked or any(_is_marked_typedef(unit, layer) for layer in layers)


def _is_marked_typedef(unit: Unit, type_: Node) -> bool:
    if type_.get("tag") != "DW_TAG_typedef":
        return False
    sources, location = unit.sources, unit.debug.location(type_)
    declarations = sources.declarations(text_of(type_, "name"), location) if location.file in sources else []
    return any(declaration.has("__ubuf__") for declaration in declarations)


def _is_marked_itself(unit: Unit, pointer: Node) -> bool:
    """As in `int* __ubuf__ p`, where the qualifier is not its pointee's."""
    declarations = unit.sources.declarations(text_of(pointer, "name"), unit.debug.location(pointer))
    before = declarations[0].before if declarations else []
    return next((token for token in before if token in ("*", "auto", "__ubuf__")), "") == "__ubuf__"


def mark_offsets_constant(module: ir.Module) -> None:
    """Otherwise a loop would have to look its arrays up again after each store."""
    invariant = f", !invariant.load {module.add_metadata('!{}')}"

    def mark(instruction: str) -> list[str]:
        load = ir.as_load(instruction)
        return [instruction + invariant if load and load.type == "i32" else instruction]

    module.functions["@spmd_ub_variable"].expand(mark)
