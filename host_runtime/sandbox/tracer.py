"""The process that stands between the host and the program. It ends as the program does.

Its arguments are a descriptor for its reports, the private root, the shared folder, the descriptor of GM if the
program inherits one, what it is to preload, the executable and its argv. It reports the program's process id on one
line, and then the reason for a refusal, if there is one.
"""

from __future__ import annotations

import ctypes
import errno
import os
import resource
import signal
import sys

from host_runtime.sandbox import filters, redirection, tracee
from host_runtime.sandbox import system_calls as calls
from host_runtime.sandbox.tracee import SystemCall, ptrace
from host_runtime.sandbox.view import Refusal, View, no_room

_PR_SET_PDEATHSIG = 1
_ALL_THREADS = 0x4000_0000

# PTRACE_O_TRACESYSGOOD, TRACEFORK, TRACEVFORK, TRACECLONE, TRACEEXEC, TRACESECCOMP and EXITKILL.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x10_0000
_EVENT_SECCOMP, _EVENT_STOP = 7, 128
_END_OF_CALL = signal.SIGTRAP | 0x80

_OLDEST_KERNEL = (4, 8)
"""Before this one, a filter stopped a call at another point."""

_FULL = (errno.ENOSPC, errno.EDQUOT)
_TRIAL_BYTES = 4096
_WITHOUT_TRACING = (
    "it writes a file or starts a process, and this system forbids ptrace, which gives each seed files of its own: "
    "allow ptrace, or use `run --seed` in a copy of the folder"
)


class _Tracer:
    def __init__(self, view: View) -> None:
        self._view = view
        self._in_progress: dict[int, SystemCall] = {}

    def follow(self, program: int) -> int:
        """Returns its wait status. What it has left running is killed when this process ends."""
        while True:
            thread, status = os.waitpid(-1, _ALL_THREADS)
            if os.WIFSTOPPED(status):
                try:  # noqa: SIM105 (contextlib is slow to import)
                    self._resume(thread, os.WSTOPSIG(status), status >> 16)
                except tracee.Gone:
                    pass
                continue
            self._require_room()
            if thread == program:
                return status

    def _resume(self, thread: int, number: int, event: int) -> None:
        if event == _EVENT_SECCOMP:
            ptrace(self._begin(SystemCall(thread)), thread)
        elif number == _END_OF_CALL:
            self._finish(self._in_progress.pop(thread))
            ptrace(tracee.CONTINUE, thread)
        elif event == _EVENT_STOP and number != signal.SIGTRAP:
            ptrace(tracee.LISTEN, thread)  # it stays stopped, as after Ctrl-Z
        else:
            ptrace(tracee.CONTINUE, thread, 0 if event else number)

    def _begin(self, call: SystemCall) -> int:
        """Returns how the thread goes on."""
        if call.number not in calls.WRITES:
            try:
                result = redirection.redirect(call, self._view)
            except OSError as error:
                result = -(error.errno or errno.EIO)
            if result is not None:
                call.answer(result)
            if result is not None or not call.is_changed:
                return tracee.CONTINUE
            call.proceed()
        self._in_progress[call.thread] = call
        return tracee.TO_END_OF_CALL

    def _finish(self, call: SystemCall) -> None:
        if (error := -call.finish()) not in _FULL:
            return
        if call.number in calls.WRITES:
            place = redirection.place_of_descriptor(call, call.descriptor(calls.WRITES[call.number]))
            if not self._view.is_private(place):
                return
        raise no_room("the files that it writes", error)

    def _require_room(self) -> None:
        """For the writes that are not stopped at: to mapped files, and to a standard output that leads to a file."""
        if self._view.has_changes:
            trial = self._view.root + b".trial"
            try:
                with open(trial, "wb") as file:
                    file.write(bytes(_TRIAL_BYTES))
                os.unlink(trial)
            except OSError as error:
                raise no_room("the files that it writes", error.errno or errno.EIO) from None


def _become_program(reports: int, is_traced: bool, gm: int, executable: str, words: list[str]) -> None:
    try:
        filters.install(filters.for_tracing([1, 2, gm]) if is_traced else filters.for_reading_only())
    except OSError as error:
        why = f"this system has no seccomp filters ({error.strerror}): use `run --seed` in a copy of the folder"
        os.write(reports, why.encode())
        return
    try:
        os.execv(executable, words)
    except OSError as error:
        os.write(reports, os.fsencode(f"{executable} cannot be started: {error.strerror}"))


def _can_trace() -> bool:
    major, minor = os.uname().release.replace("-", ".").split(".")[:2]
    return (int(major), int(minor.rstrip("+"))) >= _OLDEST_KERNEL


def _run(reports: int, view: View, gm: int, executable: str, words: list[str]) -> int:
    """Returns the program's wait status."""
    awaited, told = os.pipe()
    if (program := os.fork()) == 0:
        try:
            os.close(told)
            if answer := os.read(awaited, 1):
                _become_program(reports, answer == b"\1", gm, executable, words)
        finally:
            os._exit(1)
    is_traced = _can_trace() and ptrace(tracee.SEIZE, program, _OPTIONS)
    os.write(reports, b"%d\n" % program)
    os.write(told, bytes([is_traced]))
    if is_traced:
        return _Tracer(view).follow(program)
    _, status = os.waitpid(program, 0)
    if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGSYS:
        raise Refusal(_WITHOUT_TRACING)
    return status


def main() -> None:
    reports, root, shared, gm, preload, executable, *words = sys.argv[1:]
    if preload:
        os.environ["LD_PRELOAD"] = preload
    os.set_inheritable(int(reports), False)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the kernel would write it among the real files
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which the program would inherit
        signal.signal(number, signal.SIG_DFL)
    try:
        status = _run(int(reports), View(os.fsencode(root), os.fsencode(shared)), int(gm or 1), executable, words)
    except Exception as error:
        why = no_room("its own folder", error.errno) if isinstance(error, OSError) and error.errno in _FULL else error
        os.write(int(reports), b"\n" + os.fsencode(str(why) or repr(why)))
        os._exit(1)
    if os.WIFSIGNALED(status):
        if os.WTERMSIG(status) == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))
