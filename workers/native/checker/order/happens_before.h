// Keeps the happens-before order of one block's accesses, by which races are judged.
//
// Method. Each pipe has a vector clock (clocks.h), and a thread gets one of its own once it synchronises. A release
// copies a clock, and an acquire joins that copy into another. These are the edges:
//   - An instruction comes after all that the scalar unit had acquired at its issue, and after IN_ORDER accesses.
//   - The V pipe runs its instructions in order on one chip, and only some of them on the other (vector_calls.h).
//   - A VF's start, its end and its barriers order all its threads.
//   - A fence releases. A later atomic or volatile store of that agent leaves the release at its address, where an
//     atomic or a volatile load acquires it. An atomic with no fence before it releases none of its thread's accesses.
//   - A copy to GM leaves at its bytes all that its pipe comes after, which includes that pipe's earlier copies only
//     across a barrier. A copy from GM hands what it finds to whoever waits for that copy (polled_flags.h).
//   - Flags, marks and meetings of cores carry a release from one pipe to another (sync_objects.h).
//
// Source. Happens-before is Lamport's (1978), and vector clocks are Fidge's and Mattern's (1988). Which operations give
// an edge follows from the vendor's manual.
//
// What it can miss. It judges the order that ran. Where atomics decide who goes first, another run may have other
// edges. Time stops at LAST_TIME, so a block's races after that may count as ordered; that is reported as a leftover.
#pragma once
#include <unordered_map>
#include <vector>

#include "clocks.h"
#include "range_map.h"
#include "vector_calls.h"

namespace spmd::check {

// What atomics and volatile stores have released, by their address.
using ReleasesByAddress = std::unordered_map<uint64_t, SparseClock>;

// What has been released in GM for all blocks.
struct LaunchReleases {
    ReleasesByAddress by_elements;
    RangeMap<SparseClock> by_copies;
    std::unordered_map<uint64_t, Epoch> last_tickets;  // the latest atomic on each address of `by_elements`
};

class HappensBefore {
public:
    // All blocks of a launch share `launch_releases`.
    void start(uint32_t block, LaunchReleases& launch_releases);
    void end();

    // For accesses.

    Epoch epoch_of(uint32_t agent, uint32_t site) const { return {now, agent, block, site}; }
    AgentView view_of(uint32_t agent) const;
    const VectorClock& clock_of(Pipe pipe) const { return clocks[int(pipe)]; }

    // The same as view_of(), for a plain thread.
    AgentView view_of_plain_thread(uint32_t thread) const { return {block, thread, &clocks[VECTOR]}; }

    // Says that an access has the current time, so that the next release advances it.
    void mark_time_used() { is_time_used = true; }

    // Returns a time that covers every access so far, and none to come.
    uint32_t tick();
    bool has_run_out_of_time() const { return now == LAST_TIME; }

    // Pipes.

    VectorClock issue();
    void begin(Pipe pipe, const VectorClock& at_issue, VectorCall call);
    VectorClock release(Pipe pipe);
    void acquire(Pipe pipe, const VectorClock& clock);
    void acquire_all();

    // Changes whenever the scalar unit acquires.
    uint64_t scalar_version() const { return scalar_acquires; }

    // Lets the scalar unit's later atomics release all its accesses so far.
    void complete_scalar_accesses() { scalar_completed_at = tick(); }

    // Threads.

    void barrier(uint32_t thread_count);
    void group_barrier(const std::vector<uint32_t>& members);
    void drop_thread_clocks();
    bool threads_have_clocks() const { return !threads.empty(); }

    // Whether neither that thread nor a higher one has synchronised since the last barrier.
    bool is_plain_thread(uint32_t thread) const { return thread >= first_plain_thread; }

    // All accesses of threads up to this time happen before what threads do now.
    uint32_t barrier_time() const { return clocks[VECTOR].units[VECTOR]; }

    // Fences and atomics.

    void fence(uint32_t agent, bool reaches_other_blocks);
    void acquire_at(uint64_t address, uint32_t agent);
    void release_at(uint64_t address, uint32_t agent);

    // A ticket is an atomic on an address that has a release. Those take turns, so whoever is after the latest is after
    // them all, and may reset their counter.
    void note_ticket(uint64_t address, Epoch atomic)
    {
        if (launch_releases->by_elements.count(address) != 0) launch_releases->last_tickets[address] = atomic;
    }

    bool is_after_all_tickets(uint64_t address, const AgentView& view) const
    {
        const auto found = launch_releases->last_tickets.find(address);
        return found != launch_releases->last_tickets.end() && view.is_after(found->second);
    }

    void acquire_by_copy(uint64_t address, uint64_t bytes);
    void release_by_copy(uint64_t address, uint64_t bytes, bool is_atomic);

    // Call it for each store. True if the agent is a thread, and this is its first store since a fence.
    bool take_pending_fence(uint32_t agent)
    {
        return agent < threads.size() && std::exchange(threads[agent].has_pending_fence, false);
    }

    // If this is false, an atomic of a thread that has no clock neither acquires nor releases anything.
    bool has_releases() const
    {
        return !block_releases.empty() || !launch_releases->by_elements.empty() ||
               !launch_releases->by_copies.empty() || !fenced_before_barrier.empty();
    }

private:
    // What a thread's fence has released: its clock, and its own accesses up to `own_time`. That is 0 before any fence.
    struct Fence {
        VectorClock clock;
        uint32_t own_time = 0;
    };

    struct Thread {
        SparseClock clock;
        SparseClock fenced_in_group;  // as fenced_before_barrier, for the barriers of its cooperative groups
        Fence for_block, for_all;     // its last fence, and its last that reaches other blocks
        bool has_pending_fence = false;
    };

    Thread& synchronising(uint32_t thread);
    void add_fence(SparseClock& target, const Fence& fence, uint32_t thread) const;

    uint32_t block, now;
    bool is_time_used;
    VectorClock clocks[PIPE_COUNT];
    VectorCalls vector_calls;
    uint64_t scalar_acquires;
    uint32_t scalar_completed_at;
    std::vector<Thread> threads;  // empty from a barrier until one of them synchronises
    uint32_t first_plain_thread = 0;
    SparseClock fenced_before_barrier;  // which an atomic of any thread releases after that barrier
    ReleasesByAddress block_releases;   // in UB, or after a fence that reaches only this block
    SparseClock fetched;                // what the copies from GM have found there
    LaunchReleases* launch_releases;
};

}  // namespace spmd::check
