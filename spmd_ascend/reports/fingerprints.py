"""Describes where a finding is in terms that last when lines move.

Method. A line is known by its file, its text with no spaces or comment, and its heading: the nearest line at or above
it that starts in the first column, which is mostly that of its function or class. Lines that are alike in all those
are numbered in their order. A place is a call stack of such lines.

Source. The heading is the one that `git diff` shows above a hunk.

What it can miss. An edit of the line, of a caller's line or of a heading makes a new place. So does a line that is
exactly alike, if it is added above the old one under the same heading: the two then swap their numbers.
"""

from __future__ import annotations

import functools
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from host_runtime.findings import Finding, Location, Place, printable, source_lines

_HEADING = re.compile(r"(?!\w+\s*:$)[A-Za-z_]")
"""A label, such as `public:`, is none."""

_CPP_COMMENT = re.compile(rb"//.*|/\*.*?(\*/|$)")
_PYTHON_COMMENT = re.compile(rb"#.*")


class LastingLine(NamedTuple):
    file: str
    heading: str
    text: str
    nth: int

    @property
    def in_file(self) -> tuple[str, str, int]:
        """What tells it from the other lines of its file."""
        return self.heading.replace(" ", ""), self.text.replace(" ", ""), self.nth


class LastingPlace(NamedTuple):
    stack: tuple[LastingLine, ...]
    kernels: tuple[str, ...]


def lines_of(file: str) -> list[LastingLine]:
    """One for each line of the file, with no name for the file."""
    return _describe(tuple(source_lines(file)), file.endswith(".py"))


@functools.lru_cache(maxsize=64)
def _describe(lines: tuple[bytes, ...], is_python: bool) -> list[LastingLine]:
    comment = _PYTHON_COMMENT if is_python else _CPP_COMMENT
    described, seen, heading = [], Counter[tuple[str, str, int]](), ""
    for line in lines:
        code = printable(comment.sub(b"", line)).rstrip()
        text = " ".join(code.split())
        if _HEADING.match(code):
            heading = text.removesuffix("{").rstrip()
        unnumbered = LastingLine("", heading, text, 0)
        seen[unnumbered.in_file] += 1
        described.append(unnumbered._replace(nth=seen[unnumbered.in_file]))
    return described


def lasting(place: Place, name_of: Callable[[str], str]) -> LastingPlace:
    """`name_of` gives a file a name that holds in any checkout."""
    return LastingPlace(tuple(_lasting_line(at, name_of(at.file)) for at in place.stack), place.kernels)


def _lasting_line(location: Location, name: str) -> LastingLine:
    """A line whose text cannot be read has only its number."""
    lines = lines_of(location.file)
    if 0 < location.line <= len(lines):
        return lines[location.line - 1]._replace(file=name)
    return LastingLine(name, "", "", location.line)


def fingerprint(finding: Finding, name_of: Callable[[str], str]) -> str:
    places: Iterable[Place] = finding.places or [Place(tuple(finding.locations))]
    described = sorted(
        ([(line.file, *line.in_file) for line in stack], kernels)
        for stack, kernels in (lasting(place, name_of) for place in places)
    )
    key = [finding.level, finding.kind, described]
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
