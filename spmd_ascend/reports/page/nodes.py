"""How each node of a cluster spent its time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from host_runtime.launches.launch import LaunchSummary
from spmd_ascend.reports.page.profiles import Part, parts_of

_STYLES = {"computing": "first", "fetching": "second", "committing": "third", "idle": "empty"}


class NodeView(NamedTuple):
    number: int
    blocks: int
    fetched_bytes: int
    seconds: list[Part]


def views_of(launches: Sequence[LaunchSummary]) -> list[NodeView]:
    """None at all unless they ran on a cluster."""
    by_node: dict[int, list[LaunchSummary]] = defaultdict(list)
    for launch in launches:
        for node in range(len(launch.seconds_per_node)):
            by_node[node].append(launch)
    return [_view_of(node, own) for node, own in by_node.items()]


def _view_of(node: int, launches: Sequence[LaunchSummary]) -> NodeView:
    seconds = [
        (cause, sum(launch.seconds_per_node[node][cause] for launch in launches), style)
        for cause, style in _STYLES.items()
    ]
    blocks = sum(launch.blocks_per_node[node] for launch in launches)
    return NodeView(node, blocks, sum(launch.fetched_bytes_per_node[node] for launch in launches), parts_of(seconds))
