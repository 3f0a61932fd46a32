// Spares most accesses to GM the shadow.
//
// In most blocks each site has a range of GM to itself, or shares one only with other reads, and a site that writes
// goes upwards. Such accesses cannot race within the block, so they are only logged, and go straight to the footprints.
// If two ranges do meet, their logs are played into the shadow, and those sites are checked there from then on.
#pragma once
#include "scatter_log.h"
#include "shadow.h"

namespace spmd::check {

class LoneSites {
public:
    // The bytes of one agent, or as many for each of some neighbouring threads: the next ones, or the same.
    struct Run {
        uint64_t start;
        Stamp first;
        uint32_t bytes;
        uint16_t count = 1;
        bool moves = true;

        uint64_t start_of(uint32_t index) const { return start + uint64_t(index) * bytes * moves; }
        uint64_t extent() const { return start_of(count - 1) + bytes - start; }

        __attribute__((always_inline)) bool grow(uint64_t address, uint32_t more, Stamp stamp)
        {
            if (stamp.time != first.time) return false;
            const uint32_t index = stamp.agent - first.agent;
            if (index == count && more == bytes && stamp.agent < FIRST_UNIT) {
                if (count == 1 && address == start) moves = false;
                return address == start_of(index) && ++count;
            }
            if (index + 1 != count || address < start_of(index)) return false;
            if (address + more <= start_of(index) + bytes) return true;
            return count == 1 && address == start + bytes && bytes < LONGEST_RUN && (bytes += more);
        }
    };

    void start(bool applies)
    {
        is_on = applies;
        count = 0;
    }

    // Logs an access that only carries on what its site has been doing, and returns whether it was one.
    __attribute__((always_inline)) bool carry_on(const Site& site, uint64_t address, uint32_t bytes, Stamp stamp)
    {
        Log& log = logs[site.log];
        if (!has_room(site, address + bytes) || log.is_in_shadow) return false;
        if (address < (site.may_repeat() ? log.start : log.end)) return false;
        if (!log.runs.back().grow(address, bytes, stamp)) {
            if (log.runs.size() >= MOST_RUNS) return false;
            log.runs.push_back({address, stamp, bytes});
        }
        log.end = std::max(log.end, address + bytes);
        return true;
    }

    // The same for elements that follow the site's last, by threads that are `step` apart.
    bool lengthen(const Site& site, uint64_t address, uint32_t elements, Stamp first, uint32_t step)
    {
        Log& log = logs[site.log];
        const uint64_t bytes = uint64_t(elements) * site.element;
        if (step == 0) return carry_on(site, address, bytes, first);
        if (!has_room(site, address + bytes) || log.is_in_shadow) return false;
        Run& last = log.runs.back();
        if (last.first.time != first.time || uint32_t(first.agent - last.first.agent) != last.count || !last.moves ||
            last.bytes != site.element || last.start_of(last.count) != address)
            return false;
        last.count += elements;
        log.end = std::max(log.end, address + bytes);
        return true;
    }

    // The same for the steps of a trail of reads, which lie in the range that its log has. `stamp` is thread 0's.
    bool add_reads(const Site& site, const uint64_t* steps, uint32_t length, Stamp stamp)
    {
        Log& log = logs[site.log];
        if (!has_log(site) || log.is_in_shadow || log.runs.size() + length > MOST_RUNS) return false;
        log.runs.resize(log.runs.size() + length);
        Run* run = log.runs.data() + log.runs.size() - length;
        const uint32_t bytes = site.element;
        for (const uint64_t* step = steps; step != steps + length; ++step, ++run) {
            run->start = ScatterLog::pointer_of(*step);
            run->first = stamp.of_later_thread(ScatterLog::thread_of(*step));
            run->bytes = bytes;
        }
        return true;
    }

    // Whether such an access can go straight to the shadow, as all that it may meet is there.
    __attribute__((always_inline)) bool leaves_to_shadow(const Site& site, uint64_t address, uint64_t bytes)
    {
        if (!is_on) return true;
        Log& log = logs[site.log];
        if (!has_room(site, address + bytes) || !log.is_in_shadow || address < log.start) return false;
        log.end = std::max(log.end, address + bytes);
        return true;
    }

    // Whether the access has been logged. `record(site, run)` puts a run into the shadow.
    template <typename Record>
    bool take(Site& site, uint64_t address, uint64_t bytes, Stamp stamp, bool may_log, Record record)
    {
        if (leaves_to_shadow(site, address, bytes)) return false;
        Log* log = has_log(site) ? &logs[site.log] : add(site, address);
        if (log == nullptr) return stop(record);
        may_log &= bytes <= LONGEST_RUN && log->runs.size() < MOST_RUNS && (address >= log->end || site.may_repeat());
        bool must_move = !log->is_in_shadow && !may_log;
        if (address < log->start || address + bytes > log->end) {
            if (address < log->start) forget_ceilings();
            log->start = std::min(log->start, address);
            log->end = std::max(log->end, address + bytes);
            must_move |= meets_another(*log);
        }
        if (must_move) move_to_shadow(*log, record);
        if (log->ceiling == 0) log->ceiling = ceiling_of(*log);
        if (log->is_in_shadow) return false;
        if (log->runs.empty() || !log->runs.back().grow(address, bytes, stamp))
            log->runs.push_back({address, stamp, uint32_t(bytes)});
        return true;
    }

    void drain(uint32_t block)
    {
        for (Log* log = logs; log != logs + count; ++log) {
            Site& site = *log->site;
            if (!log->runs.empty()) site.agent = log->runs[0].first.agent;
            for (const Run& run : log->runs) {
                if (run.extent() >= LINE_BYTES || log->runs.size() <= FEW_RUNS) {
                    site.footprint.add(run.start, run.extent(), block);
                } else if (site.access == Access::Read) {
                    if (!site.footprint.has_lone_read(run.start, run.extent(), block))
                        site.footprint.add_lone_read(run.start, run.extent(), block);
                } else {
                    site.footprint.add_lone_write(run.start, run.extent(), block);
                }
            }
        }
    }

private:
    static constexpr uint32_t MOST_SITES = 24, MOST_RUNS = 1 << 17, FEW_RUNS = 64, LONGEST_RUN = 1 << 20;

    // With a ceiling it has runs or is in the shadow, and can grow up to there without meeting another.
    struct Log {
        Site* site;
        uint64_t start, end, ceiling;
        bool is_in_shadow;
        std::vector<Run> runs;

        bool is_of_reads() const { return site->access == Access::Read && !is_in_shadow; }
        bool may_meet(const Log& other) const
        {
            return this == &other || (is_of_reads() && other.is_of_reads()) || (is_in_shadow && other.is_in_shadow);
        }
    };

    bool has_log(const Site& site) const { return site.log < count && logs[site.log].site == &site; }
    bool has_room(const Site& site, uint64_t end) const { return has_log(site) && end <= logs[site.log].ceiling; }

    Log* add(Site& site, uint64_t address)
    {
        if (count == MOST_SITES) return nullptr;
        Log& log = logs[site.log = count++];
        log.site = &site;
        log.start = log.end = address;
        log.is_in_shadow = false;
        log.runs.clear();
        forget_ceilings();
        return &log;
    }

    void forget_ceilings()
    {
        for (Log* log = logs; log != logs + count; ++log) log->ceiling = 0;
    }

    uint64_t ceiling_of(const Log& own) const
    {
        uint64_t ceiling = UINT64_MAX;
        for (const Log* other = logs; other != logs + count; ++other) {
            if (other->start >= own.end && !own.may_meet(*other)) ceiling = std::min(ceiling, other->start);
        }
        return ceiling;
    }

    bool meets_another(const Log& own) const
    {
        return std::any_of(logs, logs + count, [&](const Log& other) {
            return other.start < own.end && own.start < other.end && !own.may_meet(other);
        });
    }

    // With every log that then meets one which is in the shadow.
    template <typename Record>
    void move_to_shadow(Log& first, Record record)
    {
        const auto must_follow = [this](const Log& log) { return !log.is_in_shadow && meets_another(log); };
        for (Log* log = &first; log != logs + count; log = std::find_if(logs, logs + count, must_follow))
            log->is_in_shadow = true;
        forget_ceilings();
        play(record);
    }

    template <typename Record>
    bool stop(Record record)
    {
        for (Log* log = logs; log != logs + count; ++log) log->is_in_shadow = true;
        play(record);
        count = 0;
        return is_on = false;
    }

    // In the order of their times, so that the shadow keeps the latest.
    template <typename Record>
    __attribute__((noinline)) void play(Record record)
    {
        std::vector<std::pair<Run, Site*>> all;
        for (Log* log = logs; log != logs + count; ++log) {
            if (!log->is_in_shadow) continue;
            for (const Run& run : log->runs) all.push_back({run, log->site});
            log->runs.clear();
        }
        const auto key = [](const Run& run) {
            return std::tuple(uint32_t(run.first.time), uint32_t(run.first.agent), uint32_t(run.first.site), run.start);
        };
        std::sort(all.begin(), all.end(), [&](auto& a, auto& b) { return key(a.first) < key(b.first); });
        for (const auto& [run, site] : all) record(*site, run);
    }

    bool is_on = false;
    uint32_t count = 0;
    Log logs[MOST_SITES];
};

}  // namespace spmd::check
