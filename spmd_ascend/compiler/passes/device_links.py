"""Links device functions across files. The passes need a kernel's whole call graph, so this comes before them.

Host objects are linked as usual. Each defines a symbol for every device function that it offers, and refers to those
that it needs, so that the linker takes the right members from a static library and names what is missing.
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
    declared = (each for each in sorted(unit.device_code) if each in unit.module.functions)
    return [
        each for each in declared if not unit.module.functions[each].defined and DEVICE_SPACES & set(unit.tags[each])
    ]


def offers(unit: Unit) -> list[str]:
    exported = (
        each for each in unit.defined_with(DEVICE_SPACES) if unit.module.linkage(each) in ("", "weak", "weak_odr")
    )
    return [each for each in exported if unit.is_users(each)]


def assembly(unit: Unit) -> list[str]:
    """For the host object. It also has each kernel's name, for aclrtlaunch_<kernel>.h."""
    names = {name for each in unit.kernels if re.fullmatch(r"\w+", name := unit.debug.name(each), re.ASCII)}
    labels = {f"spmd_kernel_{name}": name for name in sorted(names)}
    labels |= {f'"{PREFIX}{symbol[1:].strip(chr(34))}"': "" for symbol in offers(unit)}
    lines = ['.pushsection .data.spmd,"aw",@progbits']
    for label, text in labels.items():
        lines += [
            f".weak {label}",
            f".type {label},@object",
            f'{label}: .asciz "{text}"',
            f".size {label},{len(text) + 1}",
        ]
    lines += [".balign 8", *(f'.quad "{PREFIX}{symbol[1:].strip(chr(34))}"' for symbol in needs(unit))]
    return [*lines, ".popsection"]


def providers(unit: Unit, units: Sequence[Unit]) -> list[Unit]:
    """The other units whose code it needs, directly or not."""
    by_symbol = {symbol: each for each in units for symbol in offers(each)}
    found = [unit]
    for each in found:
        found += dict.fromkeys(other for name in needs(each) if (other := by_symbol.get(name)) and other not in found)
    return found[1:]


def link(texts: Sequence[str], scratch: Path) -> str:
    """The first keeps its names where others clash with them."""
    tools, options = (
        clang.find(),
        ("-w", "-emit-llvm", "-fno-discard-value-names", "-Xclang", "-disable-llvm-passes"),
    )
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
