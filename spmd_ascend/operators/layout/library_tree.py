"""The tree of a library such as ops-math: groups of operators, and the headers that they share in common/inc."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from spmd_ascend.operators.layout import cmake_lists, sources

_COMMON_HEADERS = ("common/inc", "common/include")


@dataclass(frozen=True)
class Library:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Library | None:
        """Its root is the nearest folder upwards that has shared headers, and its build script if any has."""
        found = [library for library in map(cls, (folder, *folder.parents)) if library.common_headers]
        for library in sorted(found, key=lambda library: not (library.root / "build.sh").is_file()):
            if (library.root / "CMakeLists.txt").is_file():
                return library
        return None

    @property
    def common_headers(self) -> tuple[Path, ...]:
        return sources.existing(self.root / name for name in _COMMON_HEADERS)

    def operator_named(self, name: str, near: Path) -> Path | None:
        """A library may have two of one name, of which one is experimental. The nearer is meant."""
        found = [
            group / name
            for group in (self.root, *self.root.glob("*/"), *self.root.glob("experimental/*/"), near.parent)
            if (group / name / sources.HOST).is_dir() or (group / name / sources.KERNEL).is_dir()
        ]
        return max(found, key=lambda operator: len(os.path.commonpath([operator, near])), default=None)

    def dependencies_of(self, operator: Path) -> list[Path]:
        """Those that its DEPENDENCIES name, and theirs in turn."""
        found = [operator]
        for user in found:  # the list grows
            for name in (name for command in commands_of(user) for name in command.after("DEPENDENCIES")):
                dependency = self.operator_named(name, user)
                if dependency and dependency not in found:
                    found.append(dependency)
        return found[1:]

    def peers_of(self, operator: Path) -> list[Path]:
        """The other operators that are built with it: those of its group, and of the groups beside that."""
        if not operator.parent.parent.is_relative_to(self.root):
            return []
        hosts = sorted(operator.parent.parent.glob(f"*/*/{sources.HOST}"))
        return [host.parent for host in hosts if host.parent != operator]


def commands_of(operator: Path) -> list[cmake_lists.Command]:
    return cmake_lists.commands([operator, operator / sources.HOST, operator / sources.KERNEL])
