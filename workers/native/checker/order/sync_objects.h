// The objects that carry a clock from one pipe's release to another's acquire (happens_before.h).
//
// Method. A flag between two pipes is a queue of clocks, with one for each set that no wait has taken. A mark, which is
// what queues and mutexes are built on, holds one clock. A meeting of cores joins the clocks of all that arrive, and
// gives the result to each that departs.
//
// Source. Which operations order pipes and cores follows from the vendor's manual.
//
// What it can miss. A wait is paired with the set that it took in this run.
#pragma once
#include <deque>
#include <map>
#include <tuple>
#include <unordered_map>

#include "../block_context.h"
#include "happens_before.h"

namespace spmd::check {

// One round of SyncAll or of a cross-core flag.
struct Meeting {
    SparseClock clock;
    uint32_t round = 0;
    int64_t arrivals = 0, departures = 0;
};

// By flag and round.
using Meetings = std::map<std::pair<uint32_t, uint32_t>, Meeting>;

class SyncObjects {
public:
    // The pipe that sets it, the pipe that waits, and the event.
    using FlagId = std::tuple<Pipe, Pipe, int>;

    struct Flag {
        std::deque<VectorClock> sets;
        VectorClock last_lost;  // of a set that came while the flag was set already
        uint32_t site = 0;      // of the last set that was issued
    };

    SyncObjects(const BlockContext& block, HappensBefore& order) : block(block), order(order) {}

    // All blocks of a launch share `meetings`.
    void start(Meetings& meetings) { this->meetings = &meetings; }
    void end();

    void flag_issued(const void* frame, Pipe from, Pipe to, int id);
    void flag_set(Pipe from, Pipe to, int id, bool is_lost);
    void flag_restored(Pipe from, Pipe to, int id);  // the engine lets a wait have the last set that was lost
    void flag_taken(Pipe from, Pipe to, int id);
    const std::map<FlagId, Flag>& all_flags() const { return flags; }

    uint64_t new_mark() { return ++mark_count; }
    void mark_reached(Pipe pipe, uint64_t mark);
    void mark_awaited(Pipe pipe, uint64_t mark);

    // The scalar unit has waited for the mark of that pipe's last barrier.
    void barrier_awaited(Pipe pipe, uint64_t mark);

    const Meeting& arrive(Pipe pipe, uint32_t flag);
    void depart(Pipe pipe, uint32_t flag, uint32_t round, int64_t blocks);

private:
    struct ReachedMark {
        Pipe pipe;
        VectorClock clock;
    };

    const BlockContext& block;
    HappensBefore& order;

    std::map<FlagId, Flag> flags;
    std::unordered_map<uint64_t, ReachedMark> marks;
    uint64_t mark_count = 0;
    VectorClock last_barriers[PIPE_COUNT];  // of the last mark that each pipe both reached and awaited
    std::map<uint32_t, uint32_t> arrivals;  // how often this block has arrived at each cross-core flag
    Meetings* meetings;
};

}  // namespace spmd::check
