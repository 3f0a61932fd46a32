"""What the driver and a node tell each other during a slice. Both sides name a page by its address."""

from __future__ import annotations

import io
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from workers.cluster.pieces import Change, Piece
from workers.protocol import Usage


class Source(NamedTuple):
    """A piece, and the number of the commit that brought it. `bundle` is a Ray reference, unless the piece has data.

    `lender` is the node that holds the bundle, if the reader's own does not.
    """

    serial: int
    piece: Piece
    bundle: Any = None
    bundle_bytes: int = 0
    lender: int | None = None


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

    `results` has what each Atomic found and what it left. It is empty if they are refused. `lenders` has the
    actors of the nodes that the chains name, unless the team has had them before.
    """

    dropped: Sequence[int] = ()
    outdated: Sequence[int] = ()
    chains: Mapping[int, Chain] = {}
    results: Sequence[tuple[int, int]] = ()
    lenders: Mapping[int, Any] = {}


class Status(NamedTuple):
    """From a node, whenever it needs the driver. It has the packed SliceResult as `answer` once the slice has ended.

    The driver first commits `small_changes`, and those in `bundles`, each list of which the node will export as one
    object. If their allocations `are_large`, the second copies are made by loans (see `fetcher`). Then the driver
    carries out the `atomics`, and sends the chains of the `wanted` pages. A node that `has_no_room` could not fetch a
    bundle, and has refused its kernel the page.
    """

    usage: Usage
    has_no_room: bool
    small_changes: Sequence[Change] = ()
    bundles: Sequence[Sequence[Change]] = ()
    are_large: bool = False
    atomics: Sequence[Atomic] = ()
    wanted: Sequence[int] = ()
    answer: bytes | None = None


class Turn(NamedTuple):
    """The driver's call of a team, which is known by its first worker. A turn that begins a slice has it packed."""

    team: int
    orders: Orders
    new_slice: bytes | None = None


def pack_turn(turn: Turn, *reference_types: type) -> tuple[Any, ...]:
    """The arguments of the call: plain bytes, and then any references and actors, which those name by index.

    Ray's own serialiser takes several times as long, and this is most of what the driver does.
    """
    references: list[Any] = []

    def by_index(reference: Any) -> tuple[Any, ...]:
        references.append(reference)
        return _reference_at, (len(references) - 1,)

    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.dispatch_table = dict.fromkeys(reference_types, by_index)
    pickler.dump(turn)
    return (file.getvalue(), references) if references else (file.getvalue(),)


def _reference_at(index: int) -> Any:
    raise pickle.UnpicklingError("only unpack_turn has the references")


class _Unpickler(pickle.Unpickler):
    references: Sequence[Any]

    def find_class(self, module: str, name: str) -> Any:
        return self.references.__getitem__ if name == _reference_at.__name__ else super().find_class(module, name)


def unpack_turn(packed: bytes, references: Sequence[Any]) -> Turn:
    unpickler = _Unpickler(io.BytesIO(packed))
    unpickler.references = references
    turn: Turn = unpickler.load()
    return turn
