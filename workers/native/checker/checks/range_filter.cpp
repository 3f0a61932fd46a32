#include "range_filter.h"

#include <tuple>

namespace spmd::check {

bool RangeFilter::try_log_reads(const AccessSite& site, const uint64_t* begin, const uint64_t* end, uint32_t time)
{
    constexpr uint32_t FEWEST_FOR_BULK = 32;
    if (end - begin < FEWEST_FOR_BULK || !has_log(site)) return false;
    Log& log = logs[site.range_log];
    if (!log.has_logged_reads() || log.is_full()) return false;
    const auto [low, high] = extent_of(begin, end, site.element);
    const uint64_t old_start = log.start, old_end = log.end;
    log.start = std::min(log.start, low);
    log.end = std::max(log.end, high);
    if (overlaps_another(log)) {
        log.start = old_start;
        log.end = old_end;
        return false;
    }
    if (log.start != old_start) lower_ceilings_for(log);
    log.reads.add(begin, end, time);
    return true;
}

void RangeFilter::drain(uint32_t block)
{
    for (Log* log = logs; log != logs + log_count; ++log) {
        AccessSite& site = *log->site;
        if (!log->runs.empty()) site.agent = log->runs[0].first.agent;
        for (const Run& run : log->runs) {
            const uint64_t bytes = run.extent();
            if (bytes >= LINE_BYTES || log->runs.size() <= FEW_RUNS) {
                site.footprint.add(run.start, bytes, block);
            } else if (site.access != Access::Read) {
                site.footprint.add_exclusive_write(run.start, bytes, block);
            } else {
                site.footprint.add_read_only(run.start, bytes, block);
            }
        }
        log->reads.add_to_footprint(site, block, log->start, log->end);
    }
}

RangeFilter::Log* RangeFilter::add_log(AccessSite& site, uint64_t address)
{
    if (log_count == MOST_SITES) return nullptr;
    site.range_log = log_count++;
    Log& log = logs[site.range_log];
    log.site = &site;
    log.start = log.end = address;
    log.is_in_shadow = false;
    log.clear();
    forget_ceilings();
    return &log;
}

void RangeFilter::forget_ceilings()
{
    for (Log* log = logs; log != logs + log_count; ++log) log->ceiling = 0;
}

// For a log whose start has moved down, with no new overlap.
void RangeFilter::lower_ceilings_for(const Log& moved)
{
    for (Log* log = logs; log != logs + log_count; ++log) {
        if (moved.start >= log->end && !log->may_overlap(moved)) log->ceiling = std::min(log->ceiling, moved.start);
    }
}

uint64_t RangeFilter::ceiling_of(const Log& log) const
{
    uint64_t ceiling = UINT64_MAX;
    for (const Log* other = logs; other != logs + log_count; ++other) {
        if (other->start >= log.end && !log.may_overlap(*other)) ceiling = std::min(ceiling, other->start);
    }
    return ceiling;
}

bool RangeFilter::overlaps_another(const Log& log) const
{
    return std::any_of(logs, logs + log_count, [&](const Log& other) {
        return other.start < log.end && log.start < other.end && !log.may_overlap(other);
    });
}

// Marks that log, and then each that overlaps a marked one.
void RangeFilter::mark_for_shadow(Log& first)
{
    const auto must_follow = [this](const Log& log) { return !log.is_in_shadow && overlaps_another(log); };
    Log* const end = logs + log_count;
    for (Log* log = &first; log != end; log = std::find_if(logs, end, must_follow)) log->is_in_shadow = true;
    forget_ceilings();
}

// Those of the marked logs. They come in the order of their times, so that the shadow keeps the latest.
std::vector<RangeFilter::Part> RangeFilter::parts_for_shadow() const
{
    std::vector<Part> parts;
    for (const Log* log = logs; log != logs + log_count; ++log) {
        if (!log->is_in_shadow) continue;
        for (const Run& run : log->runs) parts.push_back({run.first, log, &run, nullptr});
        for (const LoggedReads::Group& group : log->reads.all_groups()) {
            const Epoch first{group.time, 0, log->runs[0].first.block, log->site->index};
            parts.push_back({first, log, nullptr, &group});
        }
    }
    // The index of a site depends on the blocks that this worker has run before, and that of its log does not.
    const auto key = [](const Part& part) {
        return std::tuple(uint32_t(part.first.time), uint32_t(part.first.agent), part.log, part.run, part.group);
    };
    std::sort(parts.begin(), parts.end(), [&](const Part& a, const Part& b) { return key(a) < key(b); });
    return parts;
}

}  // namespace spmd::check
