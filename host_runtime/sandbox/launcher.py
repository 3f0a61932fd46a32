"""The host's side: starts a program below a tracer, and hears of a refusal."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from host_runtime import limits
from host_runtime.errors import SetupError

_START = "import sys; sys.path.append(sys.argv.pop(1)); from host_runtime.sandbox import tracer; tracer.main()"
_LEAST_ROOM = 64 << 10


class Sandbox:
    """For one run of a program, whose changes to files go below `root`, except for those in `shared`."""

    def __init__(self, root: Path, shared: Path | None) -> None:
        self.root, self._shared = root, shared
        self._reports: IO[bytes] | None = None

    def start(
        self,
        words: Sequence[str],
        executable: Path,
        gm: int | None,
        pass_fds: Sequence[int],
        preload: str = "",
        **options: Any,
    ) -> tuple[subprocess.Popen[bytes], int]:
        """The tracer, which ends as the program does and takes it along if killed, and the program's process id.

        `preload`, if any, is the program's LD_PRELOAD. The tracer must not load that itself.
        """
        ours, theirs = os.pipe()
        self._reports = os.fdopen(ours, "rb")
        python = [sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parents[2])]
        try:
            arguments = [
                str(theirs),
                str(self.root),
                str(self._shared or ""),
                str(gm or ""),
                preload,
                str(executable),
                *words,
            ]
            tracer = subprocess.Popen([*python, *arguments], pass_fds=(*pass_fds, theirs), **options)
        finally:
            os.close(theirs)
        if process_id := self._reports.readline().strip():
            return tracer, int(process_id)
        status = tracer.wait()
        self.raise_refusal()
        raise SetupError(f"the tracer of a seed ended with status {status} before the program had started")

    def raise_refusal(self) -> None:
        """Once the tracer has ended."""
        if self._reports and (why := self._reports.read().strip()):
            raise SetupError(f"the program cannot run under many seeds: {os.fsdecode(why)}")

    def close(self) -> None:
        if self._reports:
            self._reports.close()


class Sandboxes:
    """Those of the runs that must not see each other's files, outside the folder `shared`."""

    def __init__(self, shared: Path | None = None) -> None:
        self._shared = shared.resolve() if shared else None
        if not os.access(Path.cwd(), os.X_OK):
            raise SetupError(f"this user cannot reach the working directory by its path, {Path.cwd()}: use another")
        limits.require_temporary_room(_LEAST_ROOM, "the files of seeds")
        self._folder = _folder_in(limits.temporary_folder().resolve())

    @contextlib.contextmanager
    def fresh(self) -> Iterator[Sandbox]:
        with (
            _folder_in(Path(self._folder.name)) as root,
            contextlib.closing(Sandbox(Path(root), self._shared)) as sandbox,
        ):
            yield sandbox

    def close(self) -> None:
        self._folder.cleanup()


def _folder_in(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="spmd-", dir=parent, ignore_cleanup_errors=True)
