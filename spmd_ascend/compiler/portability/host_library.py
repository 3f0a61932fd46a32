"""Device code cannot call the host's C and C++ libraries, which the emulator lets it do where that is harmless.

Method: it reads the name that a call of a library's function is written with. Scalar code has `sqrt`, `abs`, `min` and
`max` of its own. Threads also have the maths functions of floats, such as `expf`.

Source: the manual's list of unsupported C++ names the STL, its tuples and its algorithms. Shipped kernels do call
`std::abs`, `std::min` and the type traits.

Can miss: a call inside a macro's argument, and the STL's containers that need no allocator, such as `std::array`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.passes import device_library
from spmd_ascend.compiler.portability.device_code import THREADS, DeviceCode
from spmd_ascend.compiler.portability.reporting import unportable

_ON_THE_DEVICE = {"abs", "labs", "llabs", "min", "max", "printf", "clock", "__assert_fail"}
_MEMORY_FUNCTIONS = {"memcpy", "memmove", "memset", "memcmp", "strlen"}
_ALGORITHMS_FILE = re.compile(r"/(stl_(algo|algobase|numeric|heap)\.h|numeric|tuple|__(algorithm|numeric)/\w+\.h)$")


def check(code: DeviceCode) -> Iterator[Finding]:
    unit = code.unit
    for function in code.functions:
        is_threads = not THREADS.isdisjoint(code.spaces[function.name])
        for call in function.instructions():
            callee = ir.callee(call)
            if callee not in unit.module.functions or unit.is_users(callee) or unit.is_emulators(callee):
                continue
            name, is_from_std = _spelling(code, call)
            if name not in _ON_THE_DEVICE and (advice := _advice(code, callee, name, is_from_std, is_threads)):
                message = f"{'std::' if is_from_std else ''}{name} is a host function, which device code cannot call"
                yield unportable(message, code.line_of(call, function), advice)


def _spelling(code: DeviceCode, call: str) -> tuple[str, bool]:
    """The name that is called, and whether it has `std::`. The name is empty for a call that the compiler has made."""
    start = code.token_of(call)
    name = start.after_scopes()
    if name.moved(1).word not in ("(", "<"):
        return "", False
    words = code.text.expanded(start.words[start.position : name.position + 1])
    called = [word for word in words if word not in ("(", "::")]
    is_from_std = called[:1] == ["std"]
    return "".join(called[1:2] if is_from_std else called[:1]), is_from_std


def _advice(code: DeviceCode, callee: str, name: str, is_from_std: bool, is_threads: bool) -> str | None:
    """None if the device has that function too."""
    module = code.unit.module
    if name in _MEMORY_FUNCTIONS:
        return "write a loop, or use DataCopy or Duplicate on a tensor"
    if device_library.provides(module, f"@{name}"):
        if name == "sqrt" and not is_from_std:
            return None
        if not is_threads:
            return "scalar code has only sqrt, abs, min and max: use the vector API, or pass the value from the host"
        is_for_floats = name.endswith("f") and device_library.provides(module, f"@{name[:-1]}")
        return None if is_for_floats else "call the SIMT API's function for floats, such as expf"
    is_algorithm = name == "swap" or bool(_ALGORITHMS_FILE.search(code.unit.location(callee).file))
    if is_from_std and is_algorithm and code.name(callee) == name:
        return "use AscendC::Std, or write it as an __aicore__ function"
    return None
