"""The build cache: folders named by a hash of all that went into them, built aside and then renamed."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
import time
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
    return ascii(sorted((file.name, file.stat().st_size) for file in folder.iterdir() if file.name != _LISTING))


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _LISTING).read_text() == _listing(folder)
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
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_suffix(".lock").open("w")
    except OSError as error:
        raise SetupError(f"cannot write the cache at {root()} ({error.strerror}): XDG_CACHE_HOME moves it") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if not _is_whole(folder):
                _build_aside(folder, build)
                _prune(folder.parent)
        finally:
            Path(lock.name).unlink(missing_ok=True)
    return folder


def _build_aside(folder: Path, build: Callable[[Path], None]) -> None:
    aside = Path(tempfile.mkdtemp(prefix="building-", dir=folder.parent))
    try:
        build(aside)
        (aside / _LISTING).write_text(_listing(aside))
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # another run got there first, with the same content
                aside.rename(folder)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def _prune(builds: Path) -> None:
    with os.scandir(builds) as folders:
        for folder in folders:
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > _KEPT_FOR_S:
                    shutil.rmtree(folder)
