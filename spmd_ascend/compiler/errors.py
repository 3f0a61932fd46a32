"""How a source file is refused."""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.findings import Detail, Finding, Location


class CompileError(Exception):
    """The source cannot be built. `findings` has one entry for each cause."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def broken_rule(message: str, location: Location, *details: Detail, kind: str = "compile") -> Finding:
    """The finding for a line that breaks a rule of the language."""
    return Finding(kind, message, [Detail("", [location]), *details])
