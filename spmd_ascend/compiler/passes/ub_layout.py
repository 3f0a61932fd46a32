"""Places `__ubuf__` storage in UB.

A variable with the qualifier is storage unless the qualifier is its pointee's. Its type in the debug information,
which sees through typedefs and templates, settles that for all but pointers. Each such variable gets an index, and
every use goes through the running kernel's table of offsets: a function that two kernels share may find its array in
two places.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from host_runtime.findings import Detail, Finding, Location
from host_runtime.program import StaticArray
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import broken_rule
from spmd_ascend.compiler.ir import pointers
from spmd_ascend.compiler.ir.debug_info import REFERENCES, Node, text_of
from spmd_ascend.compiler.ir.unit import Unit

UB_ALIGNMENT = 32

_EXPRESSION = re.compile(
    r"\b(getelementptr[ a-z]*?|ptrtoint|inttoptr|trunc|(?:add|sub|xor)[ a-z]*?) \(([^()]*%spmd\.ub\.[^()]*)\)"
)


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
            allocas = pointers.Pointers(function).definitions
            for address, node, _ in unit.debug.variables(function):
                marked = address in unit.ubuf_locals[function.name]
                if "arg" not in node and address in allocas and self._is_storage(node, marked):
                    yield self._variable(function.name, address, allocas[address], node)
        for name, line in unit.module.variables.items():
            if self._is_storage(unit.debug.of(name), "__ubuf__" in unit.tags[name]):
                yield self._variable(name, name, line, unit.debug.of(name))

    def _is_storage(self, variable: Node, marked: bool) -> bool:
        debug = self._unit.debug
        layers = list(debug.layers(debug.node(variable.get("type"))))
        if not layers or layers[-1].get("tag") in REFERENCES:
            return False
        if layers[-1].get("tag") == "DW_TAG_pointer_type":
            return marked and self._is_marked_itself(variable)
        typedefs = [
            (text_of(layer, "name"), debug.location(layer)) for layer in layers if "typedef" in layer.get("tag", "")
        ]
        sources = self._unit.sources
        return marked or any(
            each.has("__ubuf__")
            for name, at in typedefs
            if at.file in sources
            for each in sources.declarations(name, at)
        )

    def _is_marked_itself(self, pointer: Node) -> bool:
        """As in `int* __ubuf__ p`, where the qualifier is not its pointee's."""
        for each in self._unit.sources.declarations(text_of(pointer, "name"), self._unit.debug.location(pointer))[:1]:
            return next((text for text in each.before if text in ("*", "auto", "__ubuf__")), "") == "__ubuf__"
        return False

    def _variable(self, owner: str, symbol: str, definition: str, node: Node) -> _Variable:
        debug = self._unit.debug
        size = debug.describe(debug.node(node["type"])).size
        alignment = int(re.findall(r"align (\d+)", definition)[-1])
        return _Variable(owner, symbol, alignment, StaticArray(text_of(node, "name"), size, debug.location(node)))

    def arrays(self, reached: dict[str, Location]) -> tuple[StaticArray, ...]:
        return tuple(variable.array for variable in self._variables if variable.owner in reached)

    def ranges(self, reached: dict[str, Location], per_thread: bool) -> tuple[tuple[int, int], ...]:
        """The offset and the size of each of `arrays`."""
        placed = zip(self._variables, self.offsets(reached, per_thread), strict=False)
        return tuple((offset, each.array.size) for each, offset in placed if each.owner in reached)

    def offsets(self, reached: dict[str, Location], per_thread: bool) -> tuple[int, ...]:
        """One for each of the unit's variables, and then where dynamic UB starts."""
        offsets, end = [], 0
        for variable in self._variables:
            if variable.owner in reached:
                end += -end % max(variable.alignment, 1 if per_thread else UB_ALIGNMENT)
            offsets.append(end)
            end += variable.array.size * (variable.owner in reached)
        return (*offsets, end + -end % UB_ALIGNMENT)

    def check(self, kernel: str, reached: dict[str, Location], per_thread: bool) -> Iterator[Finding]:
        unit = self._unit
        scalar_code = [] if per_thread else unit.module.definitions(unit.module.reachable([kernel], unit.is_vf))
        run_once = {function.name for function in scalar_code if not unit.is_vf(function.name)}
        for variable in self._variables:
            if variable.owner in reached:
                yield from self._check_declaration(variable.array, may_initialise=variable.owner in run_once)
        methods: dict[str, Location] = {}
        for symbol, site in reached.items():
            tagged = [tag.split()[1] for tag in unit.tags[symbol] if tag.startswith("dynamic-ub ")]
            for method in ["an extern __ubuf__ array"] if symbol in self._dynamic else tagged:
                methods.setdefault(method, site)
            if symbol in unit.module.variables and self._globals().keys() & unit.module.references(symbol):
                message = "the address of a __ubuf__ variable in a constant initialiser is not emulated"
                yield broken_rule(message, site, Detail("help: assign it in a statement"), kind="unsupported")
        if len(methods) > 1:
            methods = dict(sorted(methods.items(), key=lambda item: item[1]))
            message = f"{unit.debug.name(kernel)} allocates dynamic UB in {len(methods)} ways, {' and '.join(methods)}"
            details = [Detail(f"through {method} at", [site]) for method, site in methods.items()]
            yield Finding("compile", f"{message}: all start at the same address, so only one may be used", details)

    def _check_declaration(self, array: StaticArray, may_initialise: bool) -> Iterator[Finding]:
        if not may_initialise and self._has_initialiser(array):
            message = f"an initialiser for the __ubuf__ variable {array.name} is emulated only in scalar code"
            yield broken_rule(message, array.location, Detail("help: assign it in a statement"), kind="unsupported")
        if array.size == 0:
            message = f"the __ubuf__ array {array.name} needs a constant size, or `extern` to lie in dynamic UB"
            yield broken_rule(message, array.location)

    def _has_initialiser(self, array: StaticArray) -> bool:
        declarations = self._unit.sources.declarations(array.name, array.location)
        return bool(declarations) and declarations[0].after[:1] in (["="], ["{"])

    def _globals(self) -> dict[str, int]:
        static = {each.symbol: index for index, each in enumerate(self._variables) if each.symbol == each.owner}
        return static | dict.fromkeys(self._dynamic, len(self._variables))

    def apply(self, function: ir.Function) -> None:
        own = {each.symbol: index for index, each in enumerate(self._variables) if each.owner == function.name}
        used = {name: index for name, index in self._globals().items() if name in ir.globals_in(function.text())}
        if not own and not used:
            return
        names = {name: function.temporary("ub") for name in used}
        line = function.any_line()
        hoisted = [f"{names[name]} = call ptr @spmd_ub_variable(i64 {index}){line}" for name, index in used.items()]

        def hoist(match: re.Match[str]) -> str:
            """A constant expression on a variable's address is constant no longer."""
            operands = ir.split(match[2])
            if match[1].startswith(("add", "sub", "xor")):
                operands[1] = operands[1].removeprefix(ir.leading_type(operands[1]))
            name = function.temporary("ub")
            hoisted.append(f"{name} = {match[1]} {', '.join(operands)}")
            return name

        def place(instruction: str) -> list[str]:
            if (name := ir.result(instruction)) in own:
                return [f"{name} = call ptr @spmd_ub_variable(i64 {own[name]}){line}"]
            instruction, changes = ir.replace_globals(instruction, names), 1
            while changes:
                instruction, changes = _EXPRESSION.subn(hoist, instruction)
            return [instruction]

        function.expand(place)
        function.at_entry(*hoisted)


def mark_offsets_constant(module: ir.Module) -> None:
    """Or after each store, a loop would have to look again where its arrays are."""
    mark = f", !invariant.load {module.add_metadata('!{}')}"
    module.functions["@spmd_ub_variable"].expand(
        lambda each: [each + mark * each.partition(" = ")[2].startswith("load i32")]
    )
