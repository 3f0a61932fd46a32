"""What the driver and a node tell each other during a slice. Both sides name a page by its address."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from workers.cluster.pieces import Change, Piece
from workers.protocol import Usage


class Source(NamedTuple):
    """A piece, and the number of the commit that brought it. `bundle` is a Ray reference, unless the piece has data."""

    serial: int
    piece: Piece
    bundle: Any
    bundle_bytes: int


class Chain(NamedTuple):
    """The pieces that, applied in order to zeros, give a page as of the commit `serial`.

    If some are lost, there are none, and `lost_at` is the offset of a lost byte.
    """

    serial: int
    sources: Sequence[Source]
    lost_at: int | None = None


class Atomic(NamedTuple):
    """An atomic whose result a kernel waits for."""

    address: int
    size: int
    code: int
    operand: int
    expected: int


class Orders(NamedTuple):
    """From the driver. An `outdated` page lacks later pieces, and a `dropped` one has pieces that no longer count.

    `results` has what each Atomic found and what it left. It is empty if they are refused.
    """

    dropped: Sequence[int] = ()
    outdated: Sequence[int] = ()
    chains: Mapping[int, Chain] = {}
    results: Sequence[tuple[int, int]] = ()


class Status(NamedTuple):
    """From a node, whenever it needs the driver. It has the packed SliceResult as `answer` once the slice has ended.

    The driver first commits `small_changes`, and those in `bundles`, each list of which the node will export as one
    object. Then it carries out the `atomics`, and sends the chains of the `wanted` pages. A node that
    `has_no_room` could not fetch a bundle, and has refused its kernel the page.
    """

    usage: Usage
    has_no_room: bool
    small_changes: Sequence[Change] = ()
    bundles: Sequence[Sequence[Change]] = ()
    atomics: Sequence[Atomic] = ()
    wanted: Sequence[int] = ()
    answer: bytes | None = None


class Turn(NamedTuple):
    """The driver's call of a team, which is known by its first worker. A turn that begins a slice has it packed."""

    team: int
    orders: Orders
    new_slice: bytes | None = None

    def as_argument(self) -> Turn | bytes:
        """A call costs Ray half as much with one plain `bytes`. But Ray must see the references that it passes on."""
        sources = (source for chain in self.orders.chains.values() for source in chain.sources)
        return self if any(source.bundle is not None for source in sources) else pickle.dumps(self)
