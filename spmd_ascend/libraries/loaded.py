"""The libraries of this process that use the runtime: the sources that they carry, and their lines in a stack."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Sequence
from pathlib import Path

from host_runtime.device import Device
from host_runtime.findings import Location
from host_runtime.gm.memory import CallSite
from host_runtime.user_process.built_programs import LoadedBinaries, is_users
from spmd_ascend import device_profiles
from spmd_ascend.bindings import command
from spmd_ascend.compiler import objects
from spmd_ascend.libraries import builder
from spmd_ascend.toolkit import home


class _Announcements:
    """What the objects from `cc` have told one shim. Libraries from two installations have a shim each."""

    def __init__(self, shim: str) -> None:
        self._source = ctypes.PyDLL(shim, mode=os.RTLD_NOLOAD).spmd_loaded_source
        self._source.argtypes, self._source.restype = (ctypes.c_size_t, ctypes.c_void_p), ctypes.c_char_p
        self._count = 0

    def take_new(self) -> dict[Path, bytes]:
        """The lines that have come since the last call, by library."""
        sections: dict[Path, bytes] = {}
        name = ctypes.c_char_p()
        while line := self._source(self._count, ctypes.byref(name)):
            library = Path(os.fsdecode(name.value or b""))
            sections[library] = sections.get(library, b"") + line + b"\n"
            self._count += 1
        return sections


_shims: dict[str, _Announcements] = {}
_libraries: list[objects.Carried] = []
_listing = threading.RLock()


def add_shim(shim: str) -> None:
    """Raises OSError unless that file is loaded."""
    with _listing:
        if shim not in _shims:
            _shims[shim] = _Announcements(shim)


def libraries() -> Sequence[objects.Carried]:
    """Those that have kernels, in the order in which they were loaded."""
    with _listing:
        for announcements in _shims.values():
            for library, section in announcements.take_new().items():
                _libraries.append(objects.Carried({library: section}, command.orders().flags))
        return _libraries


@functools.cache
def device_of(library: objects.Carried) -> Device:
    return device_profiles.load(device_profiles.of_architecture(library.arch))


def suggest_device() -> Device | None:
    """The chip of the last library, which may have made no call yet, or else that of the installed operators."""
    with contextlib.suppress(OSError, AttributeError):  # it is not loaded, or is of an earlier release
        add_shim(os.path.realpath(home.path() / "lib64" / home.RUNTIME))
    return device_of(libraries()[-1]) if libraries() else builder.device_of_installed_operators()


@functools.cache
def _uses_runtime(file: str) -> bool:
    """Whether it links the shim, or a library that does. So Python's and torch's own libraries are left out."""
    try:
        return is_users(file) and hasattr(ctypes.PyDLL(file, mode=os.RTLD_NOLOAD), "spmd_loaded_source")
    except OSError:
        return False


_binaries = LoadedBinaries(None, _uses_runtime)


def files_of(frames: Sequence[int]) -> list[Path]:
    """For frames that have been given to `site`."""
    return list(map(Path, _binaries.files_of(frames)))


@functools.lru_cache(maxsize=1 << 12)
def site(frames: tuple[int, ...], in_python: CallSite) -> CallSite:
    """The lines in C++, and then those in Python."""
    _binaries.note(os.getpid(), frames)

    @functools.cache
    def stack() -> Sequence[Location]:
        return (*_binaries.stack(frames), *in_python())

    return stack
