#include "range_filter.h"

#include <tuple>

namespace spmd::check {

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
            } else if (!site.footprint.has_read_only(run.start, bytes, block)) {
                site.footprint.add_read_only(run.start, bytes, block);
            }
        }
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
    log.runs.clear();
    forget_ceilings();
    return &log;
}

void RangeFilter::forget_ceilings()
{
    for (Log* log = logs; log != logs + log_count; ++log) log->ceiling = 0;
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

// Empties the marked logs. Their runs come in the order of their times, so that the shadow keeps the latest.
std::vector<std::pair<RangeFilter::Run, AccessSite*>> RangeFilter::take_runs_for_shadow()
{
    std::vector<std::pair<Run, AccessSite*>> runs;
    for (Log* log = logs; log != logs + log_count; ++log) {
        if (!log->is_in_shadow) continue;
        for (const Run& run : log->runs) runs.push_back({run, log->site});
        log->runs.clear();
    }
    const auto key = [](const Run& run) {
        return std::tuple(uint32_t(run.first.time), uint32_t(run.first.agent), uint32_t(run.first.site), run.start);
    };
    std::sort(runs.begin(), runs.end(), [&](const auto& a, const auto& b) { return key(a.first) < key(b.first); });
    return runs;
}

}  // namespace spmd::check
