#include "thread_cache.h"

#include <algorithm>

namespace spmd::check {

void ThreadCache::start(bool has_other_pipes, bool orders_blocks)
{
    is_on = has_other_pipes || orders_blocks;
    this->orders_blocks = orders_blocks;
    before_drops = {};
    written.clear();
    drop_all();
}

void ThreadCache::note_write(const AccessSite& site, uint64_t address, uint64_t bytes)
{
    if (orders_blocks) return;
    for (Written& range : written) {
        if (range.site != site.index) continue;
        range.start = std::min(range.start, address);
        range.end = std::max(range.end, address + bytes);
        return;
    }
    written.push_back({site.index, address, address + bytes});
}

// Returns its number.
uint64_t ThreadCache::add_fetch(const AgentView& thread, bool has_own_clock)
{
    if (fetches.size() == MOST_FETCHES) drop_all();
    const uint64_t number = first_fetch + fetches.size();
    fetches.push_back({*thread.pipe_clock, before_drops});
    if (has_own_clock) {
        fetches.back().thread_clock.join(*thread.thread_clock);
    } else {
        plain_fetch = number;
    }
    return number;
}

bool ThreadCache::may_have_changed(uint64_t line_start) const
{
    return orders_blocks || std::any_of(written.begin(), written.end(), [&](const Written& range) {
               return range.start < line_start + BYTES_IN_LINE && line_start < range.end;
           });
}

void ThreadCache::drop(uint64_t address, const AgentView& thread)
{
    if (thread.thread_clock != nullptr && !thread.thread_clock->empty()) {
        before_drops.join(*thread.thread_clock);
        note_acquire();
    }
    if (address == 0) return drop_all();
    for (uint64_t number = address / BYTES_IN_LINE - 1; number <= address / BYTES_IN_LINE + 1; ++number) {
        if (place_of(number).number == number) place_of(number) = {};
    }
}

void ThreadCache::drop_all()
{
    first_fetch += fetches.size();
    fetches.clear();
    plain_fetch = 0;
}

}  // namespace spmd::check
