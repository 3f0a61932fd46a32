"""The options that a project's build gives the vendor's compiler for its kernels.

They matter: with --cce-auto-sync=off, a kernel that lacks a barrier has a bug that it otherwise would not have.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout import chips
from spmd_ascend.operators.layout.cmake_lists import Command
from spmd_ascend.operators.project import EVERY_OPERATOR, KernelOption

_LIBRARY_TABLE = "scripts/kernel/binary_config/ascendc_config.json"
_NO_AUTO_SYNC = "--cce-auto-sync=off"


def in_commands(commands: Iterable[Command], device: Device) -> Iterator[KernelOption]:
    for command in commands:
        units = command.after("COMPUTE_UNIT") + command.after("COMPUTE_UNITS")
        if units and not any(chips.is_unit_of(unit, device) for unit in units):
            continue
        if command.is_conditional and not units:  # such a condition mostly asks for a debug build
            continue
        if command.name == "add_kernel_sources":
            operators = [EVERY_OPERATOR]
        elif command.name == "add_ops_compile_options":
            operators = command.after("OP_NAME") or list(command.words[:1])
        elif command.name == "npu_op_kernel_options":
            operators = list(command.words[1:2])
        else:
            continue
        words = command.after("OPTIONS")
        if [word.lower() for word in command.after("AUTO_SYNC")] == ["false"]:
            words.append(_NO_AUTO_SYNC)
        yield from (KernelOption(operator, word) for operator in operators for word in words if "${" not in word)


def in_library_table(root: Path, operators: Collection[str], device: Device) -> Iterator[KernelOption]:
    """A library has one table for the operators whose own CMake files say nothing."""
    table = root / _LIBRARY_TABLE
    if not table.is_file():
        return
    try:
        rows = json.loads(table.read_bytes())
    except ValueError as error:
        raise ValueError(f"{table} is not JSON: {error}") from None
    for row in rows:
        units = [unit for unit in chips.units(device) if unit in row.get("compute_units", ())]
        if row.get("name") not in operators or not units:
            continue
        auto_sync = row.get("auto_sync")
        if (auto_sync.get(units[0]) if isinstance(auto_sync, dict) else auto_sync) is False:
            yield KernelOption(row["name"], _NO_AUTO_SYNC)
        for option in row.get("compile_options", {}).get(units[0], ()):
            yield from (KernelOption(row["name"], word) for word in option.split())
