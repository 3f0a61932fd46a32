"""The constants, enums and structures that Python and C++ share. This is the only place that declares them.

C++ has them in namespace `spmd`, from native/include/spmd/abi/generated.h. After a change here, write that again with
`python -m spmd_ascend.generate`.

A constant reaches C++ if its annotation is one of the types below. The members of an IntEnum are spelled in CamelCase
there, so `Access.VOLATILE_READ` is `Access::VolatileRead`.

What crosses as msgpack, and so has no fixed layout, is declared in protocol.py.
"""

import ctypes
from enum import IntEnum, IntFlag
from typing import Annotated

U8 = Annotated[int, "uint8_t"]
U16 = Annotated[int, "uint16_t"]
U32 = Annotated[int, "uint32_t"]
U64 = Annotated[int, "uint64_t"]

# Addresses.

GM_BASE: U64 = 0x3C00_0000_0000
"""One sparse file holds device and pinned memory, and an address is this plus an offset in the file.

Every worker maps GM at the same address, so pointers that are stored in GM, and the host's atomic instructions, work
across actors. Linux itself uses none of these addresses: it puts executables above 0x5500_0000_0000, and libraries
near the top, or below 0x3B00_0000_0000 if the stack has no limit.
"""

MAX_DEVICES = 16
DEVICE_SPAN: U64 = 1 << 40

GM_SPAN: U64 = (MAX_DEVICES + 1) * DEVICE_SPAN
"""Each device's addresses in turn, and then those of the runtime's own tables."""

PAGE_BYTES: U64 = 2 << 20
"""Kernels can reach GM in pages of this size, like the huge pages of the hardware."""

STATES_OFFSET: U64 = DEVICE_SPAN // 2 - PAGE_BYTES
"""A device's allocations lie below this. Under check, the state of each of their bytes is kept this far from it.

At a round distance, a byte and its state would keep evicting each other from the first cache of AMD's processors.
"""

PINNED_BASE: U64 = GM_BASE + GM_SPAN
PINNED_SPAN: U64 = 1 << 40

MARKS_BASE: U64 = 0x5000_0000_0000
"""On a cluster, the workers of a node keep a byte here for each word of GM, with a bit for each byte that is stored."""

SYSTEM_WORKSPACE_BYTES: U64 = 16 << 20
"""The part at the start of a workspace that is the system's."""


# Messages.


class MessageKind(IntEnum):
    """The first byte of every message. One msgpack value follows it."""

    PLAIN = 0
    FAILURE = 1
    SETUP = 2
    SLICE = 3


# The core.


class Pipe(IntEnum):
    """The scalar unit, the vector unit, copies into UB, and copies out of it. C++ keeps these names as they are."""

    S = 0
    V = 1
    MTE2 = 2
    MTE3 = 3


PIPE_COUNT: U32 = len(Pipe)
ALL_PIPES: tuple[Pipe, ...] = tuple(Pipe)
PIPE_NAMES = tuple(pipe.name for pipe in Pipe)

WARP_SIZE: U32 = 32

SYNC_ALL_FLAG: U32 = 16
"""Programs name the cross-core flags below this one, which is SyncAll's."""

CROSS_CORE_FLAGS: U32 = SYNC_ALL_FLAG + 1

OUTPUT_LIMIT: U64 = 256 << 20
"""Bytes that one launch may print."""

POISON: U16 = 0x7FF5
"""What a seeded run fills fresh memory with, 16 bits at a time. It is a NaN in half, bfloat16, float and double."""

SWITCH_SITES: U32 = 1024
"""The switch points of a seeded build are numbered below this, by a hash."""

SIGNAL_SITES: U32 = 256
"""Those that follow an atomic or a volatile store are numbered below this, and no others."""

POLL_PERIOD: U64 = 16
"""A loop that may be polling reports to the engine once in this many iterations."""

QUIET_WINDOWS: U32 = 3
"""How many windows with no progress the host wants from each worker, in each round of its proof of a deadlock."""


class StopKind(IntEnum):
    """What threads that are compiled into loops do between two regions."""

    CONVERGE = 0
    EXCHANGE = 1
    BARRIER = 2
    STRIDE = 3
    ACCESS = 4
    BRANCH = 5


REGION_STUCK: U8 = 254
"""In place of the number of the next region: no thread can go on."""

REGION_ENDED: U8 = 255
"""In place of the number of the next region: the thread has returned."""


# The checker.


class Access(IntEnum):
    """A signal is the plain store that follows a fence. The last three are what the scalar cache does."""

    NONE = 0
    READ = 1
    VOLATILE_READ = 2
    WRITE = 3
    VOLATILE_WRITE = 4
    ATOMIC = 5
    SIGNAL = 6
    WRITE_BACK = 7
    CACHED_LINE = 8
    STALE_READ = 9

    @property
    def stores(self) -> bool:
        return Access.WRITE <= self <= Access.WRITE_BACK

    @property
    def is_of_cache(self) -> bool:
        return self >= Access.WRITE_BACK


class AccessFlags(IntFlag):
    """Bits that share a word with an Access."""

    EXACT_BASE = 0x100
    """The pointer that it indexes is the start of an array."""
    WHOLE_OBJECT = 0x200
    """A copy of any length, and not an element."""
    UNCACHED = 0x400
    UNCHANGED = 0x800
    """An atomic that left the value as it was."""
    EXCHANGE = 0x1000
    """An atomic whose new value does not depend on the old."""
    KNOWN_VALUE = 0x2000
    """A store whose value comes with it."""


class BufferKind(IntEnum):
    """How a program came by a part of UB."""

    STATIC = 0
    PLAIN = 1
    QUEUE = 2
    VIEW = 3


class Arithmetic(IntEnum):
    """What can give a result that does not fit."""

    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    SHIFT = 3
    NARROW = 4


class CoreMode(IntEnum):
    """A setting that stays on a core from one call, block and kernel to the next."""

    ATOMIC = 0
    COUNTER = 1
    MASK = 2
    LOAD_LOOPS = 3
    STORE_LOOPS = 4
    PAD_VALUE = 5
    DEQ_SCALE = 6
    COMPARE_MASK = 7
    SQUEEZED_BYTES = 8
    FLOAT_SATURATION = 9
    NAN_SATURATION = 10
    INTEGER_SATURATION = 11
    CAST_SATURATION = 12
    GLOBAL_SATURATION = 13


class VfKind(IntEnum):
    """How a SIMT VF runs: as a loop over its threads, or as warps in lockstep, which may also poll memory."""

    THREAD_LOOP = 0
    LOCKSTEP = 1
    POLLING = 2


FIRST_UNIT: U32 = 2048
"""Agents below this are SIMT threads. From here on they are the units of the core, starting with the pipes."""

NEVER_WRITTEN: U8 = 1
"""An origin says why a value is undefined, and is 0 if it is defined. This is that of UB that nothing has written."""

REUSED: U8 = 2
"""The origin of bytes that are left from the last use of a queue's buffer."""

PAST_BUFFER: U8 = 3
"""The origin of bytes that were read from beyond the end of a buffer."""

USED_AS_SCRATCH: U8 = 4
"""The origin of bytes that a call has had as scratch space."""

UNSET_SIZE: U8 = 5
"""In a note, the state of the size of a global tensor that was given none."""

TOP_BIT_SET: U8 = 8
"""The origin of an unsigned number that has grown into its top bit. It is no mistake (checker/checks/overflows.h)."""

FIRST_BELOW_ZERO: U8 = 9
"""From here on, the checker numbers the places where an unsigned number went below zero."""

FIRST_TOO_LARGE: U8 = 20
"""From here on, it numbers those where a result was too large. Memory other than local variables never holds these."""

FIRST_READ_ORIGIN: U8 = 40
"""From here on, the checker numbers the reads that brought an undefined value out of memory."""

LOCAL_ORIGINS: U8 = 128
"""From here on, the compiler numbers the local variables that may be read before they are set."""

SHUFFLE_ORIGINS: U8 = 232
"""From here to UNSET_REGISTER, it numbers the shuffles, for what they read from lanes that are absent."""

UNSET_REGISTER: U8 = 255
"""The origin of the lanes of a register that nothing has set."""

SIZE_MARK: U64 = 0x5A5A << 48
"""The size of a local variable has this above its 32 bits, which tells it from a piece of an unaligned one."""

MAX_POINTER_ARGUMENTS: U32 = 6
"""How many pointers a call of the device API gets the bases of. None takes more."""

GM_WRITTEN: U8 = 1
"""The state of a byte of GM that something has written. A byte's state starts as 0."""

GM_PADDING: U8 = 2
"""The state of a byte of GM that is only there to round an allocation up."""


class FootprintRun(ctypes.Structure):
    """Bytes of GM, with up to two blocks that touched them. `second` equals `first` if there is no second block."""

    _fields_ = (
        ("start", ctypes.c_int64),
        ("bytes", ctypes.c_uint32),
        ("first", ctypes.c_uint16),
        ("second", ctypes.c_uint16),
    )


class StoreRun(ctypes.Structure):
    """Bytes that one site has stored to, that many `times`. They are hashed in pieces, cut at multiples of `unit`."""

    _fields_ = (
        ("start", ctypes.c_int64),
        ("bytes", ctypes.c_uint32),
        ("unit", ctypes.c_uint16),
        ("times", ctypes.c_uint16),
    )


MAX_STORE_RUNS: Annotated[int, "uint32_t"] = 1 << 18
"""For one site in one launch."""

LONGEST_STORE_RUN: Annotated[int, "uint32_t"] = 1 << 20

STORE_MULTIPLIER: Annotated[int, "uint64_t"] = 0x5851F42D4C957F2D
"""Odd, and with no pattern in its bits, for the digest of a store."""


# The profiler.


class Use(IntEnum):
    """What the code at one call stack does."""

    ORDER = 0
    VECTOR = 1
    COPY_IN = 2
    COPY_OUT = 3
    BRANCH = 4
    GM_LOAD = 5
    GM_STORE = 6
    GM_ATOMIC = 7
    UB_LOAD = 8
    UB_STORE = 9
    UB_ATOMIC = 10
    REGISTER_LOAD = 11
    REGISTER_STORE = 12
    REGISTER_INDEXED = 13
    SCALAR_GM = 14
    SCALAR_UB = 15


class EventKind(IntEnum):
    """An event of the timeline. Those from the start of a trace on are the program's own marks."""

    BLOCK = 0
    WORK = 1
    VF = 2
    SET = 3
    WAIT = 4
    TRACE_START = 5
    TRACE_STOP = 6
    STAMP = 7
    PROF_START = 8
    PROF_STOP = 9


class TouchFlags(IntFlag):
    """What the compiler tells the profiler about an access."""

    STORES = 1
    PASSES_CACHE = 2


DCACHE_LINE_BYTES: U64 = 128
MAX_DCACHE_BYTES: U64 = 128 << 10

TICK_BYTES: U64 = 256
"""What a pipe moves or computes in one tick of logical time."""


# Clusters.


class PieceForm(IntEnum):
    """What follows the head of a record in a piece. native/cluster/pieces.h describes each form."""

    RUN = 0
    FILL = 1
    LINE = 2
    ATOMIC = 3


COMPARES: U32 = 1 << 16
"""In an atomic's code: it takes effect only if it finds the expected value."""


class RequestKind(IntEnum):
    """Why a worker waits for its node. PAUSE is the node's own wish."""

    PAGE = 0
    ATOMIC = 1
    FULL_LOG = 2
    PAUSE = 3


class NodeRequest(ctypes.Structure):
    """What a worker sends to its node, at the time `asked_at`. Only an atomic uses the fields after `address`."""

    _fields_ = (
        ("kind", ctypes.c_uint64),
        ("asked_at", ctypes.c_uint64),
        ("address", ctypes.c_uint64),
        ("operand", ctypes.c_uint64),
        ("expected", ctypes.c_uint64),
        ("code", ctypes.c_uint32),
        ("bytes", ctypes.c_uint32),
    )


class NodeAnswer(ctypes.Structure):
    """The worker closes one range of GM, and then opens another. `found` is the result of an atomic."""

    _fields_ = (
        ("is_granted", ctypes.c_uint64),
        ("found", ctypes.c_uint64),
        ("close_start", ctypes.c_uint64),
        ("close_end", ctypes.c_uint64),
        ("open_start", ctypes.c_uint64),
        ("open_end", ctypes.c_uint64),
    )


class TeamState(ctypes.Structure):
    """What the workers of a node share while they run a slice.

    They draw the blocks from `next_block` to `end_block`. `active` counts those that are not merely waiting, and
    `eventful_at` is when one of them last got anywhere. For `patience_ns` after that, the others go on waiting.
    """

    _fields_ = (
        ("eventful_at", ctypes.c_uint64),
        ("patience_ns", ctypes.c_uint64),
        ("next_block", ctypes.c_uint32),
        ("end_block", ctypes.c_uint32),
        ("active", ctypes.c_uint32),
        ("must_pause", ctypes.c_uint32),
        ("changed_pages", ctypes.c_uint32),
        ("logged_atomics", ctypes.c_uint32),
    )


class PageNote(ctypes.Structure):
    """What has happened to a page since the last commit. All zeros means nothing.

    Atomics have touched the bytes from `atomics_from_end` before its end, up to `atomics_end`.
    """

    _fields_ = (
        ("is_changed", ctypes.c_uint32),
        ("atomics_from_end", ctypes.c_uint32),
        ("atomics_end", ctypes.c_uint32),
    )


class LoggedAtomic(ctypes.Structure):
    """An atomic that every other copy of its page must repeat."""

    _fields_ = (("address", ctypes.c_uint64), ("operand", ctypes.c_uint64), ("code", ctypes.c_uint64))


class PackedPage(ctypes.Structure):
    """Describes the piece that holds a page's changes. `stored_bytes` of those from `start` to `end` were stored."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("start", ctypes.c_uint32),
        ("end", ctypes.c_uint32),
        ("stored_bytes", ctypes.c_uint32),
        ("atomics", ctypes.c_uint32),
    )


MAX_LOGGED: U32 = 1 << 20
"""Once a node has logged this many atomics, it commits in the middle of a slice."""

LOG_SLOTS: U32 = 1 << 16
"""By a hash of the address, a slot of 8 bytes has a lock and the place of the last atomic in the log."""

TEAM_STATE_BASE: U64 = MARKS_BASE + GM_SPAN // 4
"""The marks are followed by the TeamState, and then by these arrays."""

LOG_SLOTS_BASE: U64 = TEAM_STATE_BASE + (1 << 20)
LOG_BASE: U64 = TEAM_STATE_BASE + (2 << 20)
CHANGED_PAGES_BASE: U64 = TEAM_STATE_BASE + (64 << 20)
PAGE_NOTES_BASE: U64 = TEAM_STATE_BASE + (128 << 20)
TEAM_END: U64 = TEAM_STATE_BASE + (256 << 20)


# A C++ program's own process.


class Transfer(IntEnum):
    """What is left of a copy for the caller to do, as only it can reach its pageable memory.

    GM on a cluster is not in the memory file, and passes through it in parts. Mapped memory lies there in parts.
    """

    NOTHING = 0
    WRITE_TARGET = 1
    READ_SOURCE = 2
    BOTH_PAGEABLE = 3
    WRITE_IN_PARTS = 4
    READ_IN_PARTS = 5


CHECK_SIGNALS_BASE: U64 = PINNED_BASE
"""The first page of pinned memory holds no allocation, and has the CheckSignals."""


class CheckSignals(ctypes.Structure):
    """What the host's checker tells programs, which read it between their calls.

    They report their accesses to pinned memory while `reports_pinned` is set. `pinned_changes` counts PinnedChanges.
    `outside_changes` goes up when a thread may have something new to hear (host_runtime/checks/host_order.py).
    """

    _fields_ = (
        ("reports_pinned", ctypes.c_uint64),
        ("pinned_changes", ctypes.c_uint64),
        ("outside_changes", ctypes.c_uint64),
        ("is_checked", ctypes.c_uint64),
    )


class ThreadEvent(IntEnum):
    """What host code tells the shim of its threads (spmd_ascend/compiler/instrument/thread_edges.py).

    Each is about one address. The two for a lock are given a std::unique_lock, which points to its mutex.
    """

    ACQUIRE = 0
    RELEASE = 1
    RELAXED_LOAD = 2
    RELAXED_STORE = 3
    FENCE = 4
    ACQUIRE_LOCK = 5
    RELEASE_LOCK = 6
    LOCK_FOR_WRITING = 7
    UNLOCK_READ_OR_WRITE = 8
    START_STD_THREAD = 9
    TELL_OUTSIDE = 10
    HEAR_OUTSIDE = 11
    SHARE_MEMORY = 12
    MAP_MEMORY = 13
    LOSE_SIGHT = 14


KERNEL_KEY_BYTES: U32 = 24
KERNEL_MARK: U64 = 0x6C65_6E72_656B_2E73
"""The host's stub of a kernel comes right after its key, which is padded with zeros, and this mark."""

UPCALL: U32 = 0xFFFF_FFFF
"""In place of the code of an answer: the shim must first run one of the program's functions."""


class PinnedChange(ctypes.Structure):
    """A copy from or to this range of pinned memory was queued if `copies` is 1, and is over if it is -1."""

    _fields_ = (
        ("start", ctypes.c_uint64),
        ("end", ctypes.c_uint64),
        ("is_destination", ctypes.c_int32),
        ("copies", ctypes.c_int32),
    )


if __name__ == "__main__":
    import sys

    from workers import cpp_declarations

    print(cpp_declarations.header(sys.modules[__name__], keeping_names=[Pipe]), end="")
