"""A small model of the text form of LLVM IR, as clang prints it before any optimisation.

An instruction is a string on one line. A symbol keeps its sigil and any quotes, as in `@main` or `%"a b"`.
"""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

NAME = r'(?:"[^"]*"|[-\w.$]+)'
MEMCPY_DECLARATION = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
MEMSET_DECLARATION = "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)"
_GLOBAL = re.compile(rf'"[^"]*"|(@{NAME})')
_LOCAL = re.compile(rf'"[^"]*"|(%{NAME})')
_CALLEE = re.compile(rf"(?:%{NAME} = )?(?:\w*tail )?(?:call|invoke) .*?([@%]{NAME})\(")
_RESULT = re.compile(rf"(%{NAME}) = ")
_BLOCK_START = re.compile(rf"({NAME}):")
_LABEL = re.compile(rf"label %({NAME})")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')
_FUNCTION = re.compile(r"^(define .*) \{\n((?s:.*?))^\}$|^(declare .*)$", re.MULTILINE)
_LINKAGE = re.compile(
    r"^(?:(linkonce\w*|weak\w*|available_externally|internal|private|extern\w*|appending) )?"
    r"(?:dso_local )?(?:hidden |protected )?"
)

HOOK_PREFIX = "@spmd_"
INTERNAL_PREFIXES = (HOOK_PREFIX, "@_ZN4spmd", "@_ZNK4spmd", "@_ZZN4spmd")
"""How the symbols of the emulator's own plumbing start. A program's may start so too: ask `Module.is_internal`."""

# The passes ask about each instruction many times.
_remembered = functools.lru_cache(maxsize=1 << 16)


def split(text: str) -> list[str]:
    """At the commas that no bracket encloses, up to the first bracket that closes without having opened."""
    return list(_split(text))


@_remembered
def _split(text: str) -> list[str]:
    parts, start, depth, end = [], 0, 0, len(text)
    for match in _PUNCTUATION.finditer(text):
        depth += (match[0] in "([{<") - (match[0] in ")]}>")
        if depth < 0:
            end = match.start()
            break
        if depth == 0 and match[0] == ",":
            parts.append(text[start : match.start()].strip())
            start = match.end()
    return [*parts, text[start:end].strip()] if text[start:end].strip() else parts


@_remembered
def leading_type(text: str) -> str:
    depth = 0
    for match in re.finditer(r'"[^"]*"|[][{}<> ]', text):
        depth += (match[0] in "[{<") - (match[0] in "]}>")
        if depth == 0 and match[0] == " ":
            return text[: match.start()]
    return text


@_remembered
def value_of(operand: str) -> str:
    """Of `ptr noundef %p`, `%p`. Of a constant expression, the global that it is made from."""
    if operand.endswith(")"):
        return next(iter(globals_in(operand)), "constant")
    match = re.search(rf"[@%]?{NAME}$", operand)
    return match[0] if match else operand


def globals_in(text: str) -> list[str]:
    return list(filter(None, _GLOBAL.findall(text))) if "@" in text else []


@functools.lru_cache(maxsize=1 << 13)
def _references_in(definition: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(globals_in(definition)[1:]))


def locals_in(text: str) -> list[str]:
    return [symbol for symbol in _LOCAL.findall(text) if symbol]


def replace_globals(text: str, replacements: dict[str, str]) -> str:
    return _GLOBAL.sub(lambda match: replacements.get(match[0], match[0]), text) if "@" in text else text


@_remembered
def result(instruction: str) -> str | None:
    match = _RESULT.match(instruction)
    return match[1] if match else None


@_remembered
def operation(instruction: str) -> str:
    """The instruction without the name of its result."""
    match = _RESULT.match(instruction)
    return instruction[match.end() :] if match else instruction


@_remembered
def opcode(instruction: str) -> str:
    return operation(instruction).partition(" ")[0].rstrip(",")


@_remembered
def callee(instruction: str) -> str | None:
    """A local name means an indirect call."""
    match = _CALLEE.match(instruction)
    return match[1] if match else None


def arguments(instruction: str) -> list[str]:
    match = _CALLEE.match(instruction)
    return split(instruction[match.end() :]) if match else []


def with_arguments(call: str, new: Iterable[str]) -> str:
    opening = f"{callee(call)}("
    return call.replace(opening + ", ".join(arguments(call)), opening + ", ".join(new), 1)


def debug_suffix(instruction: str) -> str:
    """What gives a new instruction this one's source line."""
    match = re.search(r", !dbg !\d+", instruction)
    return match[0] if match else ""


def by_value(parameter: str) -> str | None:
    """The type of a struct parameter that the ABI passes in memory."""
    _, found, rest = parameter.partition("byval(")
    return split(rest)[0] if found else None


def returned(parameter: str) -> str | None:
    """The type of a struct that the ABI returns through this parameter."""
    _, found, rest = parameter.partition(" sret(")
    return split(rest)[0] if found else None


def size_of(type_: str) -> str:
    return f"ptrtoint (ptr getelementptr ({type_}, ptr null, i32 1) to i64)"


def memcpy(target: str, source: str, size: int | str) -> str:
    """The module must have MEMCPY_DECLARATION."""
    return f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)"


def memset(target: str, byte: int, size: int | str) -> str:
    """The module must have MEMSET_DECLARATION."""
    return f"call void @llvm.memset.p0.i64(ptr {target}, i8 {byte}, i64 {size}, i1 false)"


@_remembered
def unquote(text: str) -> bytes:
    """The bytes of a quoted string."""
    return re.sub(rb"\\(\\|\w\w)", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text[1:-1].encode())


class Access(NamedTuple):
    """A load or a store. `address` is the whole operand, as in `ptr %p`."""

    is_store: bool
    volatile: bool
    type: str
    address: str


@_remembered
def access(instruction: str) -> Access | None:
    match = re.match(r"(load|store) (volatile )?(?!atomic )", operation(instruction))
    if not match:
        return None
    first, address, *_ = split(match.string[match.end() :])
    return Access(match[1] == "store", bool(match[2]), leading_type(first), address)


def with_address(instruction: str, address: str) -> str:
    """The same load or store, somewhere else."""
    first, _, *rest = split(instruction)
    return ", ".join([first, address, *rest])


@dataclass(eq=False)
class Block:
    label: str
    instructions: list[str]

    def successors(self) -> list[str]:
        return _LABEL.findall(self.instructions[-1])

    def first_after_phis(self) -> int:
        return next(index for index, instruction in enumerate(self.instructions) if opcode(instruction) != "phi")


class Function:
    """A declaration has no body. The body stays one string until someone asks for its blocks."""

    def __init__(self, header: str, body: str | None) -> None:
        self.header, self._body = header, body
        self._blocks: list[Block] | None = None
        self._temporaries = 0
        self.name = globals_in(header)[0]

    def copy(self) -> Function:
        other = copy.copy(self)
        other._blocks = self._blocks and [Block(block.label, list(block.instructions)) for block in self._blocks]
        return other

    @property
    def defined(self) -> bool:
        return self._body is not None

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            self._blocks = []
            joined = re.sub(r"\n(?:    +(?!#dbg| )|  (?=\]))", " ", self._body or "")
            for line in filter(None, joined.split("\n")):
                if label := _BLOCK_START.match(line):
                    self._blocks.append(Block(label[1], []))
                else:
                    self._blocks[-1].instructions.append(line.strip())
        return self._blocks

    def instructions(self) -> Iterator[str]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def _around_parameters(self) -> tuple[str, list[str], str]:
        before, _, rest = self.header.partition(f"{self.name}(")
        parameters = split(rest)
        return before, parameters, rest[len(", ".join(parameters)) + 1 :]

    @property
    def parameters(self) -> list[str]:
        return self._around_parameters()[1]

    def set_parameters(self, parameters: Iterable[str]) -> None:
        before, _, after = self._around_parameters()
        self.header = f"{before}{self.name}({', '.join(parameters)}){after}"

    def add_attribute(self, attribute: str) -> None:
        """Of a definition."""
        before, _, after = self._around_parameters()
        after = re.sub(r"^( (?:local_)?unnamed_addr)?", rf"\g<0> {attribute}", after)
        self.header = f"{before}{self.name}({', '.join(self.parameters)}){after}"

    def temporary(self, hint: str) -> str:
        self._temporaries += 1
        return f"%spmd.{hint}.{self._temporaries}"

    def any_line(self) -> str:
        """A debug suffix for a new call, which must have one if it is to be inlined."""
        return next(filter(None, map(debug_suffix, self.instructions())), "")

    def at_entry(self, *instructions: str) -> None:
        self.blocks[0].instructions[:0] = instructions

    def expand(self, replace: Callable[[str], Iterable[str]], blocks: Iterable[Block] | None = None) -> None:
        """Replaces each instruction by what `replace` gives for it."""
        for block in self.blocks if blocks is None else blocks:
            block.instructions = [new for old in block.instructions for new in replace(old)]

    def split_block(self, block: Block, index: int) -> Block:
        """Moves the instructions from `index` on to a new block behind it, which leaves `block` unterminated."""
        rest = Block(self.temporary("rest")[1:], block.instructions[index:])
        del block.instructions[index:]
        self.blocks.insert(self.blocks.index(block) + 1, rest)
        old, new = f", %{block.label} ]", f", %{rest.label} ]"
        targets = set(rest.successors())
        self.expand(lambda each: [each.replace(old, new)], (other for other in self.blocks if other.label in targets))
        return rest

    def text(self) -> str:
        if not self.defined:
            return self.header
        if self._blocks is None:
            return f"{self.header} {{\n{self._body}}}"
        body = "".join(f"{block.label}:\n  " + "\n  ".join(block.instructions) + "\n" for block in self._blocks)
        return f"{self.header} {{\n{body}}}"


class Module:
    def __init__(self, text: str) -> None:
        code, first, metadata = text.partition("\n!")
        self.functions: dict[str, Function] = {}
        self.variables: dict[str, str] = {}
        self.metadata: dict[str, str] = {}
        self.lookalikes: frozenset[str] = frozenset()
        """The program's own symbols that are named like the emulator's. `Unit` finds them."""
        self._other_lines: list[str] = []
        for match in _FUNCTION.finditer(code):
            self.add(Function(match[1] or match[3], match[2]))
        for line in _FUNCTION.sub("", code).split("\n"):
            if line.startswith("@"):
                self.variables[globals_in(line)[0]] = line
            elif line and not line.startswith(";"):
                self._other_lines.append(line)
        for line in filter(None, (first + metadata).split("\n")):
            name, _, value = line.partition(" = ")
            self.metadata[name] = value
        self._next_node = len(self.metadata)

    def copy(self) -> Module:
        """One that can be edited without changing this."""
        other = copy.copy(self)
        other.functions = {name: function.copy() for name, function in self.functions.items()}
        other.variables, other.metadata = dict(self.variables), dict(self.metadata)
        return other

    def add(self, function: Function) -> None:
        self.functions[function.name] = function

    def declare(self, declaration: str) -> None:
        """Of a function or a variable, unless the module already has it."""
        name = globals_in(declaration)[0]
        if declaration.startswith("@"):
            self.variables.setdefault(name, declaration)
        elif name not in self.functions:
            self.add(Function(declaration, None))

    def is_internal(self, symbol: str) -> bool:
        """Whether it is a hook, or in the emulator's namespace `spmd`."""
        return symbol.startswith(INTERNAL_PREFIXES) and symbol not in self.lookalikes

    def is_hook(self, symbol: str) -> bool:
        """Whether it is a call of the engine, a function that the passes insert, or a variable of those."""
        return symbol.startswith(HOOK_PREFIX) and self.is_internal(symbol)

    def add_metadata(self, value: str) -> str:
        self._next_node += 1
        self.metadata[f"!{self._next_node}"] = value
        return f"!{self._next_node}"

    def references(self, symbol: str) -> tuple[str, ...]:
        text = self.functions[symbol].text() if symbol in self.functions else self.variables[symbol]
        return _references_in(text)

    def reachable(self, roots: Iterable[str], stop: Callable[[str], bool] = lambda symbol: False) -> list[str]:
        """The roots, and all that they refer to. A symbol that `stop` picks is listed, but not looked into."""
        found = list(dict.fromkeys(roots))
        seen, root_count = set(found), len(found)
        for index, symbol in enumerate(found):
            if index < root_count or not stop(symbol):
                new = [other for other in self.references(symbol) if other not in seen]
                seen.update(new)
                found += new
        return found

    def leading_to(self, targets: Iterable[str], among: Iterable[str]) -> set[str]:
        """The targets, and those of `among` from which one can be reached."""
        users: dict[str, list[str]] = {}
        for symbol in among:
            for other in self.references(symbol):
                users.setdefault(other, []).append(symbol)
        found = set(targets)
        waiting = list(found)
        while waiting:
            new = set(users.get(waiting.pop(), ())) - found
            found |= new
            waiting += new
        return found

    def definitions(self, symbols: Iterable[str]) -> list[Function]:
        return [self.functions[name] for name in symbols if name in self.functions and self.functions[name].defined]

    def linkage(self, symbol: str) -> str:
        """It starts with "extern" for a declaration, and is empty for a plain definition."""
        if symbol in self.functions and not self.functions[symbol].defined:
            return "external"
        head = self.functions[symbol].header if symbol in self.functions else self.variables[symbol]
        match = _LINKAGE.match(head.removeprefix("define ").removeprefix(f"{symbol} = "))
        return (match and match[1]) or ""

    def is_constant(self, symbol: str) -> bool:
        return bool(re.match(r" = (?:(?!global )\S+ )*?constant ", self.variables[symbol][len(symbol) :]))

    def internalize(self, symbols: Iterable[str]) -> None:
        def internal(head: str, prefix: str) -> str:
            rest = _LINKAGE.sub("", head.removeprefix(prefix), count=1)
            return f"{prefix}internal " + re.sub(r'"[^"]*"|,? comdat(?:\(\$' + NAME + r"\))?", _keep_strings, rest)

        for name in symbols:
            if self.linkage(name).startswith("extern"):
                continue
            if name in self.variables:
                self.variables[name] = internal(self.variables[name], f"{name} = ")
            else:
                self.functions[name].header = internal(self.functions[name].header, "define ")

    def text(self, roots: Iterable[str], for_debugger: bool = False) -> str:
        """The part of the module that the roots need. Only a debugger gets more debug information than lines."""
        needed = set(self.reachable(roots))
        lines = [*self._other_lines, *(line for name, line in self.variables.items() if name in needed)]
        lines += [function.text() for name, function in self.functions.items() if name in needed]
        if for_debugger:
            return "\n".join(
                [*lines, *(f"{name} = {_self_contained(value)}" for name, value in self.metadata.items()), ""]
            )
        code = re.sub(r"^ +#dbg_.*\n", "", "\n".join(lines), flags=re.MULTILINE)
        return "\n".join([code, *(f"{name} = {_lines_only(value)}" for name, value in self.metadata.items()), ""])


def _keep_strings(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else ""


def _lines_only(node: str) -> str:
    if node.startswith("distinct !DICompileUnit"):
        # debugInfoForProfiling keeps the names of functions that have nothing inlined into them.
        node = node.replace("emissionKind: FullDebug", "emissionKind: LineTablesOnly, debugInfoForProfiling: true")
        return re.sub(r", (enums|retainedTypes|globals|imports): !\d+", "", node)
    return _self_contained(node)


def _self_contained(node: str) -> str:
    if node.startswith("!DITemplateValueParameter"):
        return re.sub(r"value: .*@.*", "value: i8 0)", node)  # what it names may have been left out
    return node
