"""The command beside a Python process that is running already, and has SPMD_ASCEND set.

The process (bindings/companion.py) starts this one, and waits for its answer. Once accepted, it joins as any script
does. At its end it sends its exit status, and waits for the one that it is to have instead.
"""

from __future__ import annotations

import contextlib
import io
import math
import os
import secrets
import select
import socket
import struct
import sys
import time

from host_runtime.findings import Finding
from host_runtime.user_process import process_tree, python_channel
from host_runtime.user_process.process import SIGNALLED, RunRecord, ends_by
from host_runtime.user_process.python_reception import Listener, PythonReception
from host_runtime.user_process.run_clock import RunClock
from spmd_ascend.compiler.toolchain import native_libraries
from spmd_ascend.script_messages import Accepted, Refused, Restart

_STATUS = struct.Struct("i")

_PATIENCE_S = 3.0
"""For the script's children. They may be waiting for its end, as it waits for theirs."""

_TICK_S = 0.05


class Companion:
    """Until it has accepted the process, what this one says is kept, as the reason for a refusal."""

    def __init__(self, channel: int) -> None:
        self._channel, self._script = socket.socket(fileno=channel), os.getppid()
        self._channel.set_inheritable(False)
        self._terminal, self._reason = sys.stderr, io.StringIO()
        sys.stderr = self._reason
        self._reception: PythonReception | None = None
        self.has_lost_script = False
        """Whether that has ended with no status, as by a signal."""

    def ask_for_restart(self) -> None:
        self._answer(Restart())

    def _answer(self, answer: Accepted | Refused | Restart) -> None:
        sys.stderr = self._terminal
        with contextlib.suppress(ConnectionError):
            python_channel.send(self._channel, answer)

    def follow(self, listener: Listener, record: RunRecord, timeout: float | None) -> int:
        """Returns the script's exit status."""
        library, address, clock = native_libraries.exit_status(), f"spmd-ascend-{secrets.token_hex(12)}", RunClock()

        def report(finding: Finding) -> None:
            record.report(finding)

        reception = self._reception = PythonReception(address, listener, clock, report)
        reception.open(self._script)
        self._answer(Accepted(address, library))
        if self._ends_by(clock, timeout or math.inf):
            status = self._status()
        else:
            status = record.time_out("the program", timeout, reception.ask_where_script_is())
            reception.stop_launches()
            below = {*process_tree.descendants(self._script), *reception.running_ids()}
            process_tree.kill(below - {os.getpid(), self._script, *reception.helper_ids()})
        reception.stop_admitting()
        reception.dismiss(self._script)
        ends_by(reception.wait_for_all, time.monotonic() + _PATIENCE_S, time.monotonic)
        record.processes = listener.count
        return status

    def _ends_by(self, clock: RunClock, deadline: float) -> bool:
        while clock.now() < deadline:
            if select.select([self._channel], [], [], None if deadline == math.inf else _TICK_S)[0]:
                return True
        return False

    def _status(self) -> int:
        with contextlib.suppress(ConnectionError, struct.error):
            status: int = _STATUS.unpack(self._channel.recv(_STATUS.size, socket.MSG_WAITALL))[0]
            return status
        self.has_lost_script = True
        return SIGNALLED

    def finish(self, status: int) -> None:
        """Lets the script end. What its remaining children find is still printed."""
        if self._reception:
            with contextlib.suppress(ConnectionError):
                self._channel.sendall(_STATUS.pack(status))
            self._reception.wait_for_all()
        elif sys.stderr is self._reason:
            lines = self._reason.getvalue().splitlines()
            self._answer(Refused("\n".join(line for line in lines if not line.startswith("usage: "))))
