"""Names files from the top of their repository, so that the names hold in any checkout."""

from __future__ import annotations

import os
from pathlib import Path

from host_runtime.findings import is_text_alone


def top_of(folder: Path) -> Path | None:
    """Of the git checkout that holds the folder. A submodule belongs to the checkout around it."""
    folder = folder.resolve()
    for candidate in (folder, *folder.parents):
        marker = candidate / ".git"
        if os.path.exists(marker) and not (marker.is_file() and b"/modules/" in marker.read_bytes()):  # noqa: PTH110
            return candidate
    return None


def name_from(top: Path, file: str) -> str:
    """It may start with `..`. `top` has no links in it."""
    return Path(file).name if is_text_alone(file) else os.path.relpath(os.path.realpath(file), top)
