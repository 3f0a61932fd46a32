"""Event ids that are shared, used up or wrongly released."""

from __future__ import annotations

from typing import NamedTuple

from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import Note
from host_runtime.checks.regions import Region
from host_runtime.checks.wording.scene import Scene, Wordings
from host_runtime.findings import Detail, Finding
from workers.abi import PIPE_NAMES

_MAX_HOLDERS = 3


class _Mistake(NamedTuple):
    """`other` says what the note's second call does."""

    message: str
    other: str
    hint: str


_FETCH = "FetchEventID gives an id that no queue holds, and AllocEventID also keeps it until ReleaseEventID"
_RELEASE = "release each id from AllocEventID once, with the event that it was allocated for"
_MISTAKES = {
    "flag-on-id-of-queue": _Mistake(
        "sets the flag {event}({id}), which a queue has set already for one of its buffers",
        "the queue holds that id since",
        _FETCH,
    ),
    "queue-on-id-of-flag": _Mistake(
        "has the flag {event}({id}) set while a queue takes that id for one of its buffers",
        "before the flag's WaitFlag, the queue sets it again at",
        "take the id from AllocEventID, which keeps queues from using it until ReleaseEventID",
    ),
    "reserved-event-id": _Mistake(
        "sets the flag {event}({id}), and the ids 6 and 7 are reserved for the system",
        "",
        "use the ids 0 to 5",
    ),
    "released-as-other-event": _Mistake(
        "releases id {id} as one of {event}, and holds it for {other_event}", "it was allocated at", _RELEASE
    ),
    "released-id-of-queue": _Mistake(
        "releases id {id} of {event}, which a queue holds", "the queue took it at", _RELEASE
    ),
    "released-twice": _Mistake("releases id {id} of {event} twice", "it was released before at", _RELEASE),
    "released-unallocated": _Mistake("releases id {id} of {event}, which it has not allocated", "", _RELEASE),
}


def _event_name(code: int) -> str:
    setter, waiter = divmod(code, len(PIPE_NAMES))
    return f"{PIPE_NAMES[setter]}_{PIPE_NAMES[waiter]}"


def _mistake(scene: Scene, note: Note, region: Region) -> Candidate:
    (side, *others), (event, number, other_event) = note.sides, note.numbers[:3]
    mistake = _MISTAKES[note.kind]
    message = mistake.message.format(event=_event_name(event), id=number, other_event=_event_name(other_event))
    details = [
        Detail(f"in {side.who}", side.site.stack),
        *(Detail(mistake.other, other.site.stack) for other in others),
        Detail(f"help: {mistake.hint}"),
    ]
    return scene.candidate(Finding("event-id", f"{scene.kernel} {message}", details), [side])


def _none_left(scene: Scene, note: Note, region: Region) -> Candidate:
    (side, *holders), (event, ids) = note.sides, note.numbers[:2]
    lines = list(dict.fromkeys(holder.site.stack[0] for holder in holders))
    details = [
        Detail(f"in {side.who} ({side.site.api})", side.site.stack),
        Detail("the ids were taken at", lines[:_MAX_HOLDERS]),
        Detail(
            "a queue's buffer holds an id from EnQue to DeQue, and from FreeTensor to AllocTensor or FreeAllEvent; "
            "with none left, the NPU can hang"
        ),
        Detail(f"help: give the queues of one position at most {ids} buffers in all, and release what you allocate"),
    ]
    message = f"{scene.kernel} needs an id of the event {_event_name(event)}, and all {ids} are in use"
    return scene.candidate(Finding("event-id", message, details), [side])


WORDINGS: Wordings = {**dict.fromkeys(_MISTAKES, _mistake), "no-event-id-left": _none_left}
