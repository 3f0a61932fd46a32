"""The build cache: folders named by a hash of all that went into them, built aside and then renamed.

A lock for each entry keeps parallel runs from doing the same work. The rename alone keeps entries whole, so it does no
harm if the cache is deleted, with its locks, at any time.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import platformdirs

from host_runtime.errors import SetupError

_DAY_S = 24 * 3600
_ENTRIES_KEPT_S = 30 * _DAY_S
_LOCKS_KEPT_S = _DAY_S  # far longer than any build holds one
_LISTING = "listing"

around_build: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
"""A process that a command runs replaces this, so that the command's time limit does not count builds."""


def root() -> Path:
    return platformdirs.user_cache_path("spmd-ascend")


def holds(file: str) -> bool:
    """Whether the file is part of an entry, and so may vanish at any time."""
    return Path(file).resolve().is_relative_to(_entries().resolve())


def digest(parts: Iterable[object]) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()[:32]


def find(key: str) -> Path | None:
    """The folder for `key`, unless it is missing or damaged."""
    folder = _entries() / key
    if not _is_whole(folder):
        return None
    with contextlib.suppress(OSError):
        os.utime(folder)  # so that it is not pruned
    return folder


def entry(key: str, build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `build` fills if it is missing or damaged. Of parallel runs, only one builds."""
    if found := find(key):
        return found
    folder = _entries() / key
    try:
        with around_build():
            while not _fill(folder, build):
                pass
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE) or not _is_about_the_cache(error):
            raise
        raise SetupError(f"cannot write the cache at {root()} ({error.strerror}): XDG_CACHE_HOME moves it") from None
    _prune(_entries(), _ENTRIES_KEPT_S, shutil.rmtree)
    _prune(_locks(), _LOCKS_KEPT_S, os.unlink)
    return folder


@contextlib.contextmanager
def locked(file: Path) -> Iterator[None]:
    """Waits until no other thread or process holds that file. Its time then says when it was last wanted."""
    import filelock  # slow to import, and a cached run takes no lock

    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    with filelock.FileLock(file):
        yield


def _entries() -> Path:
    return root() / "builds"


def _locks() -> Path:
    return root() / "locks"


def _listing(folder: Path) -> bytes:
    """Each file has a checksum, because after a power cut a file may have its size and not its bytes."""
    checksums = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            path = f"{parent}/{name}"
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - every run lists hundreds of small files
                checksums[path.removeprefix(f"{folder}/")] = zlib.crc32(file.read())
    checksums.pop(_LISTING, None)
    return ascii(sorted(checksums.items())).encode()


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _LISTING).read_bytes() == _listing(folder)
    except OSError:
        return False


def _is_about_the_cache(error: OSError) -> bool:
    """The error of a failed write names no file."""
    return error.filename is None or Path(os.fsdecode(error.filename)).is_relative_to(root().parent)


def _fill(folder: Path, build: Callable[[Path], None]) -> bool:
    """Returns False if the cache was deleted meanwhile."""
    with locked(_locks() / folder.name):
        if _is_whole(folder):
            return True
        folder.parent.mkdir(parents=True, exist_ok=True)
        aside = Path(tempfile.mkdtemp(prefix="building-", dir=folder.parent))
        try:
            _build_aside(aside, folder, build)
        except Exception:
            if aside.exists():
                raise
            return False
        finally:
            shutil.rmtree(aside, ignore_errors=True)
    return True


def _build_aside(aside: Path, folder: Path, build: Callable[[Path], None]) -> None:
    build(aside)
    (aside / _LISTING).write_bytes(_listing(aside))
    if not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            aside.rename(folder)
        except OSError:
            if not _is_whole(folder):  # if it is, another run got there first, with the same content
                raise


def _prune(folder: Path, kept_s: float, remove: Callable[[str], None]) -> None:
    """Removes what has not been used for that long."""
    oldest = time.time() - kept_s
    with contextlib.suppress(OSError), os.scandir(folder) as children:
        for child in children:
            with contextlib.suppress(OSError):
                if child.stat().st_mtime < oldest:
                    remove(child.path)
