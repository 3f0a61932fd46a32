// Tells a launch that is stuck from one that is slow.
//
// The compiler makes every loop whose exit depends on shared memory report each few iterations, with the values of
// the local variables that can matter. Two equal reports with no change to memory between them prove that the loop
// will repeat until someone else writes. Time is cut into windows. A window is quiet once every scalar unit and
// thread that ran in it has given that proof within it, for the same loop as before, and nothing else happened.
// The host calls it a deadlock when quiet windows overlap on all workers.
//
// The method is our own. It misses a loop that waits for ever while it keeps changing memory or a variable that decides
// its exit, such as a count of tries: that one looks slow, and only a time limit ends it.
#pragma once
#include <cstdint>

#include "spmd/abi/engine.h"

namespace spmd {

// A scalar unit or a SIMT thread.
struct Activity {
    uint64_t ran_in = 0, proved_in = 0, idle_loop = 0;
};

uint64_t digest(const void* start, size_t bytes);

class Progress {
public:
    void running(Activity& who)
    {
        if (who.ran_in != window) ++unproved;
        who.ran_in = window;
    }

    void happened() { eventful = true; }

    // Whether the loop is repeating itself.
    bool report(Activity& who, Watch& loop, uint64_t iteration, uint64_t state);

    enum class Pass { Eventful, Undecided, Expired, Quiet };

    // Ends a pass over all cores.
    Pass end_pass();

private:
    static constexpr uint64_t FIRST_PASS_LIMIT = 8;

    void collect_changes();

    uint64_t window = 1, unproved = 0, changes = 0, loops = 0;
    uint64_t passes = 0, pass_limit = FIRST_PASS_LIMIT;
    bool eventful = false;
};

}  // namespace spmd
