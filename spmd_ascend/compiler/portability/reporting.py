"""Makes the warnings of the rules, and chooses those that a user sees.

A build depends neither on comments nor on `--strict`, so it keeps all its warnings. They are chosen after the cache.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from host_runtime.checks.log import is_silenced
from host_runtime.findings import PORTABILITY, Detail, Finding, Location, count
from spmd_ascend.compiler.errors import CompileError

_MAX_FOR_A_CAUSE = 3


def unportable(message: str, location: Location, advice: str, *details: Detail) -> Finding:
    """Warnings with the same `advice` have one cause."""
    return Finding(PORTABILITY, message, [Detail("", [location]), *details, Detail(f"help: {advice}")], "warning")


def warnings_to_show(warnings: Sequence[Finding], strict: bool) -> tuple[Finding, ...]:
    """If `strict`, it raises CompileError for any that are about portability, and that no comment silences."""
    ours = [warning for warning in warnings if warning.kind == PORTABILITY]
    shown = list(_capped([warning for warning in ours if not is_silenced(PORTABILITY, warning.locations)]))
    if strict and shown:
        raise CompileError([warning.under_strict for warning in shown])
    return (*(warning for warning in warnings if warning.kind != PORTABILITY), *shown)


def _capped(warnings: Sequence[Finding]) -> Iterator[Finding]:
    """One for each line and cause. The last of a cause's first few lists its other lines."""
    by_cause: dict[str, dict[Location, Finding]] = defaultdict(dict)
    for warning in sorted(warnings, key=lambda warning: warning.locations[0]):
        by_cause[warning.details[-1].text or warning.message].setdefault(warning.locations[0], warning)
    for by_line in by_cause.values():
        *first, last = list(by_line.values())[:_MAX_FOR_A_CAUSE]
        yield from first
        if others := list(by_line)[_MAX_FOR_A_CAUSE:]:
            also = Detail(f"and likewise at {count(len(others), 'more line')}", others)
            last = replace(last, details=[last.details[0], also, *last.details[1:]])
        yield last
