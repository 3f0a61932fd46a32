"""The wording of what stops a kernel. The engine and the device headers name a fault by its key here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from host_runtime.device import DEFAULT_LAUNCH_BOUND, MAX_THREADS
from host_runtime.findings import PORTABILITY, Detail, Finding, Location, count, numbered, printable
from host_runtime.gm import addresses
from host_runtime.gm.addresses import Explanation
from host_runtime.gm.memory import Heap, Memory
from host_runtime.launches.arguments import PointerArgument
from host_runtime.program import Kernel
from host_runtime.symbols import Stack
from workers.protocol import Record

_UB_REACH = 1 << 34
_RANGE = "is {0}, and must be {1} to {2}"
_MAY_WRITE = "and on this chip the manual does not promise that the call then writes nothing"

# Key: the finding's kind, and a message in which {0} to {3} are the record's numbers.
WORDING = {
    "assert": ("assert", "assertion failed: {text}"),
    "trap": ("assert", "{api} was called"),
    "trap-instruction": ("assert", "the kernel reached a trap instruction"),
    "division": ("fault", "integer division by zero, or one that overflows"),
    "unreachable": ("fault", "control reached code with undefined behaviour, such as the end of a non-void function"),
    "invalid-address": ("out-of-bounds", "an access through a wild or misaligned pointer"),
    "stack-overflow": ("stack-overflow", "the stack overflowed its {0} bytes: runaway recursion, or huge local arrays"),
    "no-worker-memory": ("out-of-memory", "the worker ran out of memory"),
    "too-much-output": ("fault", "printf wrote more than the {0} bytes that one launch may"),
    "cube-pipe": (
        "unsupported",
        "{api} is given a pipe or an event of the cube core, and only vector cores are emulated",
    ),
    "cube-memory": ("unsupported", "{api} is given a memory of the cube core, and only vector cores are emulated"),
    "interrupted": ("timeout", "still running"),
    "vf-threads": (
        "launch",
        "asc_vf_call asks for {0} threads, and its function takes 1 to {1}; __launch_bounds__ sets that "
        f"limit, which is {DEFAULT_LAUNCH_BOUND} by default and at most {MAX_THREADS}",
    ),
    "past-dynamic-ub": (
        "out-of-bounds",
        "{api} needs {0} bytes of dynamic UB after the {1} in use, and the launch's dynUBufSize is {2}; "
        "beside SIMT the rest of UB is the DCache, which this can corrupt on hardware",
    ),
    "reserved-ub": (
        "out-of-bounds",
        "{api} needs {0} bytes of dynamic UB after the {1} in use, and the program has {2}; "
        "the rest is reserved for calls such as Select and the stacks of VFs, and this block has one that can "
        "overwrite it on hardware",
    ),
    "second-way-of-ub": (
        "fault",
        "dynamic UB is taken in a second way, after {text}: all start at the same address, so only one may be used",
    ),
    "ub-full": (
        "out-of-bounds",
        "{api} needs {0} bytes of dynamic UB after the {1} in use, and there are {2} beside the {3} static ones",
    ),
    "past-ub": ("out-of-bounds", "{api} covers {1} bytes from UB offset {0}, past the end of UB at {2}"),
    "past-local": ("out-of-bounds", "an access of {1} bytes is at offset {0} of a local array of {2} bytes"),
    "too-many-sites": (
        "unsupported",
        "the kernel accesses memory at more than the {0} call stacks that can be checked",
    ),
    "past-tbuf": ("out-of-bounds", "{api} reaches byte {0} of a TBuf of {1} bytes"),
    "misaligned-ub": ("misaligned", "an operand of {api} is at UB offset {0}, {1} bytes past a 32-byte boundary"),
    "misaligned-register": (
        "misaligned",
        "the address of {api} is at UB offset {0}, and this form needs a multiple of {1}",
    ),
    "misaligned-base": (
        PORTABILITY,
        "the base address of {api} is at UB offset {0}, and the manual asks for a multiple of 32",
    ),
    "unprimed-load": (
        "fault",
        "{api} starts at UB offset {0}, and its ureg does not hold that block: "
        "call LoadUnAlignPre (asc_loadunalign_pre) with this address first",
    ),
    "unposted-store": (
        "fault",
        "{api} is given UB offset {0}, and its ureg still holds the bytes before offset {1}: "
        "StoreUnAlignPost (asc_storeunalign_post) must write those, at that address",
    ),
    "unpaired-squeeze": (
        "fault",
        "{api} with STORE_REG follows another whose {0} bytes no StoreUnAlign has taken: the two must alternate",
    ),
    "misaligned-gm": ("misaligned", "the GM address of {api} is {0} bytes past a multiple of its {1}-byte elements"),
    "misaligned-atomic": ("misaligned", "the address of {api} is {0} bytes past a multiple of its {1}-byte type"),
    "wide-atomic-in-ub": ("fault", "{api} on a 64-bit type works only in GM, and this address is in UB"),
    "no-init-buffer": ("fault", "{api} on a queue or TBuf that InitBuffer has given no memory"),
    "no-free-buffer": ("fault", "{api} finds all {0} of the queue's buffers in use: FreeTensor gives one back"),
    "queue-full": ("fault", "EnQue on a queue that already holds its depth of {0}"),
    "queue-empty": ("fault", "{api} on an empty queue"),
    "tensor-freed": ("use-after-free", "{api} of a tensor that FreeTensor has already given back"),
    "tensor-queued": ("fault", "{api} of a tensor that is still in the queue: DeQue takes it out"),
    "foreign-tensor": ("fault", "{api} of a tensor that is not from this queue"),
    "too-many-buffers": ("fault", "{api} brings the kernel to {0} buffers, and the limit is {1}"),
    "pool-full": ("out-of-bounds", "{api} needs {0} bytes after the {1} in use, and InitBufPool gave the pool {2}"),
    "pool-buffers": ("fault", "{api} brings the pool to {0} buffers, and its bufIDSize is {1}"),
    "past-spm": ("out-of-bounds", "{api} reaches byte {0} of the SPM buffer, to which InitSpmBuffer gave {1}"),
    "no-shape-address": ("fault", "{api} has nowhere to put the shape: call SetShapeAddr on the TensorDesc first"),
    "second-tpipe": ("fault", "a second TPipe is made while the first is alive: Destroy that one first"),
    "no-tpipe": ("fault", "{api} is called while there is no TPipe"),
    "no-event-id": ("event-id", "{api} finds all {0} ids of this event in use"),
    "flag-set-twice": (
        "deadlock",
        "{api} needs a set of event {0} that was made while the flag was still set; a flag is one bit, so the NPU may "
        "lose it and hang here. Two FetchEventID calls give the same id, and AllocEventID does not",
    ),
    "no-mutex-id": ("fault", "{api} finds all {0} ids in use"),
    "mutex-locked": ("fault", "mutex {0} is locked again before its Unlock"),
    "mutex-not-held": ("fault", "mutex {0} is unlocked by a pipe that has not locked it"),
    "dirty-workspace": ("fault", "the GM workspace of {api} must be zeroed, and this block's slot holds {0}"),
    "partial-element": ("fault", "blockLen of {api} is {0} bytes, which is not a multiple of its {1}-byte elements"),
    "needs-one-node": ("one-node", "{api} needs its blocks to share memory"),
    "frequent-atomics": ("one-node", "it spends too long waiting for what {api} finds in GM"),
    "shuffle-width": ("fault", "the width of {api} is {0}, and must be a power of two up to 32"),
    "misaligned-vector": (
        "misaligned",
        "a short vector of {1} bytes is accessed {0} bytes past a multiple of its size",
    ),
    "tile-size": ("fault", "the size of {api} is {0}, and must be a power of two up to 32"),
    "uneven-tiles": ("fault", "tiles of {0} threads do not divide the block's {1}"),
    "no-tile-memory": ("fault", "tiles of {0} threads need a block from this_thread_block(block_tile_memory&)"),
    "tile-memory-on-stack": ("fault", "a block_tile_memory must be in UB or GM, and this is a local variable"),
    "tile-memory-too-small": ("fault", "the block_tile_memory is for {0} threads, and the block has {1}"),
    "parameter-range": ("fault", f"{{text}} of {{api}} {_RANGE}"),
    "parameter-multiple": ("fault", "{text} of {api} is {0}, and must be a multiple of {1}"),
    "parameter-value": ("fault", "{text} of {api} is {0}, and must be {1}"),
    "parameter-unsupported": ("unsupported", "{text} of {api} is {0}, which is not emulated"),
    "parameter-choice": ("fault", "{text} of {api} is {0}, which it does not take with these operands"),
    "valid-bits": ("fault", "validBit of {api} is {0}, and must be 3, 7 or 15"),
    "round-mode": ("fault", "{api} between these two types does not take {text} on this chip"),
    "equality-only": ("fault", "{api} on this element type takes only CMPMODE::EQ on this chip"),
    "split-byte": ("fault", "bits {0} and {1} of the mask of {api} differ, and their 4-bit elements share a byte"),
    "partial-repeat": (
        "misaligned",
        "the count of {api} is {0}, and must be a multiple of {1}, which is 256 bytes: the last {2} may be left out",
    ),
    "overlap-in-repeat": (
        "overlap",
        "in repeat {0} of {api}, the destination overlaps a source at UB offset {1} without being the same as it",
    ),
    "overlap-across-repeats": (
        "overlap",
        "repeat {0} of {api} reads UB offset {1}, which an earlier repeat writes: it may get the old value or the new",
    ),
    "scratch-overlap": ("overlap", "sharedTmpBuffer of {api} overlaps an operand at UB offset {0}: they must be apart"),
    "operands-overlap": ("overlap", "the destination of {api} overlaps a source at UB offset {0}, and may not"),
    "index-overflow": (
        "overflow",
        "{api} finds its result at index {0}, which does not fit the {1} bits of an element, and gives {2} instead",
    ),
    "zero-count": (PORTABILITY, f"the count of {{api}} is 0, {_MAY_WRITE}"),
    "zero-repeats": (PORTABILITY, f"{{api}} has 0 repeats, {_MAY_WRITE}"),
    "zero-mask": (PORTABILITY, f"the mask of {{api}} has no element on, {_MAY_WRITE}"),
    "zero-block-stride": (PORTABILITY, "dstBlkStride of {api} is 0, which is undefined on the chip"),
    "reads-own-result": (
        PORTABILITY,
        "{api} reads UB offset {0} after it has written there itself: on the chip it may get the old value or the new",
    ),
    "gathers-from-result": (
        PORTABILITY,
        "{api} reads UB offset {0}, which is in its own destination: on the chip the two must be apart",
    ),
    "scatters-into-source": (
        PORTABILITY,
        "{api} writes UB offset {0}, which holds another element of its source: on the chip that may be lost",
    ),
    "scalar-in-result": (
        PORTABILITY,
        "the scalar of {api} is the element at UB offset {0}, in its own destination: on the chip they must be apart",
    ),
    "half-in-float-sum": (
        PORTABILITY,
        "a half source of {api} overlaps its float destination at UB offset {0}: on the chip they must be apart",
    ),
    "negative-shift": (PORTABILITY, "{api} is given a shift of {0}, and the chip takes none below 0"),
    "negative-step": (PORTABILITY, "diffValue of {api} is below 0, which the manual does not allow"),
    "sources-overlap": (PORTABILITY, "two sources of {api} share UB offset {0}: on the chip they must be apart"),
    "lane-mask": ("fault", f"the lane mask of {{api}} {_RANGE}"),
    "control-value": ("fault", f"the value of {{api}} {_RANGE}"),
    "mark": ("fault", f"the id of a mark {_RANGE}"),
    "event-id": ("fault", f"the event id of {{api}} {_RANGE}"),
    "mutex-id": ("fault", f"the mutex id of {{api}} {_RANGE}"),
    "block-index": ("fault", f"the block index of {{api}} {_RANGE}"),
    "used-cores": ("fault", f"usedCores of {{api}} {_RANGE}"),
    "block-count": ("fault", f"blockCount of {{api}} {_RANGE}"),
    "block-length": ("fault", f"blockLen of {{api}} {_RANGE}"),
    "stride": ("fault", f"a stride of {{api}} {_RANGE}"),
    "padding": ("fault", f"a padding of {{api}} {_RANGE} elements"),
    "dimensions": ("fault", f"the number of dimensions of {{api}} {_RANGE}"),
    "element-count": ("fault", f"the count of {{api}} {_RANGE}"),
}

_HELP = {
    **dict.fromkeys(("zero-count", "zero-repeats", "zero-mask"), "put the call under an `if` that skips it then"),
    "gathers-from-result": "gather into another tensor",
    "scalar-in-result": "copy the element to another tensor first, or pass its value",
    "queue-full": "EnQue returns false then, and nothing looks at its result; DeQue first, or make the queue deeper",
    "no-event-id": "each AllocEventID needs a ReleaseEventID of the same event",
    "index-overflow": "reduce at most 65,536 of these elements at a time, or convert them to float first",
}

# For these, the numbers are an address and where the core's UB starts.
ADDRESS_WORDING = {
    "bad-access": "{actor} accesses {target}",
    "not-gm": "{actor} needs an address in GM, and is given {target}",
    "not-ub": "{actor} needs an address in UB, and is given {target}",
}


class FaultedLaunch(NamedTuple):
    """What the wording needs to know of the launch. `stack` finds the source lines of a record's frames."""

    kernel: Kernel
    pointers: Sequence[PointerArgument]
    device_index: int
    ub_bytes: int
    memory: Memory
    reachable_gm: Sequence[Heap]
    stack: Callable[[Iterable[int]], Stack]
    launched_at: Sequence[Detail]


def describe(record: Record, launch: FaultedLaunch) -> Finding:
    stack, api, _ = launch.stack(record.frames)
    details: Sequence[Detail] = ()
    picture = None
    if record.kind in ADDRESS_WORDING:
        kind, target, details, picture = _explain_address(record, launch)
        message = ADDRESS_WORDING[record.kind].format(actor=api or "the kernel", target=target)
    else:
        kind, template = WORDING[record.kind]
        message = template.format(*record.numbers, api=api or "this call", text=printable(record.text))
    hints = [Detail(f"help: {_HELP[record.kind]}")] if record.kind in _HELP else []
    who = f"block {record.block}" + (f", {numbered('thread', record.threads)}" if record.threads else "")
    where = Detail(f"in {who} of {launch.kernel.name}", stack or [launch.kernel.location])
    return Finding(kind, message, [where, *details, *launch.launched_at, *hints], picture=picture)


def warnings(records: Sequence[Record], launch: FaultedLaunch) -> list[Finding]:
    """One for each mistake at each of the user's call stacks, of which the optimiser may have made several copies."""
    found: dict[tuple[tuple[Location, ...], str], Record] = {}
    for record in sorted(records, key=lambda record: (record.block, record.frames)):
        found.setdefault((launch.stack(record.frames).locations, record.kind), record)
    return [replace(describe(found[key], launch), level="warning") for key in sorted(found)]


def _explain_address(record: Record, launch: FaultedLaunch) -> Explanation:
    address, ub = record.numbers[0] % (1 << 64), record.numbers[1]
    memory = launch.memory
    pointers = [(pointer.address, pointer.name) for pointer in launch.pointers]
    if gm := memory.gm_of(address):
        if (allocation := gm.holding(address)) and gm not in launch.reachable_gm:
            target = f"GM of device {gm.device}, to which device {launch.device_index} has no peer access"
            return Explanation("out-of-bounds", target, addresses.allocated_at(allocation))
        if allocation and allocation.is_reservation and memory.mappings.at(address) is None:
            return Explanation(
                "out-of-bounds", "reserved GM to which no memory is mapped", addresses.allocated_at(allocation)
            )
        if allocation:
            return Explanation("fault", "one in GM")
        return addresses.explain_shared(address, memory, dict(reversed(pointers)))
    if abs(address - ub) < _UB_REACH + launch.ub_bytes:
        if 0 <= address - ub < launch.ub_bytes:
            return Explanation("fault", "one in UB")
        return Explanation(
            "out-of-bounds", f"UB at offset {address - ub}, outside its {count(launch.ub_bytes, 'byte')}"
        )
    if address < addresses.NULL_REACH:
        nulls = [Detail(f"the argument {name} is null") for pointer, name in pointers if not pointer]
        return Explanation("out-of-bounds", f"a null pointer{f' plus {address} bytes' if address else ''}", nulls)
    for pointer, name in sorted(pointers, reverse=True):
        if 0 <= address - pointer < addresses.NULL_REACH and not memory.gm_of(pointer):
            advice = Detail("help: a kernel reaches only memory from aclrtMalloc; aclrtMemcpy brings data there")
            return Explanation("out-of-bounds", f"host memory, through the argument {name}", [advice])
    return Explanation("out-of-bounds", "a wild pointer, which is neither in GM nor in UB")
