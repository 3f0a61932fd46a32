"""Accesses outside their memory, or outside its lifetime."""

from __future__ import annotations

from host_runtime.checks import notes
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note, Side
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Extent, Finding, count
from host_runtime.gm.memory import Allocation

_BLOCK_BYTES = 32


def out_of_bounds(scene: Scene, side: Side, region: Region, is_before: bool, *more: Detail) -> Candidate:
    part = region.part(side.address, side.address + side.size, side.site.element)
    limit = "before its start" if is_before else f"past the end of its {region.length(side.site.element)}"
    details = [Detail(f"here{side.how}", side.site.stack), region.detail, *more]
    if region.name == "dynamic UB":
        details += [Detail("its size is the launch's dynUBufSize"), *scene.launch.launched_at()]
    _, start, end = side.extent()
    outside = (start, min(end, region.origin)) if is_before else (max(start, min(region.end, end - 1)), end)
    picture = region.picture(side.site.element, Extent("out of bounds:", *outside), side.extent())
    message = f"{side.who} of {scene.kernel} {notes.verb_of(side.site.access)} {part}, {limit}"
    finding = Finding("out-of-bounds", message, details, picture=picture)
    return scene.candidate(finding, [side], region.identity, side.site.frames)


def _past_buffer(scene: Scene, note: Note, accessed: Region) -> Candidate:
    side, (start, end) = note.sides[0], note.numbers[:2]
    region = scene.region(start, note) or accessed
    if (region.origin, region.end) != (start, end):
        name = "dynamic UB" if end == scene.launch.spec.declared_end else "a tensor"
        region = Region((scene.launch.kernel.key, start), name, start, end, Detail(""), is_named=False)
    return out_of_bounds(scene, side, region, side.address < start)


def _past_allocation(scene: Scene, note: Note, landed_in: Region) -> Candidate | None:
    side, base = note.sides[0], note.numbers[0]
    has_landed = isinstance(other := landed_in.identity, Allocation) and other.start <= side.address < other.end
    if scene.launch.faulty_block is not None and not has_landed:
        return None  # the fault says as much
    region = scene.region(base) or landed_in
    part = landed_in.part(side.address, side.address + side.size, side.site.element)
    more = [Detail(f"it lands in another allocation, at {part}")] if has_landed else []
    return out_of_bounds(scene, side, region, side.address < base, *more)


def _before_user_workspace(scene: Scene, note: Note, accessed: Region) -> Candidate:
    side, start = note.sides[0], note.numbers[0]
    whole = scene.region(start) or accessed
    region = Region(whole.identity, "the user's workspace", start, whole.end, whole.detail, is_named=False)
    return out_of_bounds(
        scene, side, region, True, Detail("what lies before GetUserWorkspace's result is the system's")
    )


def _freed_tensor(scene: Scene, note: Note, region: Region) -> Candidate:
    use, free = note.sides
    message = f"{use.who} of {scene.kernel} uses a tensor from {region.name} after FreeTensor has given it back"
    details = [Detail("here", use.site.stack), Detail("it was freed at", free.site.stack), region.detail]
    picture = region.picture(use.site.element, Extent("freed:", region.origin, region.end), use.extent())
    return scene.candidate(Finding("use-after-free", message, details, picture=picture), [use], region.identity)


def _truncated(scene: Scene, note: Note, region: Region) -> Candidate:
    side, (size, element) = note.sides[0], note.numbers[:2]
    kept = size // _BLOCK_BYTES * _BLOCK_BYTES // element
    message = f"DataCopy is asked for {count(size // element, 'element')} and moves {kept}"
    details = [
        Detail(
            f"in {side.who} of {scene.kernel}, as it drops what does not fill {_BLOCK_BYTES} bytes", side.site.stack
        ),
        Detail("help: DataCopyPad moves any number of bytes"),
    ]
    return scene.candidate(Finding("truncated-copy", message, details), [side], None, scene.launch.id)


WORDINGS: Wordings = {
    "past-buffer": _past_buffer,
    "past-allocation": _past_allocation,
    "before-user-workspace": _before_user_workspace,
    "freed-tensor": _freed_tensor,
    "truncated-copy": _truncated,
}
