"""Which cluster to use, and how."""

from __future__ import annotations

import re
import socket
from typing import NamedTuple

from host_runtime.findings import size_text
from workers import protocol

AUTO = "auto"
"""The address of the cluster that `ray start` last joined this machine to."""

MAX_NODES = 16
"""The most nodes of a throw-away cluster, as each costs this machine several processes."""

LEAST_CACHE_BYTES = 16 << 20
"""The least that each worker adds to its node's cache."""

WINDOW_BYTES = 64 << 20
"""The size of a window in the host's memory file, through which the bytes of a copy reach the driver."""

NO_ROOM = "a node has no room for more of GM: its object store is full, and so is the disk that Ray spills to"
"""The one cause of a failure after which a launch is not replayed."""

MESSAGE_BYTES = 1 << 16
"""The longest message on the control socket between the host and Ray's driver."""

THREAD_NAME = "spmd-ascend cluster"
"""The name of every thread of ours in Ray's driver. It tells them from the threads of a user's program."""

_LARGEST_CACHE_BYTES = 1024 << 40
_UNITS = {"": 0, "K": 10, "M": 20, "G": 30, "T": 40}


class ClusterOptions(NamedTuple):
    """With neither `address` nor `nodes`, it is the cluster that this process has joined.

    `workers` and `cache_bytes` are for each node, and None leaves them to what the node has.
    """

    address: str | None
    nodes: int | None
    workers: int | None
    cache_bytes: int | None
    copies: bool


def tell_stage(control: socket.socket, stage: str) -> None:
    """Says to the host what the start of the cluster is now waiting for."""
    control.send(protocol.pack(stage))


def check_nodes(nodes: int | None) -> int | None:
    if nodes is not None and (isinstance(nodes, bool) or not isinstance(nodes, int) or not 1 <= nodes <= MAX_NODES):
        raise ValueError(f"nodes is {nodes!r}, and must be 1 to {MAX_NODES}")
    return nodes


def split_address(address: str, name: str = "address") -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]|([-\w.]+)):(\d{1,5})", address, re.ASCII)
    if not match or not 0 < int(match[3]) < 1 << 16:
        advice = "; a Ray Client cannot reach the object store" if address.startswith("ray://") else ""
        raise ValueError(f"{name} is {address!r}, and must be the HOST:PORT that `ray start --head` printed{advice}")
    return match[1] or match[2], int(match[3])


def size_in(size: int | str) -> int | None:
    """The bytes of a size such as 512M or 8GiB, or None if it is no size."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?|B?)", str(size), re.IGNORECASE | re.ASCII)
    return int(float(match[1]) * (1 << _UNITS[(match[2] or "").upper()])) if match else None


def parse_cache(size: int | str | None) -> int | None:
    if size is None:
        return None
    if (parsed := size_in(size)) is None:
        raise ValueError(f"the node cache is {size!r}, and must be a size such as 512M or 8GiB")
    if parsed < LEAST_CACHE_BYTES:
        raise ValueError(f"the node cache is {size_text(parsed)}, and must be at least {size_text(LEAST_CACHE_BYTES)}")
    if parsed > _LARGEST_CACHE_BYTES:
        raise ValueError(f"the node cache is {size!r}, and must be at most {_LARGEST_CACHE_BYTES >> 40}T")
    return parsed
