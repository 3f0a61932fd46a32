#include "progress.h"

#include <functional>
#include <string_view>

bool spmd_changed = false;

namespace spmd {

uint64_t digest(const void* start, size_t bytes)
{
    return std::hash<std::string_view>()({static_cast<const char*>(start), bytes});
}

void Progress::collect_changes()
{
    if (!spmd_changed) return;
    spmd_changed = false;
    ++changes;
    happened();
}

bool Progress::report(Activity& who, Watch& loop, uint64_t iteration, uint64_t state)
{
    collect_changes();
    const bool first = iteration == POLL_PERIOD;
    if (first) loop.serial = ++loops;
    const bool idle = !first && loop.state == state && loop.changes == changes;
    if (idle && who.idle_loop != loop.serial) {
        who.idle_loop = loop.serial;
        happened();
    } else if (idle && loop.window == window && who.proved_in != window) {
        who.proved_in = window;
        --unproved;
    }
    loop = {loop.serial, state, changes, window};
    return idle;
}

// A thread may run and then block for good without ever giving a proof, so a window cannot stay open for ever. It
// ends as progress, and the next one is longer, in case the proof only needed more time.
Progress::Pass Progress::end_pass()
{
    collect_changes();
    const bool expired = !eventful && unproved > 0;
    if (expired && ++passes < pass_limit) return Pass::Undecided;
    if (eventful) pass_limit = FIRST_PASS_LIMIT;
    if (expired) pass_limit *= 2;
    const Pass pass = eventful ? Pass::Eventful : expired ? Pass::Expired : Pass::Quiet;
    ++window;
    unproved = passes = 0;
    eventful = false;
    return pass;
}

}  // namespace spmd
