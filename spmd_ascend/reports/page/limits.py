"""How much a page shows. Each view says what it has left out."""

from __future__ import annotations

from typing import NamedTuple


class Limits(NamedTuple):
    findings: int = 200
    """In full."""
    listed_findings: int = 2000
    """Of each list that gives one line to a finding."""
    source_lines: int = 10_000
    bars: int = 200
    """In one picture of an order."""
    orders: int = 20
    kernels: int = 40
    groups: int = 40

    def divided(self, divisor: int) -> Limits:
        return Limits(*(max(limit // divisor, 1) for limit in self))
