"""Links device functions across files. The passes need a kernel's whole call graph, so this comes before them.

Method: clang joins the IR of a file with that of the files that define what it needs. Host objects are linked as usual.
Each defines a symbol for every device function that it offers, and refers to those that it needs. So the linker takes
the right members from a static library, and names what is missing.

Source: our own.

Leaves alone: variables, and functions with no device qualifier. Neither brings another file in.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.toolchain import clang

PREFIX = "spmd_device."


def needs(unit: Unit) -> list[str]:
    """The device functions that it uses, and only declares."""
    functions = (unit.module.functions.get(symbol) for symbol in sorted(unit.device_code))
    declared = [function.name for function in functions if function and not function.defined]
    return [symbol for symbol in declared if not DEVICE_SPACES.isdisjoint(unit.tags[symbol])]


def offers(unit: Unit) -> list[str]:
    """The device functions that other files can call."""
    defined = unit.defined_with(DEVICE_SPACES)
    return [symbol for symbol in defined if unit.module.is_exported(symbol) and unit.is_users(symbol)]


def _label(function: str) -> str:
    name = function.removeprefix("@").strip('"')
    return f'"{PREFIX}{name}"'


def assembly(unit: Unit) -> list[str]:
    """The lines for the host object. They also hold each kernel's name, for aclrtlaunch_<kernel>.h."""
    names = {name for name in map(unit.debug.name, unit.kernels) if re.fullmatch(r"\w+", name, re.ASCII)}
    labels = {f"spmd_kernel_{name}": name for name in sorted(names)}
    labels |= {_label(symbol): "" for symbol in offers(unit)}
    lines = ['.pushsection .data.spmd,"aw",@progbits']
    for label, text in labels.items():
        lines += [
            f".weak {label}",
            f".type {label},@object",
            f'{label}: .asciz "{text}"',
            f".size {label},{len(text) + 1}",
        ]
    lines += [".balign 8", *(f".quad {_label(symbol)}" for symbol in needs(unit))]
    return [*lines, ".popsection"]


def providers(unit: Unit, units: Sequence[Unit]) -> list[Unit]:
    """The other units whose code it needs, directly or not."""
    offered_by = {symbol: other for other in units for symbol in offers(other)}
    found = [unit]
    for user in found:
        for symbol in needs(user):
            if symbol in offered_by and offered_by[symbol] not in found:
                found.append(offered_by[symbol])
    return found[1:]


def link(texts: Sequence[str], scratch: Path) -> str:
    """Joins the IR of several files. The first keeps its names where others clash with them."""
    tools = clang.find()
    options = ("-w", "-emit-llvm", "-fno-discard-value-names", "-Xclang", "-disable-llvm-passes")
    files = [scratch / f"{index}.ll" for index in range(len(texts))]
    others: list[str | Path] = []
    for file, text in zip(files, texts, strict=True):
        file.write_bytes(encode(text))
    for file in files[1:]:
        clang.must(tools.clang(*options, "-c", file, "-o", file.with_suffix(".bc")), "prepare device code to link")
        others += ["-Xclang", "-mlink-bitcode-file", "-Xclang", file.with_suffix(".bc")]
    done = tools.clang(*options, *others, "-S", files[0], "-o", "-")
    clang.must(done, "link device code across files")
    return decode(done.stdout)
