"""Two of our packages have common names, and a user's own module of that name is found first."""

from __future__ import annotations

import importlib.util
from pathlib import Path


def check() -> None:
    """Looks without importing, which would run the user's file."""
    for name in ("workers", "host_runtime"):
        spec = importlib.util.find_spec(name)
        ours = Path(__file__).resolve().parents[1] / name / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != ours:
            raise ImportError(f"{spec.origin} hides the package {name!r} that spmd_ascend needs: rename or move it")
