"""Gives its line back to an access or a division that the optimiser has moved out of a loop over threads.

What is the same in all threads is done once, before the loop. LLVM then drops its line, so a fault there would be
blamed on whichever line comes before it.

Method: before optimisation, each instruction that can fault gets a second reference to its line, which LLVM does not
know and so keeps. Afterwards, that takes the place of a line that is missing.

Source: our own.

Can miss: the calls that LLVM has inlined the instruction through, and an instruction that it has made anew.
"""

from __future__ import annotations

import itertools
import re

from spmd_ascend.compiler import ir

_CAN_FAULT = re.compile(r"^ +(?:%\S+ = (?:load|[su]div|[su]rem)|store) .*, !dbg (!\d+).*$", re.MULTILINE)
_NOTE = re.compile(r", !spmd\.line (!\d+)")
_NODE = re.compile(r"^(!\d+) = (.*)$", re.MULTILINE)
_CALLER = re.compile(r", inlinedAt: (!\d+)")
_ENTRY = re.compile(r"define .* @spmd\.vector\..* !dbg (!\d+) \{")


def note(text: str) -> str:
    """Takes and returns the text of a module, as does `restore`."""
    return _CAN_FAULT.sub(r"\g<0>, !spmd.line \1", text)


def restore(text: str) -> str:
    nodes = dict(_NODE.findall(text))
    numbers, added = itertools.count(len(nodes)), []

    def add_node(value: str) -> str:
        name = f"!{next(numbers)}"
        added.append(f"{name} = {value}\n")
        return name

    def inlined_into(location: str, scope: str) -> str:
        known = _CALLER.search(nodes[location])
        caller = inlined_into(known[1], scope) if known else add_node(f"!DILocation(line: 0, scope: {scope})")
        return add_node(f"{_CALLER.sub('', nodes[location]).removesuffix(')')}, inlinedAt: {caller})")

    def restore_in(function: str) -> str:
        entry, lines = _ENTRY.match(function), function.split("\n")
        for number, line in enumerate(lines):
            if noted := _NOTE.search(line):
                lines[number] = line.replace(noted[0], "")
                if entry and not ir.debug_suffix(line):
                    lines[number] += f", !dbg {inlined_into(noted[1], entry[1])}"
        return "\n".join(lines)

    return ir.edit_definitions(text, restore_in) + "".join(added)
