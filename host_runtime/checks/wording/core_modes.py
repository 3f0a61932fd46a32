"""Calls that are bent by a mask or another mode of their core."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note, Side
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Finding
from workers.abi import CoreMode


class _Mode(NamedTuple):
    name: str
    hint: str


_INITIALISE = "or start this kernel with InitSocState or a TPipe"
_RESTORE_BIT = "restore the bit before the kernel that changes it ends, or set it in this one"
_MODES = {
    CoreMode.ATOMIC: _Mode("the DMA atomic mode", f"call DisableDmaAtomic after the last atomic copy, {_INITIALISE}"),
    CoreMode.COUNTER: _Mode("the mask's counter mode", f"call SetMaskNorm after the last counted call, {_INITIALISE}"),
    CoreMode.MASK: _Mode("the vector mask", f"call SetVectorMask first, {_INITIALISE}"),
    CoreMode.LOAD_LOOPS: _Mode("the loops of copies into UB", f"call ResetLoopModePara after the copy, {_INITIALISE}"),
    CoreMode.STORE_LOOPS: _Mode("the loops of copies to GM", f"call ResetLoopModePara after the copy, {_INITIALISE}"),
    CoreMode.PAD_VALUE: _Mode("the padding value", "call SetPadValue first, or pass the value with isPad"),
    CoreMode.DEQ_SCALE: _Mode("the dequantisation scale", "call SetDeqScale first"),
    CoreMode.COMPARE_MASK: _Mode("the CmpMask register", "fill it first, with Compare or SetCmpMask"),
    CoreMode.SQUEEZED_BYTES: _Mode("the count in the register AR", "call ClearSpr first; InitSocState leaves AR alone"),
    CoreMode.FLOAT_SATURATION: _Mode(
        "the saturation of floats (CTRL[48])", f"{_RESTORE_BIT}; InitSocState and TPipe leave it alone"
    ),
    CoreMode.NAN_SATURATION: _Mode("the saturation of NaN (CTRL[50])", _RESTORE_BIT),
    CoreMode.INTEGER_SATURATION: _Mode("the saturation of integers (CTRL[53])", _RESTORE_BIT),
    CoreMode.CAST_SATURATION: _Mode("the saturation of casts (CTRL[59])", _RESTORE_BIT),
    CoreMode.GLOBAL_SATURATION: _Mode("the choice of global saturation (CTRL[60])", _RESTORE_BIT),
}


class _Bend(NamedTuple):
    """`causes` say what each of the note's other calls does."""

    message: str
    causes: tuple[str, ...]
    hint: str


_BENDS = {
    "mask-taken-for-count": _Bend(
        "runs in counter mode, so it takes its mask for a count of {0} elements, and ignores its repeats",
        ("counter mode is still on from",),
        "call SetMaskNorm and ResetMask after the last call that needs counter mode",
    ),
    "count-taken-for-mask": _Bend(
        "runs in normal mode, so it takes a count of {0} elements for the bits of its mask",
        ("the count is from",),
        "call SetMaskCount before a count is used, and ResetMask after SetMaskNorm",
    ),
    "counter-mode-ended": _Bend(
        "runs in normal mode, because a call with a count has ended counter mode",
        ("that call is at", "counter mode began at"),
        "call SetMaskCount and SetVectorMask again after a call with a count",
    ),
    "mask-overwritten": _Bend(
        "takes the mask that another call has left, and not that of SetVectorMask",
        ("that call is at", "it overwrites the mask from"),
        "call SetVectorMask again after a call that has its own count or mask",
    ),
    "copy-in-old-loops": _Bend(
        "is repeated by the loops of an earlier copy, which are never reset",
        ("they were set at",),
        "call ResetLoopModePara after the last copy that needs them",
    ),
}


def _finding(scene: Scene, call: Side, what: str, causes: list[Detail], hint: str) -> Finding:
    details = [Detail(f"in {call.who}", call.site.stack), *causes, Detail(f"help: {hint}")]
    return Finding("leftover-state", f"{call.site.api or 'a call'} in {scene.kernel} {what}", details)


def _bent_call(scene: Scene, note: Note, region: Region) -> Candidate:
    (call, *others), bend = note.sides, _BENDS[note.kind]
    causes = [Detail(text, other.site.stack) for text, other in zip(bend.causes, others, strict=True)]
    finding = _finding(scene, call, bend.message.format(*note.numbers), causes, bend.hint)
    return scene.candidate(finding, note.sides, (scene.launch.kernel.key, note.kind))


def _shared_calls(one: Side, other: Side) -> int:
    """How many calls, from the kernel inwards, the two are both inside of."""
    callers = zip(reversed(one.site.stack[1:]), reversed(other.site.stack[1:]), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], callers)))


def _shared_mask(scene: Scene, note: Note, region: Region) -> Candidate | None:
    """A function that only sets a mask means it for its caller. One that also uses it means it for itself."""
    call, setter, first_user = note.sides
    if _shared_calls(setter, first_user) <= _shared_calls(setter, call):
        return None
    what = "takes a partial mask that another function has left"
    hint = "call ResetMask before that function returns, or SetVectorMask before this call"
    finding = _finding(scene, call, what, [Detail("the mask is from", setter.site.stack)], hint)
    return scene.candidate(finding, [call, setter], (scene.launch.kernel.key, note.kind))


def _never_set(scene: Scene, note: Note, region: Region) -> Candidate:
    call, mode = note.sides[0], _MODES[CoreMode(note.numbers[0])]
    what = f"relies on {mode.name}, which the kernel has not set: it gets what the last kernel left on that core"
    return scene.candidate(_finding(scene, call, what, [], mode.hint), [call])


def inherited(scene: Scene, mode: CoreMode, call: Side, setter: Side) -> Candidate:
    """`setter` may be of an earlier launch."""
    leaver = setter.site.launch
    whose = "another of its blocks" if leaver is scene.launch else f"an earlier launch of {leaver.kernel.name}"
    what = f"relies on {_MODES[mode].name}, which the kernel has not set, and {whose} leaves changed"
    finding = _finding(scene, call, what, [Detail("it is changed at", setter.site.stack)], _MODES[mode].hint)
    return scene.candidate(finding, [call, setter], mode)


WORDINGS: Wordings = {**dict.fromkeys(_BENDS, _bent_call), "mask-shared": _shared_mask, "mode-never-set": _never_set}
