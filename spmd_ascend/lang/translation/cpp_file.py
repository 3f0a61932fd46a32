"""The C++ text of a kernel: its definitions, their order, and their names.

Method: while functions are translated, the text has a placeholder for each name. So the text of a kernel shows which
definitions it needs, and what was tried and dropped leaves no trace. Names are chosen last, when all are known. Each
keeps Python's spelling, unless C++ reserves that or another name has it.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from host_runtime.findings import Location

SYMBOL = "\x02[0-9]+\x03"
"""A placeholder. The user's own text never has these characters, because strings and comments escape them."""

_LINE_MARK = re.compile("\x04([0-9]+)\x05")
_WORD = re.compile(r'"(?:\\.|[^"\\])*"|//.*|(?:\.|::)\w+|(\w+)')
_UP_TO_A_BREAK = re.compile(r'(?:"(?:\\.|[^"\\])*"|//.*|.)+?(?:[,;] | (?:&&|\|\||[?:+]) |$)')
_INDENT, _WIDTH = "    ", 120
_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class co_await
co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do
double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace
new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true try
typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""


@dataclass(frozen=True)
class Line:
    """The compiler gets `compiled` in place of `text`, if there is one. It is left out if `only_for` is never used."""

    text: str
    location: Location | None = None
    compiled: str | None = None
    only_for: str = ""
    depth: int = 0


def indented(lines: Iterable[Line]) -> list[Line]:
    return [replace(line, depth=line.depth + 1) for line in lines]


def line_mark(line: int) -> str:
    """What follows it in a line of C++ comes from that line of a Python statement."""
    return f"\x04{line}\x05"


def without_line_marks(text: str) -> str:
    return _LINE_MARK.sub("", text)


def string_literal(text: str | bytes) -> str:
    def escaped(match: re.Match[bytes]) -> bytes:
        return {b"\n": rb"\n", b"\t": rb"\t", b'"': rb"\"", b"\\": rb"\\"}.get(match[0], b"\\%03o" % match[0][0])

    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    return '"' + re.sub(rb'[^ -~]|["\\]', escaped, data).decode() + '"'


@dataclass
class _Symbol:
    """One with an `owner` is a variable or a field of that definition. `is_users` if Python has its name."""

    wanted: str
    is_users: bool
    owner: str = ""
    definition: list[Line] = field(default_factory=list)


class CppFile:
    def __init__(self) -> None:
        self._symbols: dict[str, _Symbol] = {}
        self._by_key: dict[Hashable, str] = {}

    def symbol(self, key: Hashable, wanted: str, owner: str = "", is_users: bool = True) -> str:
        """The same `key` and `owner` always give the same placeholder."""
        if (key, owner) not in self._by_key:
            placeholder = self._by_key[key, owner] = f"\x02{len(self._symbols)}\x03"
            self._symbols[placeholder] = _Symbol(wanted, is_users, owner)
        return self._by_key[key, owner]

    def define(self, symbol: str, lines: Iterable[Line]) -> None:
        self._symbols[symbol].definition = _without_unused(list(lines))

    def defined(self, key: Hashable, wanted: str, lines_for: Callable[[str], Iterable[str]], is_users: bool) -> str:
        """A symbol whose definition has no line in Python."""
        symbol = self.symbol(key, wanted, is_users=is_users)
        if not self._symbols[symbol].definition:
            self.define(symbol, map(Line, lines_for(symbol)))
        return symbol

    def needed_by(self, text: str) -> dict[str, list[Line]]:
        """The definitions that the text needs, each after those that it needs itself."""
        found: dict[str, list[Line]] = {}
        seen = set()

        def visit(text: str) -> None:
            for symbol in re.findall(SYMBOL, text):
                if symbol not in seen and (definition := self._symbols[symbol].definition):
                    seen.add(symbol)
                    visit(_all_text(definition))
                    found[symbol] = definition

        visit(text)
        return found

    def choose_names(
        self, definitions: dict[str, list[Line]], macros: Container[str], global_names: Container[str]
    ) -> dict[str, str]:
        """The last definition has the first choice."""
        texts = {symbol: _all_text(lines) for symbol, lines in definitions.items()}
        used = dict.fromkeys([*reversed(texts), *re.findall(SYMBOL, "".join(texts.values()))])
        keywords = set(_KEYWORDS.split())
        # A variable must not hide a name that its function uses, such as `half` or `threadIdx`.
        taken = {"": {"main"}} | {symbol: set(_WORD.findall(text)) for symbol, text in texts.items()}
        # No C++ name stands for two of Python's, so that reports can translate them back.
        meanings = {self._symbols[symbol].wanted: self._symbols[symbol].wanted for symbol in used}
        names = {}
        for placeholder in sorted(
            used, key=lambda key: (bool(self._symbols[key].owner), not self._symbols[key].is_users)
        ):
            symbol = self._symbols[placeholder]
            for name in _spellings(symbol.wanted):
                is_taken = name in taken[""] or name in (taken[symbol.owner] if symbol.owner else global_names)
                is_reserved = name in keywords or name in macros
                if not is_taken and not is_reserved and meanings.setdefault(name, symbol.wanted) == symbol.wanted:
                    break
            names[placeholder] = name
            taken[symbol.owner].add(name)
        return names

    def python_names(self, names: dict[str, str]) -> dict[str, str]:
        return {name: self._symbols[placeholder].wanted for placeholder, name in names.items()}


def _all_text(lines: Sequence[Line]) -> str:
    return "\n".join(f"{line.text}\n{line.compiled or ''}" for line in lines)


def _without_unused(lines: list[Line]) -> list[Line]:
    text = "\n".join(line.text for line in lines)
    return [line for line in lines if not line.only_for or text.count(line.only_for) > 1]


def _spellings(wanted: str) -> Iterator[str]:
    """C++ reserves names with two underscores in a row, or one before a capital. The emulator has those with spmd."""
    name = wanted if wanted.isidentifier() else re.sub(r"\W", "_", wanted)
    name = re.sub(r"^_(?=[A-Z])", "", re.sub(r"_{2,}", "_", name))
    if not name.isidentifier() or name.lower().startswith("spmd"):
        name = f"the_{name}"
    yield name
    yield from (f"{name.rstrip('_')}_{number}" for number in itertools.count(2))


def with_names(text: str, names: dict[str, str]) -> str:
    return re.sub(SYMBOL, lambda match: names[match[0]], text)


def exported_text(definitions: Iterable[Sequence[Line]]) -> str:
    """Constants of one line stand together at the top, and each other definition has a blank line above it."""
    constants, others = [], []
    for lines in definitions:
        text = "".join(f"{_INDENT * line.depth}{line.text}".rstrip() + "\n" for line in lines)
        is_constant = len(lines) == 1 and len(re.findall(SYMBOL, text)) == 1
        if is_constant:
            constants.append(text)
        else:
            others.append(text)
    return without_line_marks("".join(f"\n{text}" for text in ["".join(constants), *others] if text))


def wrapped(text: str) -> str:
    """Breaks long lines of code after commas and the loosest operators."""
    lines = []
    for line in text.splitlines():
        indent = line[: len(line) - len(line.lstrip())] + 2 * _INDENT
        first, *pieces = _UP_TO_A_BREAK.findall(line) or [""]
        lines.append(first)
        for piece in pieces:
            if len(lines[-1] + piece.rstrip()) > _WIDTH:
                lines.append(indent)
            lines[-1] += piece
    return "".join(f"{line.rstrip()}\n" for line in lines)


def compiled_text(definitions: Iterable[Sequence[Line]]) -> str:
    """Each line that comes from Python is under a #line. The others come first, and keep the file's own lines."""
    all_lines = [line for lines in definitions for line in lines]
    parts = [f"{_INDENT * line.depth}{line.text}" for line in all_lines if line.location is None]
    for line in all_lines:
        if line.location:
            parts.append(f"#line {line.location.line} {string_literal(os.fsencode(line.location.file))}")
            parts.append(_LINE_MARK.sub(r"\n#line \1\n", line.text if line.compiled is None else line.compiled))
    return "\n".join(parts) + "\n"
