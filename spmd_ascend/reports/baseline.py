"""The findings that a team has accepted for now, and the file that holds them.

Method. An entry has a finding's kind, its severity, and all its places (`fingerprints`). A finding is known if each of
its places is in an entry of its kind that is at least as severe. An entry also names the runs that have found it. So
many tests can share one file: each replaces only its own entries, and misses only those.

What it can miss. A second mistake of one kind, at the very lines and in the very kernels of an entry, is hidden too.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from host_runtime.findings import Finding, Place, Severity, is_text_alone, visible
from spmd_ascend.reports import fingerprints, repository
from spmd_ascend.reports.fingerprints import LastingLine, LastingPlace

FORMAT = 1


class BaselineError(ValueError):
    """The file cannot be read as a baseline."""


class RunName(NamedTuple):
    """A program or a test, and the options that change what is found in it."""

    program: str
    options: str

    def __str__(self) -> str:
        return f"{self.program} ({self.options})" if self.options else self.program


class Run(NamedTuple):
    """Unless it `is_whole`, it has ended early, and says nothing of what it did not find."""

    name: RunName
    findings: Sequence[Finding]
    is_whole: bool


@dataclass(frozen=True)
class Entry:
    """The `message` is only for people who read the file."""

    kind: str
    severity: Severity
    message: str
    places: tuple[LastingPlace, ...]
    found_by: frozenset[RunName]

    def __str__(self) -> str:
        line = self.places[0].stack[0]
        return visible(f"{self.kind} in {line.file} | {line.text}")

    def to_json(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "severity": self.severity,
            "message": self.message,
            "places": [
                {"kernels": list(kernels), "stack": [line._asdict() for line in stack]}
                for stack, kernels in self.places
            ],
            "found_by": [name._asdict() for name in sorted(self.found_by)],
        }


class Missed(NamedTuple):
    """An entry that did not occur. Unless it `is_stale`, the same program with other options may still have it."""

    entry: Entry
    is_stale: bool

    def __str__(self) -> str:
        if self.is_stale:
            return f"no longer occurs: {self.entry}"
        return f"did not occur here, and was found by {visible(str(min(self.entry.found_by)))}: {self.entry}"


class Baseline:
    """Its files are named from `top`: that of the git checkout, or else the working directory."""

    def __init__(self, file: Path, entries: Sequence[Entry] = ()) -> None:
        self.entries = entries
        checkout = repository.top_of(file.absolute().parent) or repository.top_of(Path.cwd())
        self._top, self._is_in_checkout = checkout or Path.cwd().resolve(), checkout is not None
        self._by_place: dict[Hashable, list[tuple[int, LastingPlace]]] = defaultdict(list)
        for number, entry in enumerate(entries):
            for place in entry.places:
                self._by_place[_key_of(entry.kind, place)].append((number, place))

    @classmethod
    def read(cls, file: Path) -> Baseline:
        try:
            return cls.parse(file, file.read_bytes())
        except OSError as error:
            raise BaselineError(f"cannot read the baseline {file}: {error.strerror}") from None

    @classmethod
    def parse(cls, file: Path, content: bytes) -> Baseline:
        """An empty file has no entries."""
        try:
            return cls(file, _entries_in(json.loads(content)) if content.strip() else [])
        except (ValueError, RecursionError) as error:
            raise BaselineError(f"{file} is no baseline that this release can read: {error}") from None

    def name_of(self, file: str) -> str:
        return repository.name_from(self._top, file)

    def new_places(self, finding: Finding) -> list[Place]:
        """Those of its places that no entry has, with its kind and its severity."""

        def is_known(place: Place) -> bool:
            severities = {self.entries[number].severity for number in self._entries_at(finding.kind, place)}
            return "high" in severities or finding.severity in severities

        return sorted(place for place in finding.places if not is_known(place))

    def _entries_at(self, kind: str, place: Place) -> set[int]:
        now = fingerprints.lasting(place, self.name_of)
        return {
            number
            for number, then in self._by_place.get(_key_of(kind, now), ())
            if all(map(self._is_same_file, then.stack, now.stack))
        }

    def _is_same_file(self, then: LastingLine, now: LastingLine) -> bool:
        """For two with the same name. A file that is no longer in its folder has moved, but a copy is another."""
        return then.file == now.file or not (self._top / then.file).exists()

    def missed_by(self, runs: Sequence[Run]) -> list[Missed]:
        """The entries of those programs that did not occur, and any entry whose lines are gone."""
        occurred = self._occurring_in(runs)
        names = {run.name for run in runs if run.is_whole}
        programs = {name.program for name in names}
        missed = []
        for number, entry in enumerate(self.entries):
            if number in occurred:
                continue
            if entry.found_by <= names or self._is_gone(entry):
                missed.append(Missed(entry, is_stale=True))
            elif any(name.program in programs for name in entry.found_by):
                missed.append(Missed(entry, is_stale=False))
        return missed

    def _occurring_in(self, runs: Iterable[Run]) -> set[int]:
        places = {(finding.kind, place) for run in runs for finding in _errors_of(run) for place in finding.places}
        return {number for kind, place in places for number in self._entries_at(kind, place)}

    def _is_gone(self, entry: Entry) -> bool:
        """Outside a checkout, its files may have been named from another working directory."""

        def is_gone(line: LastingLine) -> bool:
            file = self._top / line.file
            if is_text_alone(line.file) or not line.text:
                return False
            if not file.exists():
                return self._is_in_checkout and not line.file.startswith("..")
            return all(other.in_file != line.in_file for other in fingerprints.lines_of(str(file)))

        return all(any(map(is_gone, place.stack)) for place in entry.places)

    def text_after(self, runs: Sequence[Run]) -> str:
        """The file with what those runs have found, in place of what they had found before."""
        names = {run.name for run in runs if run.is_whole}
        kept = [replace(entry, found_by=entry.found_by - names) for entry in self.entries if not self._is_gone(entry)]
        found = [self._entry_of(finding, run.name) for run in runs for finding in _errors_of(run) if finding.places]
        entries: dict[tuple[tuple[LastingPlace, ...], str, str], Entry] = {}
        for entry in (*kept, *found):
            key = entry.places, entry.kind, entry.severity
            earlier = entries.get(key, entry)
            entries[key] = replace(earlier, found_by=earlier.found_by | entry.found_by)
        listed = [entries[key].to_json() for key in sorted(entries) if entries[key].found_by]
        return json.dumps({"format": FORMAT, "entries": listed}, indent=1) + "\n"

    def _entry_of(self, finding: Finding, run: RunName) -> Entry:
        places = tuple(sorted(fingerprints.lasting(place, self.name_of) for place in finding.places))
        return Entry(finding.kind, finding.severity, finding.message, places, frozenset([run]))


def _errors_of(run: Run) -> list[Finding]:
    return [finding for finding in run.findings if finding.level == "error"]


def _key_of(kind: str, place: LastingPlace) -> Hashable:
    return kind, place.kernels, tuple((Path(line.file).name, line.in_file) for line in place.stack)


def _entries_in(document: object) -> list[Entry]:
    """Raises ValueError, with what is wrong."""
    if (number := _field(document, "format", int)) != FORMAT:
        raise ValueError(f"it has format {number}, and this release reads format {FORMAT}")
    entries = []
    for number, entry in enumerate(_field(document, "entries", list), 1):
        try:
            entries.append(_entry_in(entry))
        except ValueError as error:
            raise ValueError(f"in entry {number}, {error}") from None
    return entries


def _entry_in(entry: object) -> Entry:
    if (severity := _field(entry, "severity", str)) not in ("high", "low"):
        raise ValueError(f"the severity is {severity!r}, and must be high or low")
    places = tuple(map(_place_in, _filled_list(entry, "places")))
    names = (RunName(*(_field(name, key, str) for key in RunName._fields)) for name in _filled_list(entry, "found_by"))
    return Entry(_field(entry, "kind", str), severity, _field(entry, "message", str), places, frozenset(names))


def _place_in(place: object) -> LastingPlace:
    stack = tuple(map(_line_in, _filled_list(place, "stack")))
    return LastingPlace(stack, tuple(map(str, _field(place, "kernels", list))))


def _line_in(line: object) -> LastingLine:
    file, heading, text = (_field(line, key, str) for key in ("file", "heading", "text"))
    return LastingLine(file, heading, text, _field(line, "nth", int))


def _filled_list(parent: object, key: str) -> list[object]:
    if not (items := _field(parent, key, list)):
        raise ValueError(f'"{key}" is empty')
    return list(items)


def _field(parent: object, key: str, kind: type) -> Any:
    if not isinstance(parent, dict) or not isinstance(parent.get(key), kind):
        raise ValueError(f'"{key}" is missing, or is no {"number" if kind is int else kind.__name__}')
    return parent[key]
