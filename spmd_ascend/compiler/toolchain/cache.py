"""The build cache: folders named by a hash of all that went into them, built aside and then renamed."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from host_runtime.errors import SetupError

_KEPT_FOR_S = 30 * 24 * 3600
_LISTING = "listing"


def root() -> Path:
    return platformdirs.user_cache_path("spmd-ascend")


def digest(parts: Iterable[object]) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()[:32]


def _listing(folder: Path) -> str:
    """With checksums, as after a power cut a file may have its size and not its bytes."""
    files = sorted(file for file in folder.iterdir() if file.name != _LISTING)
    return ascii([(file.name, zlib.crc32(file.read_bytes())) for file in files])


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _LISTING).read_bytes() == _listing(folder).encode()
    except OSError:
        return False


def entry(key: str, build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `build` fills if it is missing or damaged. Of parallel runs, only one builds."""
    folder = root() / "builds" / key
    if _is_whole(folder):
        with contextlib.suppress(OSError):
            os.utime(folder)
        return folder
    try:
        while not _fill(folder, build):
            pass
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE) or not _lies_in_cache(error):
            raise
        raise SetupError(f"cannot write the cache at {root()} ({error.strerror}): XDG_CACHE_HOME moves it") from None
    return folder


def _lies_in_cache(error: OSError) -> bool:
    """A failed write names no file."""
    return error.filename is None or Path(os.fsdecode(error.filename)).is_relative_to(root().parent)


def _fill(folder: Path, build: Callable[[Path], None]) -> bool:
    """False if the cache was deleted meanwhile."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if _is_whole(folder):
                return True
            aside = Path(tempfile.mkdtemp(prefix="building-", dir=folder.parent))
            try:
                _build_aside(aside, folder, build)
            except Exception:
                if aside.exists():
                    raise
                return False
            finally:
                shutil.rmtree(aside, ignore_errors=True)
        finally:
            Path(lock.name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        _prune(folder.parent)
    return True


def _build_aside(aside: Path, folder: Path, build: Callable[[Path], None]) -> None:
    build(aside)
    (aside / _LISTING).write_text(_listing(aside))
    if not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            aside.rename(folder)
        except OSError:
            if not _is_whole(folder):  # or another run got there first, with the same content
                raise


def _prune(builds: Path) -> None:
    with os.scandir(builds) as folders:
        for folder in folders:
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > _KEPT_FOR_S:
                    shutil.rmtree(folder)
