"""Gives each masked load and store of a vectorised thread loop a fast path, for when all its lanes are on.

Nearly every kernel has a guard such as `if (i < n)`, which makes all its accesses masked, and a masked store is several
times slower on some CPUs.

Method: the mask is tested, and if it is full, a plain access with a prefetch takes the masked one's place. If it is
empty, the access is skipped, as it would be slowest of all past the end of an array, where nothing is mapped. This pass
works on IR that has been optimised.

Source: our own.

Leaves alone: gathers and scatters, and accesses whose address or mask is a constant.
"""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir

_PREFETCH_BYTES = 2048  # the CPU's own prefetcher stops at the end of each page
_MASKED = re.compile(r"@llvm\.masked\.(load|store)\.v(\d+)")


def add_fast_paths(text: str) -> str:
    """Takes and returns the text of a module."""
    return ir.edit_definitions(text, _add_fast_paths)


def _add_fast_paths(function: str) -> str:
    if not _MASKED.search(function):
        return function
    lines, label = function.split("\n"), ""
    last_parts: dict[str, str] = {}  # for each block that is split, the label of its end
    for number, line in enumerate(lines):
        label = ir.label_of(line) or label
        call, name = line.strip(), f"spmd.mask{number}"
        masked = _MASKED.match(ir.callee(call))
        if masked and label and (paths := _with_fast_path(call, masked[1] == "load", int(masked[2]), name)):
            lines[number] = "\n".join(paths)
            last_parts[label] = f"{name}.after"
    return ir.replace_predecessors("\n".join(lines), last_parts)


def _with_fast_path(call: str, is_load: bool, lanes: int, name: str) -> list[str]:
    """The lines that replace the call, or none if it is to stay. The new values and blocks are named after `name`."""
    if is_load:
        address, mask, vector = ir.arguments(call)
    else:
        vector, address, mask = ir.arguments(call)
    pointer, mask_value, type_ = ir.value_of(address), ir.value_of(mask), ir.leading_type(vector)
    if not pointer.startswith("%") or not mask_value.startswith("%"):
        return []
    plain_address = f"ptr {pointer}, align {ir.alignment(address)}{ir.debug_suffix(call)}"
    if is_load:
        plain = f"%{name}.whole = load {type_}, {plain_address}"
        masked = f"%{name}.part = {ir.operation(call)}"
        joined = f"{ir.result(call)} = phi {type_} [ %{name}.whole, %{name}.all ], [ %{name}.part, %{name}.some ]"
        joined += f", [ {vector.removeprefix(type_)}, %{name}.fewer ]"
    else:
        plain, masked, joined = f"store {vector}, {plain_address}", call, ""
    return [
        f"%{name}.bits = bitcast <{lanes} x i1> {mask_value} to i{lanes}",
        f"%{name}.full = icmp eq i{lanes} %{name}.bits, -1",
        f"br i1 %{name}.full, label %{name}.all, label %{name}.fewer",
        f"{name}.all:",
        f"%{name}.ahead = getelementptr i8, ptr {pointer}, i64 {_PREFETCH_BYTES}",
        f"call void @llvm.prefetch.p0(ptr %{name}.ahead, i32 0, i32 3, i32 1)",
        plain,
        f"br label %{name}.after",
        f"{name}.fewer:",
        f"%{name}.empty = icmp eq i{lanes} %{name}.bits, 0",
        f"br i1 %{name}.empty, label %{name}.after, label %{name}.some",
        f"{name}.some:",
        masked,
        f"br label %{name}.after",
        f"{name}.after:",
        joined,
    ]
