"""Gives each masked load and store of a vectorised thread loop a plain twin, for when all its lanes are on.

Nearly every kernel has a guard such as `if (i < n)`, which makes all its accesses masked, and a masked store is several
times slower on some CPUs. This pass alone works on IR that has been optimised.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir

_PREFETCH_BYTES = 2048  # the CPU's own prefetcher stops at the end of each page
_MASKED = re.compile(r"@llvm\.masked\.(load|store)\.v(\d+)")
_DEFINITION = re.compile(r"^define .*?^\}$", re.MULTILINE | re.DOTALL)


def add_plain_twins(text: str) -> str:
    return _DEFINITION.sub(lambda match: _in_function(match[0]) if _MASKED.search(match[0]) else match[0], text)


def _in_function(text: str) -> str:
    lines, label = [], ""
    last_parts: dict[str, str] = {}
    for number, line in enumerate(text.split("\n")):
        if start := re.match(rf"({ir.NAME}):", line):
            label = start[1]
        masked, name = _MASKED.match(ir.callee(line.strip()) or ""), f"spmd.mask{number}"
        twins = _with_twin(line.strip(), masked[1] == "load", int(masked[2]), name) if masked and label else None
        if twins:
            last_parts[label] = f"{name}.after"
        lines.append(twins or line)
    from_block = re.compile(rf", %({ir.NAME}) \]")
    return from_block.sub(lambda match: f", %{last_parts.get(match[1], match[1])} ]", "\n".join(lines))


def _with_twin(call: str, is_load: bool, lanes: int, name: str) -> str | None:
    arguments, line = ir.arguments(call), ir.debug_suffix(call)
    (pointer, mask, value) = arguments if is_load else (*arguments[1:], arguments[0])
    if not ir.value_of(pointer).startswith("%") or not re.fullmatch(r"<\d+ x i1> %\S+", mask):
        return None
    aligned = re.search(r"\balign \d+", pointer)
    place = f"ptr {ir.value_of(pointer)}, {aligned[0] if aligned else 'align 1'}{line}"
    type_ = ir.leading_type(value)
    return "\n".join(
        [
            f"%{name}.bits = bitcast {mask} to i{lanes}",
            f"%{name}.full = icmp eq i{lanes} %{name}.bits, -1",
            f"br i1 %{name}.full, label %{name}.all, label %{name}.some",
            f"{name}.all:",
            f"%{name}.ahead = getelementptr i8, ptr {ir.value_of(pointer)}, i64 {_PREFETCH_BYTES}",
            f"call void @llvm.prefetch.p0(ptr %{name}.ahead, i32 0, i32 3, i32 1)",
            f"%{name}.whole = load {type_}, {place}" if is_load else f"store {value}, {place}",
            f"br label %{name}.after",
            f"{name}.some:",
            f"%{name}.part = " * is_load + ir.operation(call),
            f"br label %{name}.after",
            f"{name}.after:",
            f"{ir.result(call)} = phi {type_} [ %{name}.whole, %{name}.all ], [ %{name}.part, %{name}.some ]" * is_load,
        ]
    )
