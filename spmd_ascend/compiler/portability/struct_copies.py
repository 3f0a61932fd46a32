"""A whole struct cannot be copied from or to GM or UB, as its implicit members are only for the stack.

Method: clang writes such a copy as a call of memcpy. It looks for one whose type is a struct of the user's, with a side
in GM or UB. Pure SIMT kernels are exempt.

Source: the manual's restrictions on functions, on structs in hybrid code.

Can miss: what `pointer_spaces.py` leaves open, and a struct that is a member on both sides.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.pointer_spaces import PointerSpaces
from spmd_ascend.compiler.portability.reporting import unportable
from spmd_ascend.compiler.portability.type_words import Space
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace

_WHOLE_STRUCT = re.compile(
    r'= (?:alloca|getelementptr[a-z ]*) %"?(?:struct|class)\.(?:[^",]*::)?(\w+)(?!.*, i32 0, i32 )'
)


def check(code: DeviceCode, spaces: PointerSpaces) -> Iterator[Finding]:
    for function in code.functions:
        if ExecutionSpace.THREAD in code.spaces[function.name]:
            continue
        pointers = spaces.of(function.name)
        for instruction in function.instructions():
            copy = ir.as_memory_intrinsic(instruction)
            if not copy or not copy.is_copy or code.token_of(instruction).after_scopes().moved(1).word == "(":
                continue
            sides = {"to": ir.value_of(copy.target), "from": ir.value_of(copy.source)}
            names = [
                name for side in sides.values() for name in _WHOLE_STRUCT.findall(pointers.definitions.get(side, ""))
            ]
            if not names or names[0] not in code.text.structs:
                continue
            for direction, side in sides.items():
                if (origin := pointers.origin_of(side)) and origin.space in (Space.GM, Space.UB):
                    message = f"a whole {names[0]} cannot be copied {direction} {origin.space.value} memory"
                    yield unportable(message, code.line_of(instruction, function), "copy it member by member")
