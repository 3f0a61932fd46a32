"""A report to the user, as text and as JSON."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

_MAX_FRAMES = 6
_MAX_QUOTE = 200

_compiled: dict[str, bytes] = {}
_NEWS_OF_NODES = ("node-unused", "node-lost")
_LOSSES = ("worker-lost", "data-lost", "node-lost")


class Location(NamedTuple):
    file: str
    line: int


class PythonLocation(Location):
    """A line of Python, in a stack that may begin in C++."""

    __slots__ = ()


class Detail(NamedTuple):
    """A line of a report, and the call stack that it is about, innermost first."""

    text: str
    stack: Sequence[Location] = ()


class Culprits(NamedTuple):
    """Where a checker's finding puts the mistake: the guilty lines, their kernels, and the start of the memory."""

    lines: frozenset[Location] = frozenset()
    kernels: frozenset[str] = frozenset()
    allocation: int | None = None


class Place(NamedTuple):
    """A guilty call stack, and the kernels that the mistake is about, with no template arguments."""

    stack: tuple[Location, ...]
    kernels: tuple[str, ...] = ()


class Extent(NamedTuple):
    """Bytes from the start of a buffer. `label` says who touched them, or what is wrong with them."""

    label: str
    start: int
    end: int


class BufferPicture(NamedTuple):
    """The buffer that a finding is about, of `size` bytes. Its indices count in `unit` bytes."""

    name: str
    size: int
    unit: int
    accesses: Sequence[Extent]
    at_issue: Extent


Severity = Literal["high", "low"]

PORTABILITY = "portability"
"""The kind of a warning about what runs here, and would not build or work on the chosen chip."""


@dataclass(frozen=True)
class Finding:
    """With `blames_machine`, a call failed for a limit or a fault of what runs the emulator.

    One that `is_harmless` is a race whose two sides have stored the same bytes.
    """

    kind: str
    message: str
    details: Sequence[Detail] = ()
    level: Literal["error", "warning"] = "error"
    blames_machine: bool = False
    calls: Sequence[int] = field(default=(), compare=False)
    """The numbers of the host's calls that it is about, by which a trace marks it."""
    culprits: Culprits = field(default=Culprits(), compare=False)
    is_harmless: bool = False
    places: frozenset[Place] = field(default=frozenset(), compare=False)
    """All at which the mistake was made. It has none if it stopped the work, so that no baseline can hide it."""
    picture: BufferPicture | None = field(default=None, compare=False)

    html_renderer: ClassVar[Callable[[Finding], str] | None] = None
    """Pages are made in a package above this one, which sets this."""

    @property
    def severity(self) -> Severity:
        return "low" if self.is_harmless or self.level == "warning" else "high"

    @property
    def is_emulator_failure(self) -> bool:
        """Hardware would have gone on, so the run's result means nothing, whatever the program made of the code."""
        return self.level == "error" and (self.blames_machine or self.kind in _LOSSES)

    @property
    def under_strict(self) -> Finding:
        """As `--strict` has it."""
        return replace(self, level="error") if self.kind == PORTABILITY else self

    @property
    def locations(self) -> list[Location]:
        return list(dict.fromkeys(location for detail in self.details for location in detail.stack))

    @property
    def identity(self) -> Hashable:
        """One mistake in a loop is one finding. News of a node is not about the line at which it was noticed."""
        lines = () if self.kind in _NEWS_OF_NODES else tuple(self.locations)
        return self.level, self.kind, self.severity, self.blames_machine, self.places, lines or self.message

    def to_json(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "severity": self.severity,
            "message": self.message,
            "details": [detail.text for detail in self.details if detail.text],
            "locations": [location._asdict() for location in self.locations],
        }

    @property
    def where(self) -> str:
        """Its first line, as in " at op.asc:8", or nothing."""
        return "".join(f" at {short_name(at.file)}:{at.line}" for at in self.locations[:1])

    @property
    def headline(self) -> str:
        """In one line, with the kind and the place first, as summaries cut it short."""
        return f"{self.level}[{self.kind}]{self.where}: {visible(self.message)}"

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    def _repr_html_(self) -> str | None:
        return Finding.html_renderer(self) if Finding.html_renderer else None

    def __str__(self) -> str:
        """A message of several lines indents all but the first. Any other line break is part of a name."""
        message = "\n  ".join(map(visible, self.message.split("\n  ")))
        return "\n".join([f"{self.level}[{self.kind}]: {message}", *self.lines()])

    def lines(self) -> list[str]:
        """The lines of the details, as a report shows them."""
        lines = []
        for text, stack in self.details:
            if text:
                lines.append(f"  {visible(text)}")
            lines += [f"      {quote(location)}" for location in list(dict.fromkeys(stack))[:_MAX_FRAMES]]
        return lines


def worst(findings: Iterable[Finding]) -> Finding:
    """The first of the highest severity."""
    return min(findings, key=lambda finding: finding.severity != "high")


def is_text_alone(file: str) -> bool:
    """A name like <source> stands for text with no file."""
    return Path(file).name.startswith("<")


def short_name(file: str) -> str:
    """Relative to the working directory, if it lies below it."""
    if is_text_alone(file):
        return visible(Path(file).name)
    with contextlib.suppress(ValueError, OSError):
        file = str(Path(file).relative_to(Path.cwd()))
    return visible(file)


def visible(text: str) -> str:
    """With an escape like \\x1b for each character that a terminal would act on, and each byte that is not UTF-8."""
    return text if text.isprintable() else "".join(map(_visible_character, text))


def _visible_character(char: str) -> str:
    if char.isprintable() or char == "\u3000":
        return char
    return "".join(f"\\x{byte:02x}" for byte in char.encode(errors="surrogateescape" if _is_byte(char) else "replace"))


def _is_byte(char: str) -> bool:
    """Python keeps the bytes of a name that are not UTF-8 as these."""
    return "\udc80" <= char <= "\udcff"


def keep_source(file: str, content: bytes) -> None:
    """Reports then quote the text that was compiled, and read its comments, even if the file changes later."""
    _compiled[file] = content


def kept_sources() -> dict[str, bytes]:
    return dict(_compiled)


def source_lines(name: str) -> list[bytes]:
    """None at all if the file cannot be read."""
    file = Path(name)
    try:
        content = _compiled.get(name) or (file.read_bytes() if file.is_file() else _cell(name))
    except OSError:
        return []
    return content.removeprefix(b"\xef\xbb\xbf").splitlines()


def source_line(location: Location) -> bytes:
    try:
        return source_lines(location.file)[location.line - 1]
    except IndexError:
        return b""


def _cell(name: str) -> bytes:
    """A notebook's cell has the name of a file that does not exist, and IPython leaves its text in linecache."""
    import linecache

    return "".join(linecache.getlines(name)).encode(errors="replace") if name in linecache.cache else b""


def printable(text: bytes) -> str:
    """Users' bytes, with nothing that a terminal would act on."""
    decoded = text.decode(errors="replace").replace("\t", "    ")
    return "".join(char if char.isprintable() or char == "\u3000" else "?" for char in decoded)


def quote(location: Location) -> str:
    text = printable(source_line(location)).strip()[:_MAX_QUOTE]
    return f"{short_name(location.file)}:{location.line} | {text}".removesuffix(" | ")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """For example "blocks 0-3, 7"."""
    ordered = sorted(set(numbers))
    runs: list[list[int]] = []
    for number in ordered:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    parts = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    listed = ", ".join(parts) if len(parts) <= 6 else f"{', '.join(parts[:5])}, ... ({len(ordered)} in all)"
    return f"{noun}{'' if len(ordered) == 1 else 's'} {listed}"


def size_text(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << shift:
            return f"{size} bytes ({size / (1 << shift):.4g} {unit})"
    return count(size, "byte")
