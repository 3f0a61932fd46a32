"""Two of our packages have common names, and a user's own module of that name is found first."""

from __future__ import annotations

import importlib.util
import os


def check() -> None:
    """Looks without importing, which would run the user's file."""
    for name in ("workers", "host_runtime"):
        spec = importlib.util.find_spec(name)
        ours = os.path.realpath(f"{__file__}/../../{name}/__init__.py")  # pathlib is slow to import
        if spec and spec.origin and os.path.realpath(spec.origin) != ours:
            raise ImportError(f"{spec.origin} hides the package {name!r} that spmd_ascend needs: rename or move it")
