"""The wording of races between streams and the host, and of memory that is given up too soon or never."""

from __future__ import annotations

import re
from collections.abc import Sequence

from host_runtime.checks import races, regions
from host_runtime.checks.allocations import TrackedAllocation
from host_runtime.checks.call_counts import CallCounts
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import verb_of
from host_runtime.checks.race_finder import Race
from host_runtime.checks.stream_order import Lane, QueuedRecord
from host_runtime.checks.uses import HOST_CODE, AllocationUse
from host_runtime.findings import (
    Detail,
    Extent,
    Finding,
    Location,
    count,
    printable,
    short_name,
    size_text,
    source_line,
)
from host_runtime.launches.launch import Launch
from host_runtime.streams.callers import Call
from host_runtime.streams.tasks import Stream

_RECORDED = re.compile(r"aclrtRecord(?:Event|Notify)\w*\s*\(\s*([\w.\[\]>%+\- ]+?)\s*[,)]")


def _who(use: AllocationUse, with_thread: bool = False) -> str:
    if use.stream is None:
        if with_thread:
            return f"{use.call.name} in {use.call.thread}"
        return use.call.name if use.call.name == HOST_CODE else f"the host's {use.call.name}"
    if use.site:
        name = use.site.launch.kernel.name
    elif use.call.name == HOST_CODE:
        name = "a host function"
    else:
        name = use.call.name
    return f"{name} on {use.stream}"


def _launches(*uses: AllocationUse) -> list[Launch]:
    return [use.site.launch for use in uses if use.site]


def _extent(label: str, use: AllocationUse, address: int, with_thread: bool = False) -> Extent:
    """Its range of bytes that holds the address."""
    return Extent(f"{label}{_who(use, with_thread)} {verb_of(use.access)}", *use.ranges.around(address))


def _callers(*uses: AllocationUse) -> list[Sequence[Location]]:
    return [call.site() for use in uses for call in (use.call, use.call.replayed_by) if call]


def _details(label: str, use: AllocationUse, part: str, counts: CallCounts, with_thread: bool = False) -> list[Detail]:
    """What the use does, and which call of which thread brought it about."""
    call, replay = use.call, use.call.replayed_by
    turn = counts.turn_of(replay or call)
    how = (f" for the {turn} time" if turn else "") + (f" by {call.thread}" if with_thread and use.stream else "")
    action = f"{label}{_who(use, with_thread)} {verb_of(use.access)} {part}"
    details = [Detail(action if use.site or replay or not how else f"{action}, called{how}", use.stack)]
    if use.site and call.site():
        details.append(Detail("launched at" if replay else f"launched{how} at", call.own_lines()))
    if replay:
        details.append(Detail(f"in a graph that is replayed{how} at", replay.own_lines()))
    return details


def _are_of_two_threads(first: AllocationUse, second: AllocationUse) -> bool:
    """Threads that count as one are not told apart, and a host function's own thread is of no interest."""
    one, other = first.call.thread, second.call.thread
    if one.process is not other.process:
        return True
    has_host_function = any(use.stream and use.call.name == HOST_CODE for use in (first, second))
    return one is not other and one.process.follows_threads and not has_host_function


def _named(record: QueuedRecord) -> str:
    noun, stack = "the notify" if "Notify" in record.call.name else "the event", record.call.site()
    if not stack:
        return f"{noun} that is recorded"
    names = _RECORDED.findall(printable(source_line(stack[0])))
    name = f" {names[0]}" if len(names) == 1 else ""
    return f"{noun}{name} that is recorded at {short_name(stack[0].file)}:{stack[0].line}"


def _streams_to_order(first: AllocationUse, second: AllocationUse) -> tuple[Stream | None, Stream | None]:
    """From outside its replay, a task of a graph can be ordered only as one of the stream that replays it."""
    if first.stream and second.stream and first.call.replayed_by is not second.call.replayed_by:
        return first.stream.parent or first.stream, second.stream.parent or second.stream
    return first.stream, second.stream


def _advice_for_streams(first: AllocationUse, second: AllocationUse, earlier: Stream, later: Stream) -> str:
    lane = first.stamp.agent
    if isinstance(lane, Lane) and not first.call.replayed_by:
        record = lane.record_from(first.stamp.time)
        if record and record.time < second.stamp.time:
            wait = f"{record.awaited_with} on {later} before (2)"
            return f"{wait} would order them: {_named(record)} comes after (1)"
        awaited = second.stamp.time_of(lane)
        if (record := lane.record_from(awaited)) and record.time == awaited:
            return f"{later} has waited only for {_named(record)}, before (1): record it after (1)"
    event = "an IPC event" if first.call.thread.process is not second.call.thread.process else "an event"
    wait = f"aclrtStreamWaitEvent for it on {later} before (2)"
    return f"aclrtRecordEvent of {event} on {earlier} after (1), and {wait}, would order them"


def _advice_for_torch(earlier: Stream, later: Stream | None) -> str:
    if later and later is not earlier:
        return f"{later} must wait for {earlier} between (1) and (2), with wait_stream or an event"
    return f"the host must wait for {earlier} between (1) and (2), with synchronize() of that stream or of an event"


def _advice(first: AllocationUse, second: AllocationUse) -> str:
    one, other = first.call.thread, second.call.thread
    means = "a join, a mutex or a future" if one.process is other.process else "a message through a file or a socket"
    earlier, later = _streams_to_order(first, second)
    if earlier and earlier.is_torchs:
        return _advice_for_torch(earlier, later)
    if earlier and later and earlier is not later:
        return _advice_for_streams(first, second, earlier, later)
    if _are_of_two_threads(first, second):
        if earlier is None or earlier is later:
            return f"nothing orders {one} and {other}: {means} between the two calls would"
        return f"{other} must wait for {first.stream} before (2), or hear by {means} that {one} has"
    if first.stream is None:
        return f"{second.stream} is not ordered after host code that runs after its task was queued"
    stream = first.stream.parent or first.stream
    if second.call.name == HOST_CODE:
        return f"pinned memory is in use until the host has waited for {stream}, or for an event behind (1)"
    return f"{second.call.name} waits for no other work: aclrtSynchronizeStream of {stream} before it would order them"


def race(found: Race, counts: CallCounts) -> Candidate:
    first, second, overlap, stores_agree = found
    region = regions.of_allocation(first.tracked, overlap[0], _launches(first, second))
    element, with_thread = max(first.element, second.element), _are_of_two_threads(first, second)
    details, extents = [], []
    for label, use in (("(1) ", first), ("(2) ", second)):
        details += _details(label, use, region.part(*use.ranges.around(overlap[0]), element), counts, with_thread)
        extents.append(_extent(label, use, overlap[0], with_thread))
    parties = f"{_who(first, with_thread)} and {_who(second, with_thread)}"
    action = races.verbs_of_race(first.access, second.access)
    finding = Finding(
        "stream-race",
        f"{parties} {action} {region.part(*overlap, element)}, in no defined order",
        [*details, region.detail, Detail(f"help: {_advice(first, second)}")],
        calls=[first.call.number, second.call.number],
        picture=region.picture(element, Extent("the race is on", *overlap), *extents),
    )
    kernels = [launch.kernel.name for launch in _launches(first, second)]
    return Candidate(
        finding,
        [first.stack, second.stack],
        [region.identity],
        kernels,
        found.rank,
        callers=_callers(first, second),
        is_harmless=lambda: stores_agree,
    )


def recycled(use: AllocationUse, store: AllocationUse, death: Call, owner: Stream, counts: CallCounts) -> Candidate:
    """`use` is of a tensor of the stream `owner`, and `store` is to a later one that may have got its memory."""
    assert use.stream is not None
    old, new = (regions.of_allocation(one.tracked, one.ranges.low, _launches(one)) for one in (use, store))
    user = use.stream.parent or use.stream
    if user is owner:
        advice = f"allocate the new tensor on the stream that first writes it, or have that stream wait for {owner}"
    else:
        advice = (
            f"call record_stream on the first tensor for {user}, or keep it alive until {owner} has waited for that"
        )
    details = [
        *_details("(1) ", use, old.part(*use.ranges.around(use.ranges.low), use.element), counts),
        Detail(f"that tensor is allocated on {owner} at", use.tracked.allocation.site()),
        death.detail("it is freed at"),
        Detail("its memory may then go to the tensor that is allocated at", store.tracked.allocation.site()),
        *_details("(2) ", store, new.part(*store.ranges.around(store.ranges.low), store.element), counts),
        Detail(f"help: {advice}"),
    ]
    message = f"{_who(store)} may overwrite a freed tensor that {_who(use)} still uses"
    finding = Finding("stream-race", message, details, calls=[use.call.number, store.call.number])
    kernels = [launch.kernel.name for launch in _launches(use, store)]
    rank = use.turn, store.turn
    # Each later tensor may be the heir, so only the use and the death are the mistake.
    return Candidate(finding, [use.stack, death.site()], [old.identity], kernels, rank, callers=_callers(use))


def changed_source(copy: Call, stream: Stream, source: TrackedAllocation, wait: Call) -> Candidate:
    region = regions.of_allocation(source, source.allocation.start, ())
    message = f"host code changed {region.name} while {copy.name} on {stream} could still read it"
    details = [copy.detail("the change came after"), wait.detail("and before"), region.detail]
    finding = Finding("stream-race", message, details, calls=[copy.number])
    return Candidate(finding, [copy.site()], [region.identity], rank=(copy.number,))


def use_after_free(use: AllocationUse, ending: Call, fate: str, in_flight: bool, counts: CallCounts) -> Candidate:
    """`fate` is what the call `ending` did to the memory: it was freed, closed or unmapped."""
    region = regions.of_allocation(use.tracked, use.ranges.low, _launches(use))
    if in_flight and use.stream:
        message = f"{region.name} is {fate} while {_who(use)} may still use it"
        hint = [
            Detail(f"help: {ending.name} waits for no stream: wait for {use.stream.parent or use.stream} before it")
        ]
    elif in_flight:
        message = f"{region.name} is {fate} in {ending.thread}, in no defined order with {_who(use, with_thread=True)}"
        hint = []
    else:
        message, hint = f"{_who(use)} uses {region.name}, which has been {fate}", []
    if use.call.replayed_by and not in_flight:
        hint = [Detail("help: a graph keeps the addresses that it was captured with, so its memory must outlive it")]
    part = region.part(*use.ranges.around(use.ranges.low), use.element)
    details = [*_details("", use, part, counts), ending.detail(f"it is {fate} at"), region.detail, *hint]
    kernels = [launch.kernel.name for launch in _launches(use)]
    gone = Extent(f"{fate}:", use.tracked.allocation.start, use.tracked.allocation.end)
    picture = region.picture(use.element, gone, _extent("", use, use.ranges.low))
    finding = Finding("use-after-free", message, details, calls=[use.call.number, ending.number], picture=picture)
    rank = use.call.number, use.access
    return Candidate(finding, [use.stack, ending.site()], [region.identity], kernels, rank, callers=_callers(use))


def never_imported(use: AllocationUse, counts: CallCounts) -> Candidate:
    region = regions.of_allocation(use.tracked, use.ranges.low, _launches(use))
    message = f"{_who(use)} uses {region.name}, which is another process's and has not been imported"
    part = region.part(*use.ranges.around(use.ranges.low), use.element)
    hint = Detail("help: a pointer means nothing in another process: see aclrtIpcMemGetExportKey")
    details = [*_details("", use, part, counts), region.detail, hint]
    kernels = [launch.kernel.name for launch in _launches(use)]
    finding = Finding("out-of-bounds", message, details, calls=[use.call.number])
    return Candidate(
        finding, [use.stack], [region.identity], kernels, (use.call.number, use.access), callers=_callers(use)
    )


def leak(leaked: Sequence[TrackedAllocation]) -> Candidate:
    """They were all allocated at one call stack."""
    stack, size = leaked[0].allocation.site(), sum(tracked.allocation.size for tracked in leaked)
    message = f"the program ends without freeing {size_text(size)} of GM, in {count(len(leaked), 'allocation')}"
    return Candidate(Finding("leftover-state", message, [Detail("allocated at", stack)]), [stack], rank=(1 << 62,))
