"""Reads back the qualifiers that native/include/spmd/language/qualifiers.h turned into annotations."""

from __future__ import annotations

import re
from collections import defaultdict

from spmd_ascend.compiler import ir

Tags = dict[str, tuple[int, ...]]
"""Each qualifier, with its arguments."""

VFS = frozenset({"__simt_vf__", "__simd_vf__"})
DEVICE_SPACES = VFS | {"__aicore__", "__simt_callee__", "__simd_callee__", "__callee__"}
ONLY_THREADS = "only-threads"
"""Ascend C has no qualifier that makes a kernel pure SIMT. Kernels in Python have a decorator, which gives this tag."""

_ENTRY = re.compile(rf"\{{ ptr (@{ir.NAME}), ptr (@{ir.NAME}), ptr @{ir.NAME}, i32 \d+, ptr (@{ir.NAME}|null) \}}")


def read(module: ir.Module) -> dict[str, Tags]:
    """The qualifiers of each symbol. Looking up any other symbol gives none."""
    tags: dict[str, Tags] = defaultdict(dict)
    for symbol, text, values in _ENTRY.findall(module.variables.pop("@llvm.global.annotations", "")):
        arguments = tuple(map(int, re.findall(r"i\d+ (-?\d+)", module.variables.get(values, ""))))
        if values != "null" and not arguments:
            arguments = (0, 0)  # LLVM prints arguments that are all zero as `zeroinitializer`
        tags[symbol][_string(module, text)] = arguments
    return tags


def _string(module: ir.Module, symbol: str) -> str:
    match = re.search(r' c("[^"]*")', module.variables[symbol])
    return ir.unquote(match[1]).rstrip(b"\0").decode(errors="replace") if match else ""


def take_from_locals(module: ir.Module, function: ir.Function) -> set[str]:
    """Removes annotations, which would keep variables out of registers. Returns the locals that had __ubuf__."""
    marked = set()

    def strip(instruction: str) -> list[str]:
        if not ir.callee(instruction).startswith(("@llvm.var.annotation", "@llvm.ptr.annotation")):
            return [instruction]
        target, text, *_ = ir.arguments(instruction)
        if name := ir.result(instruction):
            return [f"{name} = getelementptr i8, {target}, i64 0"]
        if _string(module, ir.value_of(text)) == "__ubuf__":
            marked.add(ir.value_of(target))
        return []

    function.expand(strip)
    return marked
