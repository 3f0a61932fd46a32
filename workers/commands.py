"""How to start one of our modules as a process."""

from __future__ import annotations

import os
import site
import socket
import sys
from collections.abc import Sequence
from pathlib import Path


def module_command(module: str, ends: Sequence[socket.socket]) -> tuple[list[str], dict[str, str]]:
    """The words and the environment that run it, with no user's module ahead of ours."""
    environment = dict(os.environ)
    root = str(Path(__file__).parents[1])
    if root not in site.getsitepackages():
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [root, environment.get("PYTHONPATH")]))
    return [sys.executable, "-P", "-m", module, *(str(end.fileno()) for end in ends)], environment
