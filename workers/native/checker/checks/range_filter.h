// Keeps most accesses to GM out of the shadow, for the race detector (races.h).
//
// Method. If only one site touches a range of GM in a block, or all sites only read it, no race within the block is
// possible there. A site that writes must also go upwards, so that it cannot touch a byte twice. Such accesses are only
// logged, as runs or in logged_reads.h, and go into the footprints when the block ends. If the ranges of two sites do
// come to overlap, their logs are replayed into the shadow, and those sites are checked there from then on.
//
// Source. Our own.
//
// What it can miss. Nothing more than the shadow does. It is off where blocks can order each other, because they share
// one shadow (which has deferred_lines.h instead), and for the rest of a block in which more than MOST_SITES sites
// touch GM.
#pragma once
#include <algorithm>
#include <utility>
#include <vector>

#include "../notes.h"
#include "logged_reads.h"

namespace spmd::check {

class RangeFilter {
public:
    // Accesses of `bytes` each by `count` agents. If there are several, they are neighbouring threads.
    struct Run {
        uint64_t start;
        Epoch first;
        uint32_t bytes;
        uint16_t count = 1;
        bool advances = true;  // whether each thread has the bytes after the last thread's, and not the same bytes

        uint64_t start_of(uint32_t index) const { return advances ? start + uint64_t(index) * bytes : start; }
        uint64_t extent() const { return start_of(count - 1) + bytes - start; }

        // Takes in an access that continues or repeats this run, and returns whether it did.
        __attribute__((always_inline)) bool absorb(uint64_t address, uint32_t size, Epoch epoch)
        {
            if (epoch.time != first.time) return false;
            const uint32_t index = epoch.agent - first.agent;
            const bool is_next_thread = index == count && size == bytes && is_thread(epoch.agent);
            if (is_next_thread) {
                if (count == 1 && address == start) advances = false;
                if (address != start_of(index)) return false;
                ++count;
                return true;
            }
            const bool is_last_agent = index + 1 == count;
            if (!is_last_agent || address < start_of(index)) return false;
            if (address + size <= start_of(index) + bytes) return true;
            if (count != 1 || address != start + bytes || bytes >= LONGEST_RUN) return false;
            bytes += size;
            return true;
        }
    };

    void start(bool applies)
    {
        is_on = applies;
        log_count = 0;
    }

    // Returns true if the access has been logged, and false if it must go to the shadow. Earlier accesses that it may
    // race with go there first, through `replay(site, run)`.
    template <typename Replay>
    bool filter(AccessSite& site, uint64_t address, uint64_t bytes, Epoch epoch, bool may_log, Replay replay)
    {
        if (goes_to_shadow(site, address, bytes)) return false;
        Log* log = has_log(site) ? &logs[site.range_log] : add_log(site, address);
        if (log == nullptr) {
            turn_off(replay);
            return false;
        }
        may_log &= bytes <= LONGEST_RUN && !log->is_full() && (address >= log->end || site.may_repeat());
        bool must_move = !log->is_in_shadow && !may_log;
        if (address < log->start || address + bytes > log->end) {
            if (address < log->start) forget_ceilings();
            log->start = std::min(log->start, address);
            log->end = std::max(log->end, address + bytes);
            must_move |= overlaps_another(*log);
        }
        if (must_move) move_to_shadow(*log, replay);
        if (log->ceiling == 0) log->ceiling = ceiling_of(*log);
        if (log->is_in_shadow) return false;
        if (log->runs.empty() || !log->runs.back().absorb(address, bytes, epoch)) {
            log->runs.push_back({address, epoch, uint32_t(bytes)});
        }
        return true;
    }

    // The next three are short cuts for filter(), for accesses below their log's ceiling. False means "not this way".

    __attribute__((always_inline)) bool try_log(const AccessSite& site, uint64_t address, uint32_t bytes, Epoch epoch)
    {
        Log& log = logs[site.range_log];
        if (!has_room(site, address + bytes) || log.is_in_shadow) return false;
        if (address < (site.may_repeat() ? log.start : log.end)) return false;
        if (!log.runs.back().absorb(address, bytes, epoch)) {
            if (log.is_full()) return false;
            log.runs.push_back({address, epoch, bytes});
        }
        log.end = std::max(log.end, address + bytes);
        return true;
    }

    // For elements that follow the site's last, by threads that are `step` apart.
    bool try_log_sequence(const AccessSite& site, uint64_t address, uint32_t elements, Epoch first, uint32_t step)
    {
        Log& log = logs[site.range_log];
        const uint64_t bytes = uint64_t(elements) * site.element;
        if (step == 0) return try_log(site, address, bytes, first);
        if (!has_room(site, address + bytes) || log.is_in_shadow) return false;
        Run& last = log.runs.back();
        const bool continues = last.first.time == first.time &&
                               uint32_t(first.agent - last.first.agent) == last.count && last.advances &&
                               last.bytes == site.element && last.start_of(last.count) == address;
        if (continues) {
            last.count += elements;
        } else if (address >= (site.may_repeat() ? log.start : log.end) && !log.is_full()) {
            log.runs.push_back({address, first, site.element, uint16_t(elements)});
        } else {
            return false;
        }
        log.end = std::max(log.end, address + bytes);
        return true;
    }

    // Whether the access can go straight to the shadow, because all that it may race with is there already.
    __attribute__((always_inline)) bool goes_to_shadow(const AccessSite& site, uint64_t address, uint64_t bytes)
    {
        if (!is_on) return true;
        Log& log = logs[site.range_log];
        if (!has_room(site, address + bytes) || !log.is_in_shadow || address < log.start) return false;
        log.end = std::max(log.end, address + bytes);
        return true;
    }

    // For the entries of a batch. It takes them only if they are reads, and bring no new overlap.
    bool try_log_reads(const AccessSite& site, const uint64_t* begin, const uint64_t* end, uint32_t time);

    // Adds what is still in the logs to the sites' footprints.
    void drain(uint32_t block);

private:
    static constexpr uint32_t MOST_SITES = 24, MOST_LOG_BYTES = 3 << 20, FEW_RUNS = 64, LONGEST_RUN = 1 << 20;

    // What one site has touched in this block, all of it from `start` to `end`.
    struct Log {
        AccessSite* site;
        uint64_t start, end;
        uint64_t ceiling;  // how far `end` can grow with no new overlap, or 0 if that has to be worked out again
        bool is_in_shadow;
        std::vector<Run> runs;  // not empty if it has a ceiling and is not in the shadow
        LoggedReads reads;

        void clear()
        {
            runs.clear();
            reads.clear();
        }
        bool is_full() const { return runs.size() * sizeof(Run) + reads.bytes_used() >= MOST_LOG_BYTES; }
        bool has_logged_reads() const { return site->access == Access::Read && !is_in_shadow; }
        bool may_overlap(const Log& other) const
        {
            return this == &other || (has_logged_reads() && other.has_logged_reads()) ||
                   (is_in_shadow && other.is_in_shadow);
        }
    };

    // A part of a log: one of its runs, or else one of its groups of reads. A group's epoch is that of thread 0.
    struct Part {
        Epoch first;
        const Log* log;
        const Run* run;
        const LoggedReads::Group* group;
    };

    bool has_log(const AccessSite& site) const
    {
        return site.range_log < log_count && logs[site.range_log].site == &site;
    }
    bool has_room(const AccessSite& site, uint64_t end) const
    {
        return has_log(site) && end <= logs[site.range_log].ceiling;
    }

    Log* add_log(AccessSite& site, uint64_t address);  // null if there are too many
    void forget_ceilings();
    void lower_ceilings_for(const Log& moved);
    uint64_t ceiling_of(const Log& log) const;
    bool overlaps_another(const Log& log) const;
    void mark_for_shadow(Log& first);
    std::vector<Part> parts_for_shadow() const;

    // Empties the marked logs.
    template <typename Replay>
    void replay_marked(Replay replay)
    {
        for (const Part& part : parts_for_shadow()) {
            AccessSite& site = *part.log->site;
            if (part.run != nullptr) {
                replay(site, *part.run);
                continue;
            }
            part.log->reads.for_each_entry(*part.group, [&](uint64_t entry) {
                replay(site, Run{pointer_of(entry), part.first.of_later_thread(thread_of(entry)), site.element});
            });
        }
        for (Log* log = logs; log != logs + log_count; ++log) {
            if (log->is_in_shadow) log->clear();
        }
    }

    template <typename Replay>
    __attribute__((noinline)) void move_to_shadow(Log& log, Replay replay)
    {
        mark_for_shadow(log);
        replay_marked(replay);
    }

    template <typename Replay>
    __attribute__((noinline)) void turn_off(Replay replay)
    {
        for (Log* log = logs; log != logs + log_count; ++log) log->is_in_shadow = true;
        replay_marked(replay);
        log_count = 0;
        is_on = false;
    }

    bool is_on = false;
    uint32_t log_count = 0;
    Log logs[MOST_SITES];
};

}  // namespace spmd::check
