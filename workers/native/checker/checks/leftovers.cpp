#include "leftovers.h"

namespace spmd::check {

void LeftoverChecker::set_pending(const void* frame, Cause cause, bool is_pending)
{
    if (is_pending) {
        pending[{cause.kind, cause.numbers[0]}] = {cause, block.site_at(frame).index};
    } else {
        pending.erase({cause.kind, cause.numbers[0]});
    }
}

void LeftoverChecker::end()
{
    for (const auto& [key, mistake] : pending) reporter.report_at(mistake.site, mistake.cause);
    pending.clear();
    for (const auto& [key, flag] : sync.all_flags()) {
        const auto [from, to, id] = key;
        if (!flag.sets.empty()) reporter.report_at(flag.site, {"flag-left-set", {int(from), int(to), id}});
    }
    for (const UbBuffer& buffer : buffers) {
        if (buffer.held) reporter.report_at(buffer.state_site, {"tensor-not-freed"}, buffer.start);
    }
    if (order.has_run_out_of_time()) reporter.report_at(0, {"too-many-releases", {LAST_TIME}});
}

}  // namespace spmd::check
