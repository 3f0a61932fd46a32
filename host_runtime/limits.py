"""What this machine, or its container, lets a run have: CPUs, memory, descriptors and temporary room."""

from __future__ import annotations

import contextlib
import errno
import math
import mmap
import os
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from host_runtime.errors import SetupError

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MORE_DESCRIPTORS = "raise `ulimit -n`, or use fewer workers"


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders, of cgroup v2 and v1, whose limits bind this process: its own groups and all above them.

    In a container the top folder is the container's own group, and those below it may not exist.
    """
    yield from (_CGROUPS, _CGROUPS / controller)
    with contextlib.suppress(OSError):
        for line in os.fsdecode(_OWN_CGROUPS.read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                yield from (_CGROUPS / controllers / folder for folder in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """Empty if a file is missing, or says that there is no limit."""
    try:
        numbers = [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def cpu_count() -> int:
    counts = [len(os.sched_getaffinity(0))]
    for group in _cgroups("cpu"):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def machine_memory() -> int:
    """Bytes that GM may take before the machine, or its container, would start to kill processes."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE]
    for group in _cgroups("memory"):
        sizes += _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes")
    return min(sizes) * 3 // 4


def fill_standard_descriptors() -> None:
    """Opens whichever of stdin, stdout and stderr is closed.

    Otherwise GM's file or a socket would take its number, and get what is printed.
    Each is opened the wrong way round, so that using it still fails as on a closed descriptor.
    """
    for number, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)


def require_descriptors(count: int) -> None:
    """Makes sure that `count` more can be opened. A later shortage would strike another process, with a vague error."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = len(list(Path("/proc/self/fd").iterdir())) + count
    if needed > hard:
        raise SetupError(f"this run needs {needed} file descriptors, and may open {hard}: {_MORE_DESCRIPTORS}")
    if needed > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))


def temporary_folder() -> Path:
    """Python's own choice passes over a TMPDIR that is full, and would fill another disk instead."""
    named = os.environ.get("TMPDIR", "")
    return Path(named).absolute() if os.path.isdir(named) else Path(tempfile.gettempdir())  # noqa: PTH112


def require_temporary_room(size: int, purpose: str) -> None:
    folder = temporary_folder()
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            os.posix_fallocate(trial.fileno(), 0, size)
    except OSError as error:
        advice = "make room, or set TMPDIR to another folder"
        raise SetupError(f"the temporary folder {folder} cannot hold {purpose} ({error.strerror}): {advice}") from None


def explain(error: BaseException) -> str:
    """For an error that no code expected: its cause, and what to do about it."""
    if isinstance(error, MemoryError):
        return "this machine is out of memory, or `ulimit -v` is too low"
    if isinstance(error, RuntimeError) and "start new thread" in str(error):
        return "no more threads can be started: raise `ulimit -u` and `ulimit -v`, or lower `ulimit -s`"
    if isinstance(error, SetupError):
        return str(error)
    if not isinstance(error, OSError) or error.errno is None:
        return f"spmd-ascend itself has failed, with {type(error).__name__}: {error}"
    cause = f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)
    if error.errno == errno.ENOENT and not error.filename and Path("/proc/self/cwd").stat().st_nlink == 0:
        return "the working directory has been removed: change to another"
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return f"there are too few file descriptors ({cause}): {_MORE_DESCRIPTORS}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT) or "No usable temporary directory" in cause:
        return f"a disk is full ({cause}): make room, or move TMPDIR or XDG_CACHE_HOME"
    if error.errno == errno.EAGAIN:
        return f"no more processes can be started ({cause}): raise `ulimit -u`, or use fewer workers"
    return cause
