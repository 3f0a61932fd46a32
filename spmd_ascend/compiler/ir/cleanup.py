"""Takes out of clang's IR what the passes should not have to think about."""

from __future__ import annotations

import re

from spmd_ascend.compiler import ir

_SATURATING_CALL = re.compile(r"= call (?:\w+ )*(i\d+) @llvm\.(fpto[su]i)\.sat\.[\w.]+\(([^()\n]*)\)")
_INVOKE_TARGETS = re.compile(rf" to (label %{ir.NAME}) unwind label %{ir.NAME}")


def with_plain_casts(text: str) -> str:
    """Turns the saturating casts in clang's IR back into plain ones, which host code and the emulator's keep.

    Clang is asked for those only because it would fold a plain cast of a constant that does not fit into poison.
    passes/arithmetic.py then decides what the casts in the user's device code give.
    """
    return _SATURATING_CALL.sub(r"= \2 \3 to \1", text) if ".sat." in text else text


def drop_exceptions(function: ir.Function) -> None:
    """The device has none. Clang prepares for them all the same, around every destructor."""
    function.expand(_invoke_as_call)
    function.header = re.sub(rf" personality ptr @{ir.NAME}", "", function.header)
    _drop_unreachable_blocks(function)


def _invoke_as_call(instruction: str) -> list[str]:
    if ir.opcode(instruction) != "invoke":
        return [instruction]
    call, label, rest = _INVOKE_TARGETS.split(instruction)
    return [call.replace("invoke ", "call ", 1) + rest, f"br {label}"]


def _drop_unreachable_blocks(function: ir.Function) -> None:
    by_label = {block.label: block for block in function.blocks}
    dead, waiting = set(by_label), [function.blocks[0].label]
    while waiting:
        if (label := waiting.pop()) in dead:
            dead.remove(label)
            waiting += by_label[label].successors()
    if not dead:
        return
    function.blocks[:] = [block for block in function.blocks if block.label not in dead]

    def without_dead_edges(instruction: str) -> list[str]:
        if ir.opcode(instruction) != "phi":
            return [instruction]
        head, _, edges = instruction.partition(" [ ")
        kept = [edge for edge in ir.split(f"[ {edges}") if edge.rpartition(", %")[2].removesuffix(" ]") not in dead]
        return [f"{head} {', '.join(kept)}"]

    function.expand(without_dead_edges)
