// Spares most accesses of a pure SIMT kernel to GM the shadow.
//
// In most blocks each site has a range of GM to itself, or shares one only with other reads, and a site that writes
// goes upwards. Such accesses cannot race within the block, so they are only logged, and go straight to the footprints.
// If two ranges do meet, the logs are played into the shadow, and the rest of the block is checked there.
#pragma once
#include "shadow.h"

namespace spmd::check {

class LoneSites {
public:
    void start(bool applies)
    {
        is_on = applies;
        count = logged = 0;
    }

    // Whether the access has been logged. `record(site, address, stamp)` puts one into the shadow.
    template <typename Record>
    bool take(Site& site, uint64_t address, uint64_t bytes, Stamp stamp, bool may_log, Record record)
    {
        if (!is_on) return false;
        Log* log = site.log < count && logs[site.log].site == &site ? &logs[site.log] : add(site, address);
        if (log == nullptr || logged > MOST_RUNS) return stop(record);
        const bool goes_up = address >= log->end;
        if (!log->is_in_shadow && (!may_log || bytes != site.element || (!goes_up && site.access != Access::Read))) {
            log->is_in_shadow = true;
            if (meets_another(*log)) return stop(record);
            play(log, log + 1, record);
        }
        if (address < log->start || address + bytes > log->end) {
            log->start = std::min(log->start, address);
            log->end = std::max(log->end, address + bytes);
            if (meets_another(*log)) return stop(record);
        }
        if (log->is_in_shadow) return false;
        Run* last = log->runs.empty() ? nullptr : &log->runs.back();
        if (last != nullptr && last->count < LONGEST_RUN && address == last->start + last->count * bytes &&
            stamp.time == last->first.time && stamp.agent == last->first.agent + last->count * last->agent_step) {
            ++last->count;
        } else if (last != nullptr && last->count == 1 && address == last->start + bytes && stamp == last->first) {
            last->count = 2;
            last->agent_step = 0;
        } else {
            log->runs.push_back({address, stamp, 1, 1});
            ++logged;
        }
        return true;
    }

    void drain(uint32_t block)
    {
        for (const Log* log = logs; is_on && log != logs + count; ++log) {
            Site& site = *log->site;
            const bool is_scattered = site.access == Access::Read && log->runs.size() > FEW_RUNS;
            if (!log->runs.empty()) site.agent = log->runs[0].first.agent;
            for (const Run& run : log->runs) {
                const uint64_t bytes = uint64_t(run.count) * site.element;
                is_scattered&& bytes < LINE_BYTES ? site.footprint.add_lone_read(run.start, bytes, block)
                                                  : site.footprint.add(run.start, bytes, block);
            }
        }
    }

private:
    static constexpr uint32_t MOST_SITES = 24, MOST_RUNS = 1 << 18, FEW_RUNS = 64, LONGEST_RUN = 1 << 20;

    // Neighbouring elements, of one thread or of neighbouring threads.
    struct Run {
        uint64_t start;
        Stamp first;
        uint32_t count, agent_step;
    };

    struct Log {
        Site* site;
        uint64_t start, end;
        bool is_in_shadow;
        std::vector<Run> runs;

        bool is_of_reads() const { return site->access == Access::Read && !is_in_shadow; }
    };

    Log* add(Site& site, uint64_t address)
    {
        if (count == MOST_SITES) return nullptr;
        Log& log = logs[site.log = count++];
        log.site = &site;
        log.start = log.end = address;
        log.is_in_shadow = false;
        log.runs.clear();
        return &log;
    }

    bool meets_another(const Log& own) const
    {
        for (const Log* other = logs; other != logs + count; ++other) {
            if (other->start >= own.end || own.start >= other->end || other == &own) continue;
            if (!(own.is_of_reads() && other->is_of_reads()) && !(own.is_in_shadow && other->is_in_shadow)) return true;
        }
        return false;
    }

    template <typename Record>
    bool stop(Record record)
    {
        play(logs, logs + count, record);
        return is_on = false;
    }

    // In the order of their times, so that the shadow keeps the latest.
    template <typename Record>
    __attribute__((noinline)) void play(Log* first, Log* end, Record record)
    {
        std::vector<std::pair<Run, Site*>> all;
        for (Log* log = first; log != end; ++log) {
            for (const Run& run : log->runs) all.push_back({run, log->site});
            log->runs.clear();
        }
        std::stable_sort(all.begin(), all.end(),
                         [](auto& a, auto& b) { return a.first.first.time < b.first.first.time; });
        for (auto [run, site] : all) {
            for (uint64_t i = 0; i < run.count; ++i, run.first.agent += run.agent_step) {
                record(*site, run.start + i * site->element, run.first);
            }
        }
    }

    bool is_on = false;
    uint32_t count = 0, logged = 0;
    Log logs[MOST_SITES];
};

}  // namespace spmd::check
