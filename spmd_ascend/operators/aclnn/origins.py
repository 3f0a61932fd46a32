"""Where an operator's files are, and how they are compiled.

A library of aclnn functions carries its origin as JSON in a section, and none of the operator's code. So an edit of the
operator takes effect at the next run, and its files must stay where they are.
"""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spmd_ascend.compiler import objects

FORMAT = 1
SECTION = "spmd_operators"
LIBRARY = "libcust_opapi.so"
LIBRARY_IN_PACKAGE = f"op_api/lib/{LIBRARY}"


class KernelSetting(NamedTuple):
    """What a project's CMake files say of a kernel. `operator` may be ALL, and with no `chips` it holds for all."""

    operator: str
    chips: tuple[str, ...]
    file: str = ""
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Origin:
    """Its paths are absolute. `flags` are the vendor's. The last three come only from a project's CMake files."""

    folder: str
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    chips: tuple[str, ...] = ()
    host_files: tuple[str, ...] = ()
    kernel_settings: tuple[KernelSetting, ...] = ()

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: bytes) -> Origin:
        """Raises ValueError."""
        fields = json.loads(text)
        if fields.pop("format") != FORMAT:
            raise ValueError("a library of aclnn functions was built by a later spmd-ascend: build it again")
        folder, settings = fields.pop("folder"), fields.pop("kernel_settings")
        for_kernels = [KernelSetting(name, tuple(chips), file, tuple(words)) for name, chips, file, words in settings]
        lists = {name: tuple(values) for name, values in fields.items()}
        return cls(folder, **lists, kernel_settings=tuple(for_kernels))


def given(
    folders: Iterable[Path], include_dirs: Iterable[Path], defines: Iterable[str], flags: Iterable[str]
) -> list[Origin]:
    """Those of `--operator`, with the command's other options."""
    options = tuple(str(folder.absolute()) for folder in include_dirs), tuple(defines), tuple(flags)
    return list(dict.fromkeys(Origin(str(folder.resolve()), *options) for folder in folders))


def carried_by(binaries: Iterable[Path]) -> list[Origin]:
    texts = [text for binary in binaries for text in objects.section_of(binary, SECTION).split(b"\0") if text]
    return [Origin.from_json(text) for text in dict.fromkeys(texts)]


def installed(variables: Mapping[str, str] = os.environ) -> list[Origin]:
    """Those of the packages that the vendor's variables lead to, with the one that takes precedence first."""
    packages = [Path(folder) for folder in variables.get("ASCEND_CUSTOM_OPP_PATH", "").split(":") if folder]
    if default_place := variables.get("ASCEND_OPP_PATH"):
        packages += sorted(Path(default_place).glob("vendors/*"))
    libraries = [package / name for package in packages for name in (LIBRARY_IN_PACKAGE, LIBRARY)]
    return carried_by(filter(objects.is_binary, libraries))
