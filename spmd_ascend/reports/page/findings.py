"""Sorts the findings of a page by severity and kind, and numbers them."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from host_runtime.findings import Detail, Finding
from spmd_ascend.reports.kinds import MEANINGS
from spmd_ascend.reports.page.limits import Limits
from spmd_ascend.reports.results import Judged

_RANKS = {"high": "High severity", "low": "Low severity", "warning": "Warnings"}
_OF_NO_SIDE = ("memory:", "also at", "the baseline")


class Card(NamedTuple):
    """Unless it `is_whole`, the finding has only its line in the table."""

    number: int
    id: str
    rank: str
    judged: Judged
    is_whole: bool


class KindGroup(NamedTuple):
    title: str
    kind: str
    meaning: str
    cards: list[Card]


def rank_of(finding: Finding) -> str:
    return "warning" if finding.level == "warning" else finding.severity


class FindingsView:
    """`cards` are in the order of the page. Those that the baseline hides are `known`, and have no card."""

    def __init__(self, findings: Sequence[Judged], id_prefix: str, limits: Limits) -> None:
        shown = sorted((judged for judged in findings if not judged.is_known), key=_place_on_page)
        known = [judged for judged in findings if judged.is_known]
        self.count, self.known_count, self.known = len(shown), len(known), known[: limits.listed_findings]
        self.cards = [
            Card(number, f"{id_prefix}finding{number}", rank_of(judged.finding), judged, number <= limits.findings)
            for number, judged in enumerate(shown[: limits.listed_findings], 1)
        ]
        self.whole_count = min(self.count, limits.findings)
        self._by_identity: dict[Hashable, Card] = {}
        for card in self.cards[: limits.findings]:
            self._by_identity[(card.judged.as_found or card.judged.finding).identity] = card

    def card_of(self, finding: Finding) -> Card | None:
        return self._by_identity.get(finding.identity)

    @property
    def groups(self) -> list[KindGroup]:
        whole = (card for card in self.cards if card.is_whole)
        return [
            KindGroup(_RANKS[rank], kind, MEANINGS.get(kind, ""), list(cards))
            for (rank, kind), cards in itertools.groupby(whole, lambda card: (card.rank, card.judged.finding.kind))
        ]


class Sides(NamedTuple):
    """The details that cite lines: those of up to two sides, which are shown next to each other, and the `others`."""

    sides: list[list[Detail]]
    others: list[Detail]


def sides_of(details: Sequence[Detail]) -> Sides:
    """A race numbers its sides, and each has the details up to the next. Otherwise each detail is a side."""
    cited = [detail for detail in details if detail.stack]
    own = list(itertools.takewhile(lambda detail: not detail.text.startswith(_OF_NO_SIDE), cited))
    second = next((index for index, detail in enumerate(own) if detail.text.startswith("(2) ")), None)
    if second is None:
        own, second = own[:2], 1
    return Sides([side for side in (own[:second], own[second:]) if side], cited[len(own) :])


def _place_on_page(judged: Judged) -> tuple[int, str]:
    return list(_RANKS).index(rank_of(judged.finding)), judged.finding.kind
