"""Decides whether a race within a launch is only one of equal stores.

Method. In GM, `stored_values` compares what the two call stacks have stored. In UB, the worker has done that. Its
shadow forgets accesses, so a race that it finds may stand in for a worse one. Such a race is harmless only if all else
that the launch did to its bytes was to store the same.

Source. See workers/native/checker/checks/stored_values.h.

What it can miss. It errs only towards "harmful", as for bytes that the launch reads after a barrier.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from host_runtime.checks.footprints import Footprint
from host_runtime.checks.notes import AccessSite, Side
from workers.abi import Access

Touched = Mapping[AccessSite, Footprint]
"""What a launch did to one allocation."""


def is_harmless(first: Side, second: Side, in_gm: bool, unseen_by_shadow: Iterable[Touched]) -> bool:
    """For a race that a shadow has found, the last argument has all that the launch touched."""
    one, other = first.site, second.site
    if one.launch.failed or not all(site.access.stores and not site.access.is_of_cache for site in (one, other)):
        return False
    if not in_gm:
        are_judged = all(side.is_thread and side.site.access is not Access.ATOMIC for side in (first, second))
        return are_judged and frozenset([one, other]) not in one.relations.harmful_in_ub
    if not one.stored.agree_with(other.stored, one.launch.memory):
        return False
    return all(_others_store_the_same(one, other, touched) for touched in unseen_by_shadow)


def _others_store_the_same(one: AccessSite, other: AccessSite, touched: Touched) -> bool:
    if one not in touched or other not in touched:
        return True
    racing = [touched[one].ranges(), touched[other].ranges()]
    for third in touched.keys() - {one, other}:
        if third.access.is_of_cache or not all(map(touched[third].ranges().first_overlap, racing)):
            continue
        if not all(third.stored.agree_with(site.stored, one.launch.memory) for site in {one, other}):
            return False
    return True
