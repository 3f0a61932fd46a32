"""Tensors in reserved UB, and calls with too little scratch space."""

from __future__ import annotations

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Extent, Finding, count


def _in_reserved_ub(scene: Scene, note: Note, region: Region) -> Candidate:
    (access, call), start = note.sides, note.numbers[0]
    message = (
        f"{access.who} of {scene.kernel} has data up to UB offset {access.address + access.size}, "
        f"and {call.site.api} uses the reserved UB from offset {start} as its own scratch space"
    )
    details = [
        Detail("the data are used at", access.site.stack),
        Detail("they can be overwritten at", call.site.stack),
        region.detail,
        Detail(f"help: keep tensors below offset {start}"),
    ]
    reserved = Extent("in reserved UB:", max(start, access.address), access.address + access.size)
    picture = region.picture(access.site.element, reserved, access.extent())
    return scene.candidate(Finding("out-of-bounds", message, details, picture=picture), note.sides, region.identity)


def _short_scratch(scene: Scene, note: Note, region: Region) -> Candidate:
    """On architecture 3510 many calls work in registers, so a size that was chosen for the NPU may be enough."""
    call, (size, least, is_rest_of_ub) = note.sides[0], note.numbers[:3]
    if is_rest_of_ub:
        has = f"takes its scratch space from the UB that the TPipe has left, which is {count(size, 'byte')}"
        hint = "leave that much of UB free, or pass a sharedTmpBuffer"
    else:
        has = f"is given {count(size, 'byte')} of scratch space"
        hint = "take the size of sharedTmpBuffer from the call's query on the host, such as GetSinMaxMinTmpSize"
    message = f"{call.site.api} in {scene.kernel} {has}, and needs at least {least}"
    details = [Detail(f"in {call.who}", call.site.stack), Detail(f"help: {hint}")]
    finding = Finding("out-of-bounds", message, details, "warning" if scene.launch.device.arch == 3510 else "error")
    return scene.candidate(finding, [call])


WORDINGS: Wordings = {"in-reserved-ub": _in_reserved_ub, "short-scratch": _short_scratch}
