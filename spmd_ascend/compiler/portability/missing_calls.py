"""The calls that dav-3002 has no hardware for: those that make cores wait for each other, and `Brcb`.

Method: it looks for calls of those names of the API in the user's device functions.

Source: the manual's page of each call.

Can miss: a call inside a library's header. Other calls that the manual does not list for this chip get no warning,
because shipped code uses many of them there.
"""

from __future__ import annotations

from collections.abc import Iterator

from host_runtime.findings import Finding
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.portability.device_code import DeviceCode
from spmd_ascend.compiler.portability.reporting import unportable

_BETWEEN_CORES = (
    "SyncAll",
    "IBSet",
    "IBWait",
    "CrossCoreSetFlag",
    "CrossCoreWaitFlag",
    "InitDetermineComputeWorkspace",
    "WaitPreBlock",
    "NotifyNextBlock",
)
_ADVICE = {
    **dict.fromkeys(_BETWEEN_CORES, "its cores cannot wait for each other: use one block, or a second launch"),
    "Brcb": "fill each block with Duplicate, or use Gather",
}


def check(code: DeviceCode) -> Iterator[Finding]:
    if code.device.arch != 3002:
        return
    unit = code.unit
    for function in code.functions:
        for call in function.instructions():
            callee = ir.callee(call)
            if callee in unit.module.functions and unit.is_emulators(callee) and (name := code.name(callee)) in _ADVICE:
                yield unportable(
                    f"{code.device.name} does not have {name}", code.line_of(call, function), _ADVICE[name]
                )
