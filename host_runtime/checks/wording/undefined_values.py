"""Uses of values that were never written."""

from __future__ import annotations

from collections.abc import Hashable

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Finding
from workers.abi import (
    GM_BASE,
    LOCAL_ORIGINS,
    NEVER_WRITTEN,
    PAST_BUFFER,
    REUSED,
    USED_AS_SCRATCH,
    Access,
)

_UNDEFINED_USES = {
    "undefined-branch": "branches on",
    "undefined-address": "computes an address from",
    "undefined-store": "stores to {part}",
}

# Why bytes were undefined, by the state that the checker had for them when they were read.
_STATES = {
    NEVER_WRITTEN: "which nothing had written",
    REUSED: "which nothing had written since AllocTensor handed its buffer out again",
    PAST_BUFFER: "and on past the end of that buffer",
    USED_AS_SCRATCH: "which nothing had written since a call was given it as sharedTmpBuffer or with isReuseSource",
}


def _undefined(scene: Scene, note: Note, region: Region) -> Candidate:
    use, *read = note.sides
    action = _UNDEFINED_USES[note.kind].format(part=region.part(use.address, use.address + use.size, use.site.element))
    details = [Detail(f"here{use.how}", use.site.stack)]
    subjects: list[Hashable] = [scene.launch.id]
    if not read:
        origins = scene.launch.kernel.local_origins
        variables = [variable for variable, origin in origins if origin - LOCAL_ORIGINS == note.numbers[0]]
        if len(variables) == 1:
            details.append(
                Detail(f"it comes from {variables[0].name}, declared with no value at", [variables[0].location])
            )
            subjects.insert(0, variables[0])
            stacks = [use.site.stack, [variables[0].location]]
        else:
            details.append(Detail("it comes from a local variable that was declared with no value"))
            stacks = [use.site.stack]
    else:
        (origin,), stacks = read, [use.site.stack, read[0].site.stack]
        source = scene.region(origin.address, note) or region
        start = origin.address - (origin.address - source.origin) % origin.site.element
        part = source.part(start, start + origin.site.element, origin.site.element)
        text = f"it comes from a read of {part}, {_STATES[note.numbers[0]]}"
        details += [Detail(text, () if origin.site.stack == use.site.stack else origin.site.stack), source.detail]
        subjects = [source.identity, origin.site.frames, *subjects]
    # Which block's atomic comes first is a matter of timing.
    who = "an atomic" if use.site.access is Access.ATOMIC and use.address >= GM_BASE else use.who
    finding = Finding("uninitialized", f"{who} of {scene.kernel} {action} a value that was never written", details)
    return Candidate(finding, stacks, subjects, [scene.kernel], (scene.launch.id, use.block, use.address))


WORDINGS: Wordings = dict.fromkeys(_UNDEFINED_USES, _undefined)
