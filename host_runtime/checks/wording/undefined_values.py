"""Uses of values that were never written."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note, Side
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import BufferPicture, Detail, Extent, Finding, Location
from workers.abi import (
    GM_BASE,
    LOCAL_ORIGINS,
    NEVER_WRITTEN,
    PAST_BUFFER,
    REUSED,
    SHUFFLE_ORIGINS,
    UNSET_REGISTER,
    UNSET_SIZE,
    USED_AS_SCRATCH,
    Access,
)

_UNDEFINED_USES = {
    "undefined-branch": "branches on",
    "undefined-address": "computes an address from",
    "undefined-store": "stores to {part}",
    "undefined-quantity": "{passing} that depends on",
}

# Why bytes were undefined, by the state that the checker had for them when they were read.
_STATES = {
    NEVER_WRITTEN: "which nothing had written",
    REUSED: "which nothing had written since AllocTensor handed its buffer out again",
    PAST_BUFFER: "and on past the end of that buffer",
    USED_AS_SCRATCH: "which nothing had written since a call was given it as sharedTmpBuffer or with isReuseSource",
}


class _Source(NamedTuple):
    """Where an undefined value comes from: how to say so, the guilty lines, and the things that it is about."""

    details: list[Detail]
    stacks: list[Sequence[Location]]
    subjects: list[Hashable]
    picture: BufferPicture | None = None


def _undefined(scene: Scene, note: Note, region: Region) -> Candidate:
    (use, *read), state = note.sides, note.numbers[0]
    part = region.part(use.address, use.address + use.size, use.site.element)
    passing = scene.passing(note.numbers[1]) if note.kind == "undefined-quantity" else ""
    action = _UNDEFINED_USES[note.kind].format(part=part, passing=passing)
    if not read:
        source = _from_variable(scene, LOCAL_ORIGINS + state)
    elif state == UNSET_SIZE:
        source = _from_size(read[0])
    else:
        source = _from_memory(scene.region(read[0].address, note) or region, use, read[0], state)
    # Which block's atomic comes first is a matter of timing.
    who = "an atomic" if use.site.access is Access.ATOMIC and use.address >= GM_BASE else use.who
    details = [Detail(f"here{use.how}", use.site.stack), *source.details]
    message = f"{who} of {scene.kernel} {action} a value that was never written"
    finding = Finding("uninitialized", message, details, picture=source.picture)
    stacks, subjects = [use.site.stack, *source.stacks], [*source.subjects, scene.launch.id]
    return Candidate(finding, stacks, subjects, [scene.kernel], (scene.launch.id, use.block, use.address))


def _from_variable(scene: Scene, origin: int) -> _Source:
    if origin == UNSET_REGISTER:
        return _Source([Detail("it comes from a register, declared with no value")], [], [])
    variables = [variable for variable, its_origin in scene.launch.kernel.local_origins if its_origin == origin]
    if origin >= SHUFFLE_ORIGINS:
        return _from_shuffle([variable.location for variable in variables])
    if len(variables) != 1:
        names = " or ".join(variable.name for variable in variables) or "a local variable"
        return _Source([Detail(f"it comes from {names}, declared with no value")], [], [])
    (variable,) = variables
    detail = Detail(f"it comes from {variable.name}, declared with no value at", [variable.location])
    return _Source([detail], [[variable.location]], [variable.location])


def _from_shuffle(lines: list[Location]) -> _Source:
    """There are several lines only if a kernel has more shuffles than there are origins for them."""
    details = [
        Detail("it comes from a shuffle that reads a lane which does not exist or is not active there", lines),
        Detail(
            "help: use a shuffled value only if its lane took part, or let the spare lanes run with a neutral value"
        ),
    ]
    return _Source(details, [lines], [*lines])


def _from_size(call: Side) -> _Source:
    details = [
        Detail("it comes from GetSize, which gives 0 for a global tensor whose size was never set", call.site.stack),
        Detail("help: give SetGlobalBuffer the number of elements"),
    ]
    return _Source(details, [call.site.stack], [call.site.frames])


def _from_memory(source: Region, use: Side, read: Side, state: int) -> _Source:
    start = read.address - (read.address - source.origin) % read.site.element
    text = (
        f"it comes from a read of {source.part(start, start + read.site.element, read.site.element)}, {_STATES[state]}"
    )
    details = [Detail(text, () if read.site.stack == use.site.stack else read.site.stack), source.detail]
    unwritten = Extent("never written:", start, start + read.site.element)
    picture = source.picture(
        read.site.element, unwritten, read._replace(address=start, size=read.site.element).extent()
    )
    return _Source(details, [read.site.stack], [source.identity, read.site.frames], picture)


WORDINGS: Wordings = dict.fromkeys(_UNDEFINED_USES, _undefined)
