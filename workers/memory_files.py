"""Files that live in memory and have no name."""

from __future__ import annotations

import ctypes
import os

_SYS_MEMFD_CREATE = 319
_MFD_CLOEXEC = 1


def create(label: str) -> int:
    """Returns its descriptor. Pythons that were built for an old C library, as conda-forge's, lack os.memfd_create."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_SYS_MEMFD_CREATE, label.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
