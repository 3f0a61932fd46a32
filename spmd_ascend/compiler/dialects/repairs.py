"""Edits for code that the vendor's compiler takes and stock clang does not, made only where clang has shown the need.

Method: a text is first compiled as it is. Clang's errors, and calls that cross from one side to the other, name the
functions that may need an edit, and the text is compiled again with those. So other programs pay nothing, and a text
that clang takes is never guessed at.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from host_runtime.findings import PORTABILITY, Detail, Finding, Location
from spmd_ascend.compiler.dialects import address_overloads, own_names, record_braces, specialisations
from spmd_ascend.compiler.dialects.namesakes import Namesakes
from spmd_ascend.compiler.frontend import diagnostics, rewrite
from spmd_ascend.compiler.frontend.users_part import Lines
from spmd_ascend.compiler.request import Request

_CLASH = re.compile(
    "redefinition of|redeclar|conflicting types|differ only in|declaration of .* follows"
    "|exception specification|conflicts with target of using|different language linkage|^call to .* is ambiguous"
)
_DEVICE_FUNCTION = re.compile(r"(?:aicore|callee)__[\w\s*]*?(\b\w+)\s*\(")
_C_KERNEL = re.compile(r'(extern\s*"C")([^;{}]*?\b__global__\b[^;{}]*?\bvoid\s+(\w+)\s*\()')
_AMBIGUOUS = re.compile(r"ambiguous partial specializations of '(\w+)<")
_NO_MATCH = re.compile(r"no matching function for call to '(\w+)'")
_NO_CONSTRUCTOR = re.compile(r"no matching constructor for initialization of '(?:const )?(?:\w+::)*(\w+)'")
_CONVERTS = (
    "this launch converts a pointer that C++ does not convert, which only the launchers that ascendc_library makes do: "
    "cast it to the parameter's type"
)


@dataclass(frozen=True)
class Repairs:
    """- `by_address` says that functions are overloaded by address space.
    - `namesakes` are the names of functions that clash with one of the other side, of ours or of a library.
    - `c_kernels` are the extern "C" kernels that would take the symbol of a function of the C library.
    - `converting` are the kernels whose launches convert pointers, and `converted` clang's errors about those.
    - `braced` are the API's records that are initialised in round brackets, each with its line.
    - `specialised` are the templates whose partial specialisations clang finds ambiguous.
    - `own_names` are the user's types and variables that our headers have too, each with a line of the clash.
    - `runs_on_cores` are the lines whose ICPU_RUN_KF is given device code that is no kernel.
    - `needs_both_sides` says that the host must read the text by itself.
    """

    by_address: bool = False
    namesakes: frozenset[str] = frozenset()
    c_kernels: frozenset[str] = frozenset()
    converting: frozenset[str] = frozenset()
    converted: tuple[Finding, ...] = ()
    braced: frozenset[tuple[str, Location]] = frozenset()
    specialised: frozenset[str] = frozenset()
    own_names: frozenset[tuple[str, Location]] = frozenset()
    runs_on_cores: frozenset[Location] = frozenset()
    needs_both_sides: bool = False

    @classmethod
    def for_library_names(cls, text: str, request: Request, is_of_library: Callable[[str], bool]) -> Repairs:
        """Clang takes a device function with a signature of the C library's for that one, and gives no error."""
        repairs = cls(c_kernels=frozenset(name for *_, name in _C_KERNEL.findall(text) if is_of_library(name)))
        if not (names := set(filter(is_of_library, _DEVICE_FUNCTION.findall(text)))):
            return repairs
        functions = _namesakes(text, request)
        return repairs._with_namesakes(set(filter(functions.is_global, names)), functions)

    def applied(self, text: str, request: Request, for_device: bool) -> str:
        if self.c_kernels:
            text = _without_c_linkage(text, self.c_kernels)
        if self.by_address:
            text = address_overloads.dispatched(text, request.defines)
        if self.namesakes:
            text = _namesakes(text, request).told_apart(self.namesakes, for_device)
        if self.braced:
            text = record_braces.with_braces(text, self.braced)
        if self.specialised:
            text = specialisations.without_packs(text, self.specialised)
        if self.own_names:
            text = own_names.with_ours_hidden(text, dict(self.own_names))
        if self.runs_on_cores:
            text = _with_runs_on_cores(text, self.runs_on_cores)
        return rewrite.with_converting_launches(text, self.converting)

    def after_errors(self, errors: Collection[Finding], text: str, request: Request) -> Repairs:
        """Returns this same object if no edit can help."""
        placed = [error for error in errors if error.locations]
        more = self._for_clashes(placed, text, request)._for_launches(placed, text)._for_records(placed)
        ambiguous = {match[1] for error in errors if (match := _AMBIGUOUS.match(error.message))}
        more = replace(more, specialised=self.specialised | ambiguous)
        if more == self:
            more = self._for_own_names(filter(diagnostics.clashes_with_the_api, errors), text)
        return self if more == self else more

    def _for_own_names(self, errors: Iterable[Finding], text: str) -> Repairs:
        found = dict(self.own_names)
        for error in errors:
            found.setdefault(own_names.name_in(error, text), error.locations[0])
        return replace(self, own_names=frozenset((name, line) for name, line in found.items() if name))

    def _for_clashes(self, errors: Iterable[Finding], text: str, request: Request) -> Repairs:
        if not (clashes := [error for error in errors if _CLASH.search(error.message)]):
            return self
        if not self.by_address and address_overloads.dispatched(text, request.defines) != text:
            return replace(self, by_address=True)
        functions = _namesakes(text, request)
        return self._with_namesakes({name for error in clashes for name in _names_in(error, functions)}, functions)

    def _for_launches(self, errors: Iterable[Finding], text: str) -> Repairs:
        names, launches = set(), []
        for error in errors:
            called = _NO_MATCH.match(error.message)
            if called and called[1] not in self.converting and rewrite.is_launched(text, called[1]):
                names.add(called[1])
                launches.append(error)
        return replace(self, converting=self.converting | names, converted=(*self.converted, *launches))

    def _for_records(self, errors: Iterable[Finding]) -> Repairs:
        ours = filter(diagnostics.is_about_the_api, errors)
        made = {(match[1], error.locations[0]) for error in ours if (match := _NO_CONSTRUCTOR.match(error.message))}
        return replace(self, braced=self.braced | made)

    def after_crossings(self, names: Collection[str], text: str, request: Request) -> Repairs:
        """`names` are of functions that the other side calls, perhaps in place of a namesake of its own."""
        if set(names) <= self.namesakes:
            return self
        functions = _namesakes(text, request)
        new = set(filter(functions.is_on_two_sides, names)) - self.namesakes
        return self._with_namesakes(new, functions) if new else self

    def with_runs_on_cores(self, lines: set[Location]) -> Repairs:
        return self if lines <= self.runs_on_cores else replace(self, runs_on_cores=self.runs_on_cores | lines)

    def _with_namesakes(self, names: set[str], functions: Namesakes) -> Repairs:
        both = self.needs_both_sides or any(map(functions.has_device_function, names))
        return replace(self, namesakes=self.namesakes | names, needs_both_sides=both)

    def as_written(self, errors: Iterable[Finding]) -> list[Finding]:
        """A launch that fails in spite of its edit gets the error that clang gave for the user's own words."""
        first = {error.locations[0]: error for error in self.converted}
        return [first.get(error.locations[0], error) if error.locations else error for error in errors]

    def warnings(self, request: Request) -> list[Finding]:
        found = [(f"{name} is a name of Ascend C too, in some toolkits: rename it", at) for name, at in self.own_names]
        if not request.is_of_ascendc_library:
            found += [(_CONVERTS, error.locations[0]) for error in self.converted]
        return [Finding(PORTABILITY, message, [Detail("", [line])], "warning") for message, line in sorted(found)]


def _with_runs_on_cores(text: str, chosen: Collection[Location]) -> str:
    lines = Lines(text)
    return re.sub(
        r"\bICPU_RUN_KF\b", lambda use: "SPMD_RUN_ON_CORES" if lines.at(use.start()) in chosen else use[0], text
    )


def _namesakes(text: str, request: Request) -> Namesakes:
    return Namesakes(text, request.defines, has_sides=not request.is_cpu_mode)


def _names_in(error: Finding, functions: Namesakes) -> set[str]:
    """The user's functions that it is about."""
    if called := re.match(r"call to (?:member function )?'(\w+)' is ambiguous", error.message):
        return {called[1]} if functions.is_declared(called[1]) else set()
    return functions.declared_at(error.locations[0])


def _without_c_linkage(text: str, kernels: Collection[str]) -> str:
    """Blanks keep the lines and columns where they are."""
    return _C_KERNEL.sub(lambda head: re.sub(r"\S", " ", head[1]) + head[2] if head[3] in kernels else head[0], text)
