"""How a Python process and the command that runs it talk.

The process finds the run's address in SPMD_ASCEND_RUN, and connects. The command sends it a second socket, for the
command's own requests, and then its orders. Messages are pickles, so each side first makes sure that the other belongs
to the same user.
"""

from __future__ import annotations

import enum
import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from workers import protocol

RUN_VARIABLE = "SPMD_ASCEND_RUN"


class Signal(enum.Enum):
    """From the process. The command answers PING, once it has dealt with all that came before."""

    PING = enum.auto()
    STOP_CLOCK = enum.auto()
    START_CLOCK = enum.auto()


class Helpers(NamedTuple):
    """The ids of the processes that it has running for its Runtimes. They end by themselves once it has gone."""

    ids: Sequence[int]


class Request(enum.Enum):
    """From the command, at its time limit. The answer to WHERE is a call stack, and that to STOP is None."""

    WHERE = enum.auto()
    STOP = enum.auto()


def door_of(run: str) -> str:
    """An abstract name leaves no file behind."""
    return f"\0{run}-python"


def peer_of(connection: socket.socket) -> tuple[int, int]:
    """The ids of the process at the other end, and of its user."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    process, user, _ = struct.unpack("3i", credentials)
    return process, user


def send(connection: socket.socket, message: object) -> None:
    protocol.send(connection, pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def receive(connection: socket.socket) -> Any:
    """Raises ConnectionError once the other end has gone."""
    return pickle.loads(protocol.receive(connection))
