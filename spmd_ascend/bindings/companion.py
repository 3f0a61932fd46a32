"""Starts the command that SPMD_ASCEND names, for a Python process that no command has started.

That companion runs beside this process, and is to it what `spmd-ascend check script.py` would be. Python's children
join it. Built programs do not, and take their mode from the variable by themselves.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
import sys
from pathlib import Path
from typing import NamedTuple, NoReturn

from host_runtime import limits
from host_runtime.errors import SetupError
from host_runtime.findings import visible
from host_runtime.user_process import python_channel
from spmd_ascend import running_pytest
from spmd_ascend.script_messages import BESIDE, COMMAND_VARIABLE, STARTED_AS, Accepted, Refused, Restart

_ADDRESS_VARIABLE = "SPMD_ASCEND_COMPANION"
"""The companion's address, and then the value of SPMD_ASCEND that it serves."""

_CHANNEL = 3
_USAGE_ERROR = 2

_NO_STRESS = (
    "stress runs a script again for each seed, which it can do only for `python FILE.py` outside pytest: "
    'try one seed at a time, as in "run --seed 1" or "check --seed 1"'
)

exit_function = ctypes.CDLL(None)._exit
"""The C function that ends this process at once. With a companion, that has the last word on the status."""

_channel: int | None = None


class _Script(NamedTuple):
    """How this process was started. `file` is None unless that was as `python FILE.py`."""

    file: str | None
    name: str
    arguments: list[str]
    folder: Path

    @classmethod
    def of_this_process(cls) -> _Script:
        """The script may since have changed `sys.argv` and its folder."""
        if running_pytest.session:  # so that a baseline does not depend on where that is installed
            return cls(None, "pytest", sys.argv[1:], Path.cwd())
        main = sys.modules.get("__main__")
        path, module = getattr(main, "__file__", ""), getattr(main, "__spec__", None)
        for index, word in enumerate(sys.orig_argv[1:], 1):
            if module is None and word and (path == word or path.endswith(f"/{word}")) and Path(path).is_file():
                folder = Path(path.removesuffix(word)).absolute()
                return cls(word if word.endswith(".py") else None, word, sys.orig_argv[index + 1 :], folder)
        return cls(None, module.name.removesuffix(".__main__") if module else "python", sys.argv[1:], Path.cwd())


def is_wanted() -> bool:
    return bool(os.environ.get(COMMAND_VARIABLE, "").strip())


def inherited_address() -> str | None:
    """That of a parent's companion, unless this process was given another mode."""
    address, _, mode = os.environ.get(_ADDRESS_VARIABLE, "").partition(" ")
    return address if mode == os.environ[COMMAND_VARIABLE] else None


def is_own() -> bool:
    """Whether this process has started one."""
    return _channel is not None


def start() -> str:
    """Returns its address. If the variable is wrong, a script ends here, and anything else gets a SetupError."""
    if (session := running_pytest.session) and session.refusal:
        session.was_refused = True
        raise SetupError(session.refusal)
    script = _Script.of_this_process()
    limits.fill_standard_descriptors()
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            words = _command_line(BESIDE, str(_CHANNEL), str(script.folder), script.name, *script.arguments)
            passed = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), _CHANNEL)]
            theirs.setblocking(True)  # the script may have set a default timeout
            process = os.posix_spawn(words[0], words, os.environ, file_actions=passed, setsid=True)
        ours.setblocking(True)
        try:
            answer = python_channel.receive(ours)
        except ConnectionError:
            answer = Refused("spmd-ascend did not start")
        if isinstance(answer, Accepted):
            _follow(answer.library, ours.detach())
            os.environ[_ADDRESS_VARIABLE] = f"{answer.address} {os.environ[COMMAND_VARIABLE]}"
            return answer.address
    with contextlib.suppress(ChildProcessError):
        os.waitpid(process, 0)
    if isinstance(answer, Restart):
        _restart(script)
    _refuse(answer.reason)


def _command_line(*words: str) -> list[str]:
    return [sys.executable, "-P", "-m", "spmd_ascend", *words]


def _follow(library_file: Path, channel: int) -> None:
    global _channel, exit_function
    library = ctypes.CDLL(str(library_file))
    if error := library.spmd_follow_companion(channel):
        os.close(channel)
        raise SetupError(f"cannot start a thread: {os.strerror(error)}")
    _channel, exit_function = channel, library.spmd_exit
    os._exit = exit_now


def exit_now(status: int) -> NoReturn:
    exit_function(status)
    raise AssertionError("the C function does not return")


def _restart(script: _Script) -> NoReturn:
    """What the script has done so far is done again under each seed."""
    multiprocessing = sys.modules.get("multiprocessing")
    if script.file is None or (multiprocessing and multiprocessing.parent_process()):
        _refuse(_NO_STRESS)
    os.chdir(script.folder)
    os.execv(sys.executable, _command_line(STARTED_AS, script.file, script.file, *script.arguments))


def _refuse(reason: str) -> NoReturn:
    """An exception might be lost, as the first use of the runtime may be a library's call."""
    message = f"{COMMAND_VARIABLE} is {visible(repr(os.environ[COMMAND_VARIABLE]))}, which was refused\n{reason}"
    if running_pytest.session:
        running_pytest.session.refusal = message
    if running_pytest.session or hasattr(sys, "ps1"):
        raise SetupError(message)
    with contextlib.suppress(OSError, ValueError, AttributeError):
        sys.stdout.flush()
    os.write(2, f"spmd-ascend: {message}\n".encode(errors="replace"))
    exit_now(_USAGE_ERROR)


def _disown() -> None:
    """A forked child's copy of the channel would keep the companion from seeing its parent's end."""
    global _channel
    if _channel is not None:
        os.close(_channel)
        _channel = None


os.register_at_fork(after_in_child=_disown)
