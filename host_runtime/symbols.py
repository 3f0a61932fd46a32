"""From code addresses to the user's source lines, through the line tables of a binary."""

from __future__ import annotations

import bisect
import functools
import io
import itertools
import os
import threading
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from host_runtime import host_libraries
from host_runtime.findings import Location, source_line

_TYPES = ("DW_TAG_class_type", "DW_TAG_structure_type", "DW_TAG_enumeration_type")
_lock = threading.Lock()


class Stack(NamedTuple):
    """The user's frames, innermost first, and the name of the API function that the first of them had called."""

    locations: tuple[Location, ...]
    api: str
    columns: tuple[int, ...]


class NotOfLibraries:
    """Stands for the user's files where there is no list of them. It holds all but libraries' and the emulator's."""

    def __contains__(self, file: object) -> bool:
        parts = ("/ziglang/lib/", "/workers/native/", "/host_runtime/native/", "/include/acl/", "/aclrtlaunch_")
        name = str(file)
        is_systems = name.startswith(("/usr/include/", "/usr/lib/"))
        return not (is_systems or host_libraries.has(name) or any(part in name for part in parts))


class _Frame(NamedTuple):
    function: str
    location: Location
    column: int


class _Scope(NamedTuple):
    """A function, or a copy of one that was inlined at `called_at`."""

    ranges: list[tuple[int, int]]
    function: str
    called_at: Location
    call_column: int
    inlined: list[_Scope]

    def holds(self, address: int) -> bool:
        return any(low <= address < high for low, high in self.ranges)


class _Unit:
    """It is read when an address first falls into it, as one that includes torch's headers takes seconds."""

    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf, self._unit = dwarf, unit
        self._base = _attribute(unit.get_top_DIE(), "low_pc", 0)
        self._extent = self._ranges(unit.get_top_DIE())
        self._is_read = False

    def _read(self) -> None:
        unit = self._unit
        program = self._dwarf.line_program_for_CU(unit)
        root = Path(os.fsdecode(_attribute(unit.get_top_DIE(), "comp_dir", b"")))
        # Before DWARF 5, both tables leave out their first entry.
        folders, self._files = ([b""], [""]) if program["version"] < 5 else ([], [])
        folders += program["include_directory"]
        self._files += [
            os.path.normpath(root / os.fsdecode(folders[file.dir_index]) / os.fsdecode(file.name))
            for file in program["file_entry"]
        ]
        states = [entry.state for entry in program.get_entries() if entry.state]
        self._rows = sorted(states, key=lambda state: (state.address, not state.end_sequence))
        self._functions = self._read_scopes(unit)
        self._is_read = True

    def _read_scopes(self, unit: Any) -> list[_Scope]:
        """It takes the entries one after another, as they may nest more deeply than Python's calls can."""
        functions: list[_Scope] = []
        open_lists, offset = [functions], unit.cu_die_offset
        while offset < unit.cu_offset + unit.size:
            die = unit.get_DIE_from_refaddr(offset)
            offset += die.size
            children = open_lists[-1]
            if die.tag in _TYPES and children is functions and "DW_AT_sibling" in die.attributes:
                offset = unit.cu_offset + _attribute(die, "sibling", 0)  # outside a function, a type has no code
                continue
            if die.is_null():
                open_lists.pop()
            elif die.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine"):
                children.append(self._scope(die))
                children = children[-1].inlined
            if die.has_children:
                open_lists.append(children)
        return functions

    def _scope(self, die: Any) -> _Scope:
        named = die
        for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
            named = named.get_DIE_from_attribute(link) if link in named.attributes else named
        called_at = Location(self._files[_attribute(die, "call_file", 0)], _attribute(die, "call_line", 0))
        name = _attribute(named, "name", b"").decode(errors="replace")
        return _Scope(self._ranges(die), name, called_at, _attribute(die, "call_column", 0), [])

    def _ranges(self, die: Any) -> list[tuple[int, int]]:
        if "DW_AT_ranges" in die.attributes:
            entries = self._dwarf.range_lists().get_range_list_at_offset(_attribute(die, "ranges", 0), die.cu)
            ranges, base = [], self._base
            for entry in entries:
                if hasattr(entry, "base_address"):
                    base = entry.base_address
                else:
                    start = 0 if entry.is_absolute else base
                    ranges.append((start + entry.begin_offset, start + entry.end_offset))
            return ranges
        low = _attribute(die, "low_pc", 0)
        return [(low, low + _attribute(die, "high_pc", 0))]

    def frames(self, address: int) -> list[_Frame]:
        if not any(low <= address < high for low, high in self._extent):
            return []
        if not self._is_read:
            self._read()
        chain: list[_Scope] = []
        scopes = self._functions
        while scope := next((candidate for candidate in scopes if candidate.holds(address)), None):
            chain.insert(0, scope)
            scopes = scope.inlined
        if not chain:
            return []
        index = bisect.bisect_right(self._rows, address, key=lambda state: state.address) - 1
        # Code that the optimiser merged from several lines has line 0. The line before it is the best guess.
        while index > 0 and self._rows[index].line == 0:
            index -= 1
        row = self._rows[index]
        places = [(Location(self._files[row.file], row.line), row.column)]
        places += [(scope.called_at, scope.call_column) for scope in chain]
        return [_Frame(scope.function, *place) for scope, place in zip(chain, places, strict=False)]


def _attribute(die: Any, name: str, default: Any) -> Any:
    attribute = die.attributes.get(f"DW_AT_{name}")
    return default if attribute is None else attribute.value


@functools.lru_cache(maxsize=8)
def _units(binary: Path) -> list[_Unit]:
    from elftools.elf.elffile import ELFFile  # slow to import, and needed only for a report

    dwarf = ELFFile(io.BytesIO(binary.read_bytes())).get_dwarf_info()
    units = dwarf.iter_CUs() if dwarf.has_debug_info else ()
    return [_Unit(dwarf, unit) for unit in units if "DW_AT_stmt_list" in unit.get_top_DIE().attributes]


@functools.lru_cache(maxsize=8)
def exported(library: Path) -> dict[str, int]:
    """The offset of each of its symbols."""
    from elftools.elf.elffile import ELFFile

    table: Any = ELFFile(io.BytesIO(library.read_bytes())).get_section_by_name(".dynsym")
    return {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}


@functools.lru_cache(maxsize=4096)
def _frames(binary: Path, address: int) -> list[_Frame]:
    with _lock:
        return [frame for unit in _units(binary) for frame in unit.frames(address)]


def _only_forwards(function: str, callee: str, location: Location) -> bool:
    """The compiler makes two functions of a constructor, and puts one's call of the other at the opening brace."""
    return function == callee and function.partition("<")[0].encode() not in source_line(location)


def user_stack(binary: Path, addresses: Iterable[int], user_files: Container[str]) -> Stack:
    """`addresses` are offsets into the binary, innermost first. Those that lie elsewhere are passed over."""
    locations: list[Location] = []
    columns: list[int] = []
    api = callee = ""
    for address in addresses:
        for function, location, column in _frames(binary, address):
            if function.startswith("spmd."):  # the passes made it, as no name in a program has a dot
                continue
            if location.file not in user_files:
                if not locations:
                    api = function.partition("<")[0]
            elif location.line and not _only_forwards(function, callee, location):
                locations.append(location)
                columns.append(column)
            callee = function
    # `api` comes only from files that are not the user's. There, a name that starts with spmd_ is one of our hooks,
    # which the compiler put in for a plain access.
    return Stack(tuple(locations), "" if api.startswith("spmd_") else api, tuple(columns))


def api_argument(binary: Path, addresses: Iterable[int], user_files: Container[str]) -> str:
    """The first template argument of the API function that the user's code called, as in DataCopy<float>."""
    frames = (frame for address in addresses for frame in _frames(binary, address))
    of_api = itertools.takewhile(lambda frame: frame.location.file not in user_files, frames)
    functions = [frame.function for frame in of_api]
    return functions[-1].partition("<")[2].partition(",")[0].removesuffix(">") if functions else ""
