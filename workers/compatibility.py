"""What a node must have in common with the machine that compiles for it."""

from __future__ import annotations

import functools
import hashlib
import platform
import re
from pathlib import Path
from typing import NamedTuple

# What each target needs beyond the first x86-64, as /proc/cpuinfo names it.
_TARGETS = {
    "x86-64-v3": "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3 avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    "x86-64": "",
}


class Facts(NamedTuple):
    """`code` is a digest of the workers' sources, which two builds of one version may not share."""

    version: str
    code: str
    machine: str
    cpu_flags: frozenset[str]


@functools.cache
def facts() -> Facts:
    from importlib import metadata  # slow to import, and only a cluster needs it

    code = hashlib.sha256()
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        code.update(file.read_bytes())
    try:
        version = metadata.version("spmd-ascend")
    except metadata.PackageNotFoundError:
        version = "unknown"
    flags = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return Facts(version, code.hexdigest()[:12], platform.machine(), frozenset(flags[1].split() if flags else ()))


def portable_cpu() -> str:
    """What kernels for a cluster are compiled for, before its nodes are known."""
    return next(target for target, flags in _TARGETS.items() if facts().cpu_flags.issuperset(flags.split()))


def mismatch(node: Facts) -> str | None:
    """Why that node cannot run what this machine compiles."""
    own = facts()
    if node.code != own.code:
        builds = [f"{side.version} (build {side.code})" for side in (node, own)]
        return f"it has spmd-ascend {builds[0]}, and this machine has {builds[1]}"
    if node.machine != own.machine:
        return f"its CPU is {node.machine}, and kernels are compiled for {own.machine}"
    if missing := [flag for flag in _TARGETS[portable_cpu()].split() if flag not in node.cpu_flags]:
        return f"kernels are compiled for {portable_cpu()}, and its CPU lacks {', '.join(missing)}"
    return None
