"""Holds the outcomes of `stress` until `--json` writes them. Each has a whole output, so they wait on disk."""

from __future__ import annotations

import json
import os
import tempfile
import zlib
from typing import IO

from host_runtime import limits

_IN_MEMORY_BYTES = 4 << 20
"""So that a short run needs no disk."""

Stored = bytes | range
"""A packed outcome, or its place in the file."""


class OutcomeFile:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._in_memory = 0

    def add(self, outcome: dict[str, object]) -> Stored:
        packed = zlib.compress(json.dumps(outcome).encode(), level=1)
        if self._in_memory + len(packed) <= _IN_MEMORY_BYTES:
            self._in_memory += len(packed)
            return packed
        # With no buffer, a write that fails loses nothing of the earlier ones.
        self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=limits.temporary_folder())  # noqa: SIM115
        start, rest = self._file.tell(), memoryview(packed)
        while rest:
            rest = rest[self._file.write(rest) :]
        return range(start, start + len(packed))

    def read(self, stored: Stored) -> dict[str, object]:
        if isinstance(stored, range):
            assert self._file
            stored = os.pread(self._file.fileno(), len(stored), stored.start)
        outcome: dict[str, object] = json.loads(zlib.decompress(stored))
        return outcome

    def close(self) -> None:
        if self._file:
            self._file.close()
