"""A module: its functions, variables and metadata, and which of them refer to which."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable, Iterable

from spmd_ascend.compiler.ir.function import Function
from spmd_ascend.compiler.ir.syntax import NAME, globals_in

_FUNCTION = re.compile(r"^(define .*) \{\n((?s:.*?))^\}$|^(declare .*)$", re.MULTILINE)
_DEFINITION = re.compile(r"^define .*?^\}$", re.MULTILINE | re.DOTALL)
_LINKAGE = re.compile(
    r"^(?:(linkonce\w*|weak\w*|available_externally|internal|private|extern\w*|appending) )?"
    r"(?:dso_local )?(?:hidden |protected )?"
)

HOOK_PREFIX = "@spmd_"
INTERNAL_PREFIXES = (HOOK_PREFIX, "@_ZN4spmd", "@_ZNK4spmd", "@_ZZN4spmd")
"""How the symbols of the emulator's own plumbing start. A program's may start so too: ask `Module.is_internal`."""


def edit_definitions(module_text: str, edit: Callable[[str], str]) -> str:
    """Replaces the text of each function's definition, without reading the rest of the module."""
    return _DEFINITION.sub(lambda match: edit(match[0]), module_text)


@functools.lru_cache(maxsize=1 << 13)
def _references_in(definition: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(globals_in(definition)[1:]))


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
        """A copy that can be edited without changing this module."""
        other = copy.copy(self)
        other.functions = {name: function.copy() for name, function in self.functions.items()}
        other.variables, other.metadata = dict(self.variables), dict(self.metadata)
        return other

    def add(self, function: Function) -> None:
        self.functions[function.name] = function

    def declare(self, declaration: str) -> None:
        """Adds the declaration of a function or a variable, unless the module already has that symbol."""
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

    def type_definitions(self) -> str:
        return "\n".join(line for line in self._other_lines if line.startswith("%"))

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

    def is_exported(self, symbol: str) -> bool:
        """Whether the module defines it for other modules, whether or not it uses it itself."""
        return self.linkage(symbol) in ("", "weak", "weak_odr", "appending")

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
            lines += [f"{name} = {_self_contained(value)}" for name, value in self.metadata.items()]
            return "\n".join([*lines, ""])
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
