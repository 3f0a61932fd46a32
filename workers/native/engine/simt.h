// The threads of one block, for kernels whose threads can wait for each other.
//
// Each thread is a fiber that runs alone until it reaches a meeting point: a warp operation, a barrier, a fence, a
// volatile or atomic access, or a polling loop's report. It parks there with its place in the program, which the
// compiler keeps up to date (spmd_ascend/compiler/simt/reconvergence.py). A warp's program counter is the earliest
// place among its lanes, and its active mask is the lanes at that place. The later places are its reconvergence stack:
// lanes wait there until the others catch up.
//
// All threads run on one stack, and a parked thread's part of it is copied out. That is a few hundred bytes, where a
// stack of its own would take pages and two of the process's limited mappings.
#pragma once
#include <vector>

#include "progress.h"
#include "records.h"

namespace spmd {

// One call's part of a thread's place, in that call's stack frame.
struct Frame {
    const Frame* caller;
    uint64_t length;
    uint64_t words[1];  // `length` of them: (loop, iteration) for each loop around the site, then the site
};

// The kind of meeting point at which a thread last gave way.
enum class ParkedAt : uint8_t { Start, Converge, Exchange, Barrier, LanesBarrier, TileBarrier, Poll, Exit };

struct Lane {
    Context context;
    ParkedAt parked_at;
    dim3 index;
    uint32_t tile_size, source;
    uint64_t value;
    uint64_t site;  // a digest of the place without its iterations
    Activity activity;
    std::vector<uint64_t> place;
    std::vector<char> stack;
};

class ThreadBlock {
public:
    void start(Work thread, const void* arguments, dim3 threads);

    // Runs until every thread has ended (true), or until the others on this worker should have a turn.
    bool resume();

    // Called on the running lane's stack.
    void park(ParkedAt parked_at, uint64_t value = 0);
    const Exchange& exchange() const { return exchanged; }
    uint32_t thread_of(const Lane& lane) const { return &lane - lanes.data(); }

    bool polling() const { return yielded; }
    void describe(std::vector<Record>& waits, int64_t block);

private:
    struct Warp {
        // Split: at a barrier that some lanes cannot reach.
        enum State : uint8_t { Ready, AtBarrier, AtTileBarrier, Split, Ended };
        State state;
        uint32_t alive;
        uint32_t active;  // the lanes at the earliest place
    };

    static void lane_main();
    uint32_t earliest(uint32_t warp) const;
    void run_warp(uint32_t warp);
    void run_lanes(uint32_t warp, uint32_t mask);
    bool barrier_is_complete() const;
    void release_barrier();
    void order_groups(uint32_t warp, uint32_t mask);
    bool release_tile(uint32_t warp);
    bool all_ended() const;
    uint32_t all_lanes(uint32_t warp) const;

    Work thread;
    const void* arguments;
    uint32_t count = 0;
    bool yielded = false, tile_was_released = false;
    uint64_t stepped_aside = 0;  // in a profiled launch: the warps that have let the others have a turn
    std::vector<Lane> lanes;
    std::vector<Warp> warps;
    Exchange exchanged;
    Context scheduler;
};

}  // namespace spmd
