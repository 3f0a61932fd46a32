"""Turns what the checks suspect into findings: one for each bug, and only those that the user wants."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from host_runtime.checks.options import KINDS, CheckOptions, matches
from host_runtime.findings import Detail, Finding, Location, source_line

_IGNORE = re.compile(rb"(?://|/\*|#).*?spmd-ascend: *ignore\b(?: *\[([^]]*)\])?")
_CAUSES = (
    "gm-race",
    "ub-race",
    "pipe-race",
    "stream-race",
    "cache-line",
    "out-of-bounds",
    "use-after-free",
    "truncated-copy",
)
_MAX_ALSO = 6


@dataclass(frozen=True)
class Suspicion:
    """`stacks` are where the mistake is made, and `subjects` the memory that it is about, the chief one first.

    Of several that are one bug, the lowest `rank` is shown. It depends on no timing.
    """

    finding: Finding
    stacks: Sequence[Sequence[Location]]
    subjects: Sequence[Hashable] = (None,)
    kernels: Sequence[str] = ()
    rank: tuple[int, ...] = ()
    accesses: Hashable = None
    """One line may make several, and each pair of them may give another hint."""

    @property
    def lines(self) -> frozenset[Location]:
        return frozenset(stack[0] for stack in self.stacks if stack)


def _is_silenced(kind: str, locations: Iterable[Location]) -> bool:
    comments = filter(None, (_IGNORE.search(source_line(location)) for location in locations))
    return any(each[1] is None or kind.encode() in re.split(rb"[\s,]+", each[1]) for each in comments)


class Log:
    def __init__(self, options: CheckOptions) -> None:
        self._options = options
        self._pending: dict[Hashable, Suspicion] = {}
        self._shown: dict[str, list[frozenset[Location]]] = defaultdict(list)
        self._spoilt: set[Hashable] = set()
        """Memory that a wanted finding is about. Its undefined values are that bug's doing."""
        self._is_silenced = functools.cache(_is_silenced)

    def add(self, suspicion: Suspicion) -> None:
        """One that the user does not want leaves no trace, so that it can hide no other."""
        if not self._is_wanted(suspicion):
            return
        kind = suspicion.finding.kind
        if kind in _CAUSES:
            self._spoilt.update(suspicion.subjects)
        key = kind, suspicion.subjects[0], tuple(map(tuple, suspicion.stacks)), suspicion.accesses
        if key not in self._pending or suspicion.rank < self._pending[key].rank:
            self._pending[key] = suspicion

    def allows(self, finding: Finding) -> bool:
        """For one that made a call fail. What stops a kernel or a stream leaves code unchecked, and is always shown."""
        guilty = finding.details[0].stack if finding.details else ()
        return finding.kind not in KINDS or (self._wants(finding.kind) and not _is_silenced(finding.kind, guilty))

    def _wants(self, kind: str) -> bool:
        return not self._options.kinds or kind in self._options.kinds

    def _is_wanted(self, suspicion: Suspicion) -> bool:
        kind, patterns = suspicion.finding.kind, self._options.kernels
        if patterns and not any(matches(name, pattern) for name in suspicion.kernels for pattern in patterns):
            return False
        return self._wants(kind) and not self._is_silenced(kind, frozenset().union(*suspicion.stacks))

    def _is_consequence(self, suspicion: Suspicion, races: Sequence[frozenset[Location]]) -> bool:
        if suspicion.finding.kind == "uninitialized":
            return not self._spoilt.isdisjoint(filter(None, suspicion.subjects))
        return suspicion.finding.kind == "cache-line" and suspicion.lines in races

    def take(self) -> list[Finding]:
        pending = sorted(self._pending.values(), key=lambda each: (each.rank, sorted(each.lines), each.finding.message))
        self._pending = {}
        races = [each.lines for each in pending if each.finding.kind.endswith("race")]
        bugs: list[list[Suspicion]] = []
        for suspicion in pending:
            is_shown = any(suspicion.lines <= lines for lines in self._shown[suspicion.finding.kind])
            if is_shown or self._is_consequence(suspicion, races):
                continue
            same = [bug for bug in bugs if any(_is_same_bug(suspicion, other) for other in bug)]
            for other in same[1:]:
                same[0] += other
                bugs.remove(other)
            same[0].append(suspicion) if same else bugs.append([suspicion])
        return [self._merged(bug) for bug in bugs]

    def _merged(self, bug: Sequence[Suspicion]) -> Finding:
        finding, lines = bug[0].finding, set(bug[0].lines)
        others = {stack[0]: stack for each in bug for stack in each.stacks if stack and stack[0] not in lines}
        self._shown[finding.kind].append(frozenset(lines | others.keys()))
        also = [Detail("also at", others[line][:1]) for line in sorted(others)[:_MAX_ALSO]]
        hints = [detail for each in bug for detail in each.finding.details if detail.text.startswith("help:")]
        facts = [detail for detail in finding.details if detail not in hints and (detail.text or detail.stack)]
        return replace(finding, details=[*facts, *also, *hints[:1]])


def _is_same_bug(one: Suspicion, other: Suspicion) -> bool:
    kind = one.finding.kind
    if kind != other.finding.kind:
        return False
    if one.subjects[0] is None or one.subjects[0] != other.subjects[0]:
        return one.lines == other.lines and (kind != "leftover-state" or one.stacks == other.stacks)
    return kind in ("out-of-bounds", "use-after-free") or not one.lines.isdisjoint(other.lines)
