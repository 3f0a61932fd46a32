// Written by `python -m workers.abi`. Do not edit it: change that module, and run it again.
#pragma once
#include <stdint.h>

namespace spmd {

// One sparse file holds device and pinned memory, and an address is this plus an offset in the file. Every worker maps
// GM at the same address, so pointers that are stored in GM, and the host's atomic instructions, work across actors.
// Linux itself uses none of these addresses: it puts executables above 0x5500_0000_0000, and libraries near the top, or
// below 0x3B00_0000_0000 if the stack has no limit.
constexpr uint64_t GM_BASE = 0x3C0000000000;

constexpr uint64_t DEVICE_SPAN = 0x10000000000;

// Each device's addresses in turn, and then those of the runtime's own tables.
constexpr uint64_t GM_SPAN = 0x110000000000;

// Kernels can reach GM in pages of this size, like the huge pages of the hardware.
constexpr uint64_t PAGE_BYTES = 0x200000;

// A device's allocations lie below this. Under check, the state of each of their bytes is kept this far from it. At a
// round distance, a byte and its state would keep evicting each other from the first cache of AMD's processors.
constexpr uint64_t STATES_OFFSET = 0x7FFFE00000;

constexpr uint64_t PINNED_BASE = 0x4D0000000000;

constexpr uint64_t PINNED_SPAN = 0x10000000000;

// A worker on a cluster keeps a bit here for each byte of GM that it has stored, and then a flag for each page.
constexpr uint64_t MARKS_BASE = 0x500000000000;

// The scalar unit, the vector unit, copies into UB, and copies out of it. C++ keeps these names as they are.
enum class Pipe : uint8_t {
    S = 0,
    V = 1,
    MTE2 = 2,
    MTE3 = 3,
};

constexpr uint32_t PIPE_COUNT = 4;

constexpr Pipe ALL_PIPES[] = {Pipe::S, Pipe::V, Pipe::MTE2, Pipe::MTE3};

constexpr uint32_t WARP_SIZE = 32;

// The 16 that programs name, and then the one of SyncAll.
constexpr uint32_t CROSS_CORE_FLAGS = 17;

// Bytes that one launch may print.
constexpr uint64_t OUTPUT_LIMIT = 0x10000000;

// What a seeded run fills fresh memory with, 16 bits at a time. It is a NaN in half, bfloat16, float and double.
constexpr uint16_t POISON = 0x7FF5;

// A loop that may be polling reports to the engine once in this many iterations.
constexpr uint64_t POLL_PERIOD = 16;

// How many windows with no progress the host wants from each worker, in each round of its proof of a deadlock.
constexpr uint32_t QUIET_WINDOWS = 3;

// What threads that are compiled into loops do between two regions.
enum class StopKind : uint8_t {
    Converge = 0,
    Exchange = 1,
    Barrier = 2,
    Stride = 3,
};

// In place of the number of the next region: no thread can go on.
constexpr uint8_t REGION_STUCK = 254;

// In place of the number of the next region: the thread has returned.
constexpr uint8_t REGION_ENDED = 255;

// A signal is the plain store that follows a fence. The last three are what the scalar cache does.
enum class Access : uint8_t {
    None = 0,
    Read = 1,
    VolatileRead = 2,
    Write = 3,
    VolatileWrite = 4,
    Atomic = 5,
    Signal = 6,
    WriteBack = 7,
    CachedLine = 8,
    StaleRead = 9,
};

// Bits that share a word with an Access.
enum AccessFlags : uint32_t {
    // The pointer that it indexes is the start of an array.
    EXACT_BASE = 0x100,
    // A copy of any length, and not an element.
    WHOLE_OBJECT = 0x200,
    UNCACHED = 0x400,
    // An atomic that left the value as it was.
    UNCHANGED = 0x800,
    // An atomic whose new value does not depend on the old.
    EXCHANGE = 0x1000,
};

// How a program came by a part of UB.
enum class BufferKind : uint8_t {
    Static = 0,
    Plain = 1,
    Queue = 2,
    View = 3,
};

// Agents below this are SIMT threads. From here on they are the units of the core, starting with the pipes.
constexpr uint32_t FIRST_UNIT = 2048;

// An origin says why a value is undefined, and is 0 if it is defined. This is that of UB that nothing has written.
constexpr uint8_t NEVER_WRITTEN = 1;

// The origin of bytes that are left from the last use of a queue's buffer.
constexpr uint8_t REUSED = 2;

// The origin of bytes that were read from beyond the end of a buffer.
constexpr uint8_t PAST_BUFFER = 3;

// The origin of bytes that a call has had as scratch space.
constexpr uint8_t USED_AS_SCRATCH = 4;

// From here on, the checker numbers the reads that brought an undefined value out of memory.
constexpr uint8_t FIRST_READ_ORIGIN = 5;

// From here to LAST_ORIGIN, the compiler numbers the local variables that may be read before they are set.
constexpr uint8_t LOCAL_ORIGINS = 128;

constexpr uint8_t LAST_ORIGIN = 255;

// How many arguments of one call carry their origins. C++ promises no more parameters than this.
constexpr uint32_t MAX_ARGUMENTS = 256;

// The state of a byte of GM that something has written. A byte's state starts as 0.
constexpr uint8_t GM_WRITTEN = 1;

// The state of a byte of GM that is only there to round an allocation up.
constexpr uint8_t GM_PADDING = 2;

// Bytes of GM, with up to two blocks that touched them. `second` equals `first` if there is no second block.
struct FootprintRun {
    int64_t start;
    uint32_t bytes;
    uint16_t first;
    uint16_t second;
};

// What is done at a place in the code.
enum class Use : uint8_t {
    Order = 0,
    Vector = 1,
    CopyIn = 2,
    CopyOut = 3,
    Branch = 4,
    GmLoad = 5,
    GmStore = 6,
    GmAtomic = 7,
    UbLoad = 8,
    UbStore = 9,
    UbAtomic = 10,
    RegisterLoad = 11,
    RegisterStore = 12,
    RegisterIndexed = 13,
    ScalarGm = 14,
    ScalarUb = 15,
};

// An event of the timeline. Those from the start of a trace on are the program's own marks.
enum class EventKind : uint8_t {
    Block = 0,
    Work = 1,
    Vf = 2,
    Set = 3,
    Wait = 4,
    TraceStart = 5,
    TraceStop = 6,
    Stamp = 7,
    ProfStart = 8,
    ProfStop = 9,
};

// What the compiler tells the profiler about an access.
enum TouchFlags : uint32_t {
    STORES = 0x1,
    PASSES_CACHE = 0x2,
};

constexpr uint64_t DCACHE_LINE_BYTES = 128;

// What a pipe moves or computes in one tick of logical time.
constexpr uint64_t TICK_BYTES = 256;

// What is left of a copy for the caller to do, as only it can reach its pageable memory. GM on a cluster is not in the
// memory file, and passes through it in parts.
enum class Transfer : uint8_t {
    Nothing = 0,
    WriteTarget = 1,
    ReadSource = 2,
    BothPageable = 3,
    WriteInParts = 4,
    ReadInParts = 5,
};

// A copy from or to this range of pinned memory was queued if `copies` is 1, and is over if it is -1.
struct PinnedChange {
    uint64_t start;
    uint64_t end;
    int32_t is_destination;
    int32_t copies;
};

}  // namespace spmd

#ifndef SPMD_GM_BASE
#define SPMD_GM_BASE ::spmd::GM_BASE
#endif

#ifndef SPMD_GM_SPAN
#define SPMD_GM_SPAN ::spmd::GM_SPAN
#endif

#ifndef SPMD_DEVICE_SPAN
#define SPMD_DEVICE_SPAN ::spmd::DEVICE_SPAN
#endif

#ifndef SPMD_STATES_OFFSET
#define SPMD_STATES_OFFSET ::spmd::STATES_OFFSET
#endif

#ifndef SPMD_PINNED_SPAN
#define SPMD_PINNED_SPAN ::spmd::PINNED_SPAN
#endif

#ifndef SPMD_MARKS_BASE
#define SPMD_MARKS_BASE ::spmd::MARKS_BASE
#endif

#ifndef SPMD_PAGE_BYTES
#define SPMD_PAGE_BYTES ::spmd::PAGE_BYTES
#endif
