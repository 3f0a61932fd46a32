// Finds how many of a checked launch's blocks must hold cores at the same time (host_runtime/checks/core_shortage.py).
//
// SyncAll says how many blocks it needs. Any other wait is found by trial: before its last block starts, the launch
// lets the others run until progress.h proves them stuck. With only their cores, it would have hung there.
//
// The method is our own. It misses a wait that is over before the last block starts, and one that is never proved
// stuck, such as a loop that counts its tries. A seed keeps its order, so under one there is no trial.
#include <algorithm>
#include <string_view>

#include "launch.h"

namespace spmd {

void Launch::note_need(int64_t blocks, bool polls, const Trace& wait)
{
    if (blocks <= blocks_needed) return;
    blocks_needed = blocks;
    need = Record{{"needs-cores", {blocks, polls}}, 0, {}, wait, {}};
}

void Launch::note_barrier(int64_t blocks)
{
    if (spec.checked && blocks > blocks_needed) note_need(blocks, false, running.core->scalar_trace());
}

bool Launch::runs_until_stuck()
{
    constexpr uint32_t MOST_PASSES = 256;
    for (uint32_t passes = 0, quiet = 0; passes < MOST_PASSES && !resident.empty(); ++passes) {
        give_turns();
        const Progress::Pass pass = progress.end_pass();
        if (pass == Progress::Pass::Expired) return false;
        if (pass == Progress::Pass::Eventful) quiet = 0;
        if (pass == Progress::Pass::Quiet && ++quiet == QUIET_WINDOWS) return true;
    }
    return false;
}

void Launch::try_without_last_block()
{
    const bool may_learn_more = int64_t(resident.size()) >= blocks_needed;
    if (!spec.checked || !spec.may_wait || spec.draws_blocks || !may_learn_more || !runs_until_stuck()) return;
    std::vector<Record> waits;
    resident.front()->describe(waits);
    const auto is_for_others = [](const Record& wait) {
        const std::string_view kind = wait.cause.kind;
        return kind != "barrier" && kind != "tile-barrier" && kind != "held" && kind != "ended" && kind != "flag" &&
               kind != "flag-set";
    };
    const auto wait = std::find_if(waits.begin(), waits.end(), is_for_others);
    if (wait != waits.end()) note_need(resident.size() + 1, polling(), wait->trace);
}

}  // namespace spmd
