// The checker of one block: the front that the engine and the kernel's hooks (hooks.cpp, value_hooks.cpp) call.
//
// It owns the parts, and hands each event to those that need it. A part uses only parts of its own folder or of those
// below, and none knows of this class. The header of each check gives its method, its source, and what it can miss.
//
//   accesses/         element_accesses.h     loads, stores and atomics of threads and of the scalar unit
//                     fast_path.h            the common ones among those, in batches
//                     instruction_accesses.h operands of copies and vector instructions
//                     register_accesses.h    loads and stores of a SIMD VF
//   checks/           races.h                with shadow.h, deferred_lines.h, range_filter.h and logged_reads.h
//                     stored_values.h        whether two stores that race have stored the same bytes
//                     thread_cache.h         stale reads from the SIMT DCache
//                     cache_lines.h          missing flushes of the scalar cache
//                     barrier_workspaces.h   the GM of the software SyncAll, IBSet and IBWait
//                     cross_core_flags.h     counts past 15, and the flags of SyncAll
//                     special_registers.h    results that the scalar unit reads too soon
//                     bounds.h               accesses outside the memory that their pointer came from
//                     overflows.h            counts and offsets that have wrapped
//                     lifetimes.h            tensors that are used after FreeTensor
//                     undefined_values.h     values that were never written
//                     leftovers.h            state that a block leaves behind
//                     core_modes.h           calls that a mask or another mode bends
//                     event_ids.h            flags and queues that share an id, and ids that run out
//                     scratch_space.h        tensors in reserved UB, and too little scratch space
//   order/            happens_before.h       with sync_objects.h, polled_flags.h, vector_calls.h and clocks.h
//                     vf_order.h             order inside a SIMD VF
//                     range_map.h and site_turns.h
//   this folder       block_context.h, ub_buffers.h, reporter.h, lines.h and entries.h
//                     notes.h, footprint.h and store_record.h, which Python reads
#pragma once
#include <deque>
#include <vector>

#include "accesses/element_accesses.h"
#include "accesses/fast_path.h"
#include "accesses/instruction_accesses.h"
#include "accesses/register_accesses.h"
#include "checks/barrier_workspaces.h"
#include "checks/core_modes.h"
#include "checks/cross_core_flags.h"
#include "checks/event_ids.h"
#include "checks/leftovers.h"
#include "checks/overflows.h"
#include "checks/scratch_space.h"
#include "checks/special_registers.h"

namespace spmd::check {

// What the blocks of a launch share on one worker.
struct LaunchChecker {
    LaunchChecker(const LaunchSpec& spec, uintptr_t code_begin, uintptr_t code_end)
        : spec(spec), notes(code_begin, code_end)
    {
    }

    const LaunchSpec& spec;
    Notes notes;
    Shadow gm{Shadow::Of::LaunchGm};  // used only if blocks can order each other
    LaunchReleases releases;
    SeenStores seen_stores;
    Meetings meetings;
    CrossCoreFlags::Uses cross_core_uses;
    OriginTable origins;
    WrapTable wraps;
    std::deque<BatchSource> batch_sources;
};

// What an instruction takes along from its issue to the time when its pipe runs it.
struct Ticket {
    VectorClock clock;
    uint64_t serial = 0;
    uint32_t site = 0;
    uint32_t operand_sites[MAX_OPERANDS] = {};
    std::vector<FreedBuffer> freed = {};  // for a VF, which has no operands
    VectorCall call = {};
};

// The fast path's batches hold accesses of the current time. So each method that may advance the time flushes them.
class Checker {
public:
    Checker() = default;
    Checker(const Checker&) = delete;  // its parts refer to each other

    void start(LaunchChecker& launch, uint32_t block_index, char* ub);
    void end();

    // Instructions.
    Ticket issue(const void* frame);
    Ticket issue(const void* frame, Pipe pipe, const Operand* operands, size_t count);
    std::vector<FreedBuffer> freed_buffers(const void* arguments, size_t bytes) const
    {
        return lifetimes.freed_buffers(arguments, bytes);
    }
    void begin(Pipe pipe, const Ticket& ticket);
    void execute(Pipe pipe, const Ticket& ticket, const Operand* operands, size_t count);

    // Order between pipes.
    void acquire_all();
    void flag_issued(const void* frame, Pipe from, Pipe to, int id);
    void flag_set(Pipe from, Pipe to, int id, bool is_lost);
    void flag_restored(Pipe from, Pipe to, int id) { sync.flag_restored(from, to, id); }
    void flag_taken(Pipe from, Pipe to, int id) { sync.flag_taken(from, to, id); }
    uint64_t new_mark() { return sync.new_mark(); }
    void mark_reached(Pipe pipe, uint64_t mark);
    void mark_awaited(Pipe pipe, uint64_t mark) { sync.mark_awaited(pipe, mark); }

    // Order between cores. exchange() is for a word of GM through which the engine makes scalar units wait.
    void arrive(Pipe pipe, uint32_t flag, uint32_t site);
    void depart(Pipe pipe, uint32_t flag, uint32_t round, int64_t blocks);
    void exchange(const void* slot, bool acquires = true, bool releases = true);

    // Order between threads.
    void barrier(uint32_t thread_count);
    void group_barrier(const std::vector<uint32_t>& members);
    void fence(uint32_t thread, bool reaches_other_blocks);
    void end_thread_loop() { fast_path.end_thread_loop(); }  // when a thread loop ends, also by a fault
    void end_threads(uint32_t thread_count);

    // Accesses. The first is the general path, for those that the fast path has declined.
    uint8_t access(const void* frame, const void* pointer, const void* base, uint64_t bytes, uint32_t flags,
                   uint32_t thread, uint8_t origin, StoredBytes stored, uint8_t* origins = nullptr);
    void element_accessor(const void* frame, const Operand& element, bool synchronises)
    {
        scratch.touch(frame, element);
        elements.announce_accessor(frame, element, synchronises);
    }

    // Flushes of the scalar cache.
    void clean_line(const void* gm);
    void clean_all();

    // A mistake that is reported if it is still pending when the block ends.
    void set_pending(const void* frame, Cause cause, bool is_pending)
    {
        leftovers.set_pending(frame, cause, is_pending);
    }

    // The parts, each after those that it uses. A hook that concerns only one part calls that part itself.
    BlockContext block;
    UbBuffers buffers{block};
    Reporter reporter{block, buffers};

    HappensBefore order;
    SyncObjects sync{block, order};
    PolledFlags polled_flags{block, order};

    StoredValues stored{block, reporter};
    RaceDetector races{block, order, polled_flags, stored, reporter};
    CacheLineChecker cache{block, order, races};
    SpecialRegisterChecker special_registers{block, order, reporter};
    BoundsChecker bounds{block, buffers, reporter};
    Overflows overflows{block, bounds, reporter};
    UndefinedValues undefined{block, reporter};
    BufferLifetimes lifetimes{block, buffers, undefined, reporter};
    BarrierWorkspaces workspaces{block, order, races, undefined, reporter};
    CrossCoreFlags cross_core{block, order, reporter};
    LeftoverChecker leftovers{block, order, sync, buffers, reporter};
    ModeChecker modes{block, reporter};
    EventIdChecker event_ids{block, reporter};
    ScratchChecker scratch{block, buffers, reporter};

    ElementAccesses elements{block, order, memory_checks(), cache};
    FastPath fast_path{block, order, buffers, memory_checks()};
    InstructionAccesses instructions{block, buffers, memory_checks()};
    RegisterAccesses registers{block, buffers, memory_checks(), reporter};

private:
    MemoryChecks memory_checks() { return {bounds, lifetimes, races, undefined, stored}; }
};

}  // namespace spmd::check
