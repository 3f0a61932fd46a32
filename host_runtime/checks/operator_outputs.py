"""Warns of an operator that stores past the end of an output, into the padding of its allocation.

Method. The footprint of each of the launch's stores is compared with the output's size. A store beyond the padding is
an error, which the worker has found already.

Source. The runtime's manual promises the padding of aclrtMalloc. A caller's tensor may lie elsewhere, and have none.

What it can miss. It knows only the outputs of calls from Python and from `test`.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence

from host_runtime.checks.log import Candidate
from host_runtime.checks.uses import AllocationUse
from host_runtime.findings import Detail, Finding, count
from host_runtime.gm.memory import Allocation
from host_runtime.launches.launch import Launch

OutputNames = weakref.WeakKeyDictionary[Allocation, str]
"""The allocations that are each one whole output of an operator."""

_ADVICE = "help: that is harmless in memory of its own, and corrupts what follows in a slice of a larger tensor"


def overruns(launch: Launch, uses: Sequence[AllocationUse], names: OutputNames) -> Iterator[Candidate]:
    for use in uses:
        allocation = use.tracked.allocation
        excess = use.ranges.high - (allocation.start + allocation.size)
        if use.access.stores and excess > 0 and allocation in names:
            message = f"{launch.kernel.name} writes {count(excess, 'byte')} past the end of {names[allocation]}"
            details = [Detail("into the padding of its allocation, at", use.stack), Detail(_ADVICE)]
            finding = Finding("out-of-bounds", message, details, "warning", calls=[launch.call.number])
            yield Candidate(finding, [use.stack], [allocation], [launch.kernel.name])
