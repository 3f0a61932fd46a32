"""One local worker, under gdb. The user's terminal is gdb's, and the worker waits there once the kernels are loaded."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess

from host_runtime.errors import SetupError
from host_runtime.pools.pool import WorkerLink, WorkerPool
from workers import memory_files
from workers.commands import module_command

_SETTINGS = (
    "set auto-load off",
    "set confirm off",
    "set pagination off",
    "set print thread-events off",
    "set print inferior-events off",
)
_COMMANDS = (
    "handle SIGURG nostop noprint pass",
    *(f"macro define {name} spmd_{name}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")),
    r"tcatch load /kernels\.so$",
    "run",
)
_AT_EACH_STOP = r"""
define hook-stop
  if $_inferior_thread_count > 0
    printf "[block %ld, thread (%u, %u, %u)]\n", spmd_block_idx, spmd_threadIdx.x, spmd_threadIdx.y, spmd_threadIdx.z
  else
    quit
  end
end
echo The kernels are loaded. Try `break FILE:LINE if blockIdx.x == 1`, and then `continue`.\n
"""
_PATIENCE_S = 2


class DebuggedPool(WorkerPool):
    def __init__(self, gdb_input: int) -> None:
        """`gdb_input` is the descriptor that gdb reads its commands from."""
        if (gdb := shutil.which("gdb")) is None:
            raise SetupError("--gdb needs gdb, which is not installed")
        ours, theirs = socket.socketpair()
        script = memory_files.create("gdb-commands")
        os.write(script, _AT_EACH_STOP.encode())
        worker, environment = module_command("workers.worker", [theirs])
        environment.pop("DEBUGINFOD_URLS", None)  # or gdb asks a server about each library
        words = [word for setting in _SETTINGS for word in ("-iex", setting)]
        for command in (*_COMMANDS, f"source /proc/self/fd/{script}"):
            words += ["-ex", command]
        with theirs:
            self._gdb = subprocess.Popen(
                [gdb, "-q", *words, "--args", *worker],
                stdin=gdb_input,
                stdout=2,
                pass_fds=(theirs.fileno(), script),
                env=environment,
            )
        os.close(script)
        self.links = [WorkerLink(ours)]

    @property
    def process_ids(self) -> list[int]:
        return [self._gdb.pid]

    def _restart(self, index: int) -> WorkerLink:
        raise SetupError("gdb has ended the worker")

    def close(self) -> None:
        """gdb quits by itself when the worker ends, which a worker that stands at a breakpoint cannot do."""
        for end in (self.links[0].connection.close, self._gdb.terminate, self._gdb.kill):
            end()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._gdb.wait(_PATIENCE_S)
                return
