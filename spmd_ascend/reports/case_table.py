"""The table of `spmd-ascend test`: what came of each case."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime.findings import count

_WORDS = {"passed": "passed", "failed": "failed", "suspect": "suspect", "error": "not judged", "skipped": "skipped"}


class CaseRow(NamedTuple):
    """`kinds` are those of the findings that have decided its `verdict`."""

    name: str
    verdict: str
    inputs: str = ""
    reason: str = ""
    kinds: tuple[str, ...] = ()
    launched: bool = False
    compared: bool = False


@dataclass
class CaseTable:
    operator: str
    device: str
    reference: str | None
    rows: list[CaseRow] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(row.verdict for row in self.rows)
        return {verdict: counts[verdict] for verdict in _WORDS}

    @property
    def headline(self) -> str:
        parts = [f"{number} {_WORDS[verdict]}" for verdict, number in self.counts.items() if number]
        text = f"{count(len(self.rows), 'case')} of {self.operator} on {self.device}: {', '.join(parts) or 'none ran'}"
        return text if self.reference else f"{text}. With no reference, values were not compared"

    def to_json(self) -> dict[str, object]:
        return {
            "operator": self.operator,
            "device": self.device,
            "reference": self.reference,
            "counts": self.counts,
            "cases": [row._asdict() for row in self.rows],
        }
