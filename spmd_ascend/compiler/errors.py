"""How a source file is refused."""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.checks.log import is_silenced
from host_runtime.findings import PORTABILITY, Detail, Finding, Location


class CompileError(Exception):
    """The source cannot be built. `findings` has one entry for each cause."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def warnings_to_show(warnings: Sequence[Finding], strict: bool) -> tuple[Finding, ...]:
    """Those that no comment silences. If `strict`, it raises CompileError for any that are about portability.

    A build does not depend on comments or on `strict`, so this is for after the cache.
    """
    shown = [one for one in warnings if one.kind != PORTABILITY or not is_silenced(PORTABILITY, one.locations)]
    if strict and (errors := [warning.under_strict for warning in shown if warning.kind == PORTABILITY]):
        raise CompileError(errors)
    return tuple(shown)


def broken_rule(message: str, location: Location, *details: Detail, kind: str = "compile") -> Finding:
    """The finding for a line that breaks a rule of the language."""
    return Finding(kind, message, [Detail("", [location]), *details])
