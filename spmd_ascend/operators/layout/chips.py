"""The names that projects have for a chip, in build files and for folders."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.definition import Definition

_UNITS = {3510: ("ascend950", "ascend910_95"), 2201: ("ascend910b", "ascend910_93"), 3002: ("ascend310b",)}
_FOLDERS = {3510: ("arch35",), 2201: ("arch22", "arch32"), 3002: ("arch30",)}
_ANY_CHIPS_FOLDER = re.compile(r"arch\d+|ascend\d\w*")


def units(device: Device) -> tuple[str, ...]:
    """As COMPUTE_UNIT names it, with the likeliest first."""
    return _UNITS.get(device.arch, ())


def is_unit_of(name: str, device: Device) -> bool:
    """A build file may also name one model of the chip, such as Ascend910B2."""
    return name.lower().startswith(units(device))


def is_meant_for(definition: Definition, device: Device) -> bool:
    return not definition.chips or any(chip.lower() in units(device) for chip in definition.chips)


def folder_names(device: Device) -> tuple[str, ...]:
    return _FOLDERS.get(device.arch, ()) + units(device)


def is_for_another(path: Path, top: Path, own_names: Iterable[str]) -> bool:
    """Whether a folder between the two is named after a chip, and by none of those names."""
    return any(_ANY_CHIPS_FOLDER.fullmatch(part) for part in set(path.relative_to(top).parts) - set(own_names))


def likeliest_first(kernel_files: Sequence[Path], top: Path, device: Device) -> list[Path]:
    """A kernel for the 950 alone is in its own folder, or has a name that ends in _apt."""
    own_names = folder_names(device)

    def rank(file: Path) -> int:
        if is_for_another(file, top, own_names):
            return 3
        if file.stem.endswith("_apt"):
            return 0 if device.arch == 3510 else 2
        return 0 if file.parent.name in own_names else 1

    return sorted(kernel_files, key=rank)
