#include "cross_core_flags.h"

#include <algorithm>

#include "../../engine/launch.h"
#include "spmd/abi/hand_overs.h"

namespace spmd::check {

void CrossCoreFlags::used_by_hand(const void* frame, uint32_t flag)
{
    if (flag < FIRST_OF_SYNC_ALL || flag > LAST_OF_SYNC_ALL) return;
    if (uses->by_hand.try_emplace(flag, side_at(frame)).second) report_shared_flags();
}

void CrossCoreFlags::used_by_sync_all(const void* frame)
{
    if (uses->sync_all.site != 0) return;
    uses->sync_all = side_at(frame);
    report_shared_flags();
}

void CrossCoreFlags::report_shared_flags() const
{
    if (uses->sync_all.site == 0) return;
    for (const auto& [flag, use] : uses->by_hand) {
        if (Note* note = reporter.report("flag-of-sync-all", {use, uses->sync_all})) {
            note->cause = {note->cause.kind, {flag, FIRST_OF_SYNC_ALL, LAST_OF_SYNC_ALL}};
        }
    }
}

void CrossCoreFlags::has_set(uint32_t flag, const Meeting& meeting, uint32_t site)
{
    const int64_t blocks = running.launch->block_count();
    if (flag == SYNC_ALL_FLAG || meeting.arrivals < blocks || meeting.round <= HIGHEST_COUNT) return;
    const auto waits = uses->waits.extract({flag, meeting.round - HIGHEST_COUNT});
    const auto is_before_a_set = [&](Epoch wait) { return meeting.clock.covers(wait); };
    if (waits && std::count_if(waits.mapped().begin(), waits.mapped().end(), is_before_a_set) == blocks) return;
    reporter.report_at(site, {"cross-core-count", {flag, HIGHEST_COUNT}});
}

void CrossCoreFlags::has_waited(Pipe pipe, uint32_t flag, uint32_t round)
{
    if (flag == SYNC_ALL_FLAG) return;
    uses->waits[{flag, round}].push_back(order.epoch_of(pipe == Pipe::S ? IN_ORDER_AGENT : agent_of(pipe), 0));
    order.mark_time_used();
}

}  // namespace spmd::check

void spmd_check_sync_all_flags() noexcept
{
    spmd::running.core->checker->cross_core.used_by_sync_all(__builtin_frame_address(0));
}
