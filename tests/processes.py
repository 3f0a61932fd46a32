"""Watching the processes that a test has started."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import pytest


def needs_tracing():
    trial = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"  # PTRACE_TRACEME
    if subprocess.run([sys.executable, "-S", "-c", trial]).returncode:
        pytest.skip("this system forbids ptrace")


def with_small_disk(folder, size):
    """The words that go before a command, for which that folder is then a disk of that size."""
    mount = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    if subprocess.run(["env", *words, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    return words


def descendants(root):
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_bytes().rpartition(b")")[2].split()[1])
    found = [root]
    for process in found:
        found += [child for child, parent in parents.items() if parent == process]
    return found[1:]


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def named(root, text):
    """The descendants whose command line has that text."""
    found = []
    for process in descendants(root):
        with contextlib.suppress(OSError):
            if text.encode() in Path(f"/proc/{process}/cmdline").read_bytes():
                found.append(process)
    return found
