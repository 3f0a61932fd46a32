"""The wording of races between streams and the host, and of memory that is freed too soon or never."""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.checks import races, regions
from host_runtime.checks.allocations import TrackedAllocation
from host_runtime.checks.log import Candidate
from host_runtime.checks.notes import verb_of
from host_runtime.checks.stream_order import HOST, AllocationUse
from host_runtime.findings import Detail, Finding, count, size_text
from host_runtime.launches.launch import Launch
from host_runtime.streams.tasks import Call, Task

HOST_CODE = "host code"
"""Stands for the name of a call, in the program's own accesses to pinned memory."""


def _who(use: AllocationUse) -> str:
    if use.stream is HOST:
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


def _details(label: str, use: AllocationUse, region: regions.Region, address: int, element: int) -> list[Detail]:
    part = region.part(*use.ranges.around(address), element)
    launched = use.site.launch.launched_at() if use.site else []
    return [Detail(f"{label}{_who(use)} {verb_of(use.access)} {part}", use.stack), *launched]


def race(one: AllocationUse, other: AllocationUse, overlap: tuple[int, int]) -> Candidate:
    first, second = sorted((one, other), key=lambda use: use.queued_at)
    region = regions.of_allocation(first.tracked, overlap[0], _launches(first, second))
    element = max(first.element, second.element)
    details = [
        *_details("(1) ", first, region, overlap[0], element),
        *_details("(2) ", second, region, overlap[0], element),
    ]
    if second.stream is not HOST:
        hint = "nothing orders streams but events, notifies, values and the host's waits"
    elif second.call.name == HOST_CODE:
        hint = f"pinned memory is in use until the host has waited for {first.stream}, or for an event behind (1)"
    else:
        hint = f"{second.call.name} waits for no other work: wait for {first.stream} before it"
    action = races.verbs_of_race(first.access, second.access)
    message = f"{_who(first)} and {_who(second)} {action} {region.part(*overlap, element)}, in no defined order"
    finding = Finding("stream-race", message, [*details, region.detail, Detail(f"help: {hint}")])
    kernels = [launch.kernel.name for launch in _launches(first, second)]
    return Candidate(
        finding,
        [first.stack, second.stack],
        [region.identity],
        kernels,
        (first.queued_at, second.queued_at, overlap[0]),
    )


def changed_source(copy: Task, source: TrackedAllocation, wait: Call) -> Candidate:
    region = regions.of_allocation(source, source.allocation.start, ())
    message = f"host code changed {region.name} while {copy.call.name} on {copy.stream} could still read it"
    details = [copy.call.detail("the change came after"), wait.detail("and before"), region.detail]
    return Candidate(
        Finding("stream-race", message, details), [copy.call.site()], [region.identity], rank=(copy.queued_at,)
    )


def use_after_free(use: AllocationUse, freed: Call, in_flight: bool) -> Candidate:
    region = regions.of_allocation(use.tracked, use.ranges.low, _launches(use))
    if in_flight:
        message = f"{region.name} is freed while {_who(use)} may still use it"
        hint = [Detail(f"help: {freed.name} waits for no stream: wait for {use.stream} before it")]
    else:
        message, hint = f"{_who(use)} uses {region.name}, which has been freed", []
    details = [
        *_details("", use, region, use.ranges.low, use.element),
        freed.detail("it is freed at"),
        region.detail,
        *hint,
    ]
    kernels = [launch.kernel.name for launch in _launches(use)]
    finding = Finding("use-after-free", message, details)
    return Candidate(finding, [use.stack, freed.site()], [region.identity], kernels, (use.queued_at, use.access))


def leak(leaked: Sequence[TrackedAllocation]) -> Candidate:
    """They were all allocated at one call stack."""
    stack, size = leaked[0].allocation.site(), sum(tracked.allocation.size for tracked in leaked)
    message = f"the program ends without freeing {size_text(size)} of GM, in {count(len(leaked), 'allocation')}"
    return Candidate(Finding("leftover-state", message, [Detail("allocated at", stack)]), [stack], rank=(1 << 62,))
