// Finds data races in UB and GM.
//
// Two accesses race if they share a byte, they conflict (shadow.h), and neither happens before the other
// (happens_before.h). That does not depend on which of them ran first, so a race need not strike to be found.
//
// Method. Shadow memory keeps, for each byte, the epoch of its last write and those of two reads or atomics since then.
// A new access is compared with those, by its agent's vector clock, and is then recorded. Most accesses to GM never
// reach the shadow, because range_filter.h can tell that they are in no race.
//
// That finds the races inside a block. If nothing in the kernel can order one block after another, every conflict
// between blocks is a race. The host finds those in the footprints (footprint.h), so blocks can be on any worker.
// Otherwise the launch has one worker, and all its blocks share one shadow of GM.
//
// Source. The epochs are FastTrack's (Flanagan and Freund, PLDI 2009). Where FastTrack keeps a whole vector clock for
// unordered reads, this has a fixed number of slots, as ThreadSanitizer has.
//
// What it can miss.
//   - Only two readers are kept. That loses nothing where barriers give the order. Where a chain of atomics orders a
//     write after only some of three or more readers, the race with another can be missed.
//   - Only the last write is kept. If it comes between two other accesses, their race with each other is not seen. One
//     with that write is, unless the user has silenced it.
//   - It sees only the accesses that ran, in the order that atomics gave them in this run.
//   - Races between streams, and with the host, are for the host to find.
#pragma once
#include <optional>
#include <utility>

#include "../order/happens_before.h"
#include "../order/polled_flags.h"
#include "../reporter.h"
#include "range_filter.h"
#include "shadow.h"
#include "stored_values.h"
#include "thread_cache.h"

namespace spmd::check {

class RaceDetector {
public:
    enum Steps { COMPARE = 1, RECORD = 2, COMPARE_AND_RECORD = COMPARE | RECORD };

    RaceDetector(const BlockContext& block, HappensBefore& order, PolledFlags& flags, StoredValues& stored,
                 const Reporter& reporter)
        : block(block), order(order), flags(flags), stored(stored), reporter(reporter)
    {
    }

    // `launch_gm` is the shadow that all blocks share if they can order each other.
    void start(Shadow& launch_gm);

    // Adds what the block has touched to the footprints.
    void end();

    void check(AccessSite& site, uint64_t address, uint64_t bytes, uint32_t agent)
    {
        const AgentView view = order.view_of(agent);
        if (is_thread(agent)) {
            if (thread_cache.watches(site, address)) check_cached(site, address, bytes, view);
        } else if (is_gm(address) && conflict(site.access, Access::Read)) {
            thread_cache.note_write(site, address, bytes);
        }
        check_as(view, site, address, bytes);
        if (follows_accesses) follow(site, address, bytes, agent);
    }

    // As check(), for a register's load, which may take more lanes than are wanted. Unless its first element races, a
    // race is not reported but returned. The sides then reach from the first byte that races to the last.
    std::optional<Race> check_register_load(AccessSite& site, uint64_t offset, uint64_t bytes)
    {
        start_of_tail = offset + site.element;
        check(site, offset, bytes, VECTOR_AGENT);
        start_of_tail = NO_TAIL;
        return std::exchange(race_in_tail, std::nullopt);
    }

    // In a kernel with a software SyncAll: the site of this block's last store to each range of GM.
    RangeMap<uint32_t>& own_stores() { return stores; }

    // Notes that the block has got to a site that accesses GM. check() does this by itself.
    void note_turn(const AccessSite& site) { turns.visit(site.index, order.epoch_of(0, 0).time); }

    // The same as check(), with any clock, such as an earlier one.
    void check_as(const AgentView& view, AccessSite& site, uint64_t address, uint64_t bytes,
                  Steps steps = COMPARE_AND_RECORD);

    // Calls visit(epoch) for each earlier access that this one would race with. It notes and records nothing.
    template <typename Visit>
    void for_each_unordered(AccessSite& site, uint64_t address, uint64_t bytes, uint32_t agent, Visit visit)
    {
        Shadow& shadow = shadow_of(address);
        const auto unordered = [&](Epoch earlier, uint64_t, uint32_t) { visit(earlier); };
        filter(site, agent, address, bytes, false);  // so that the shadow has all earlier accesses to these bytes
        for_each_line(address, bytes, [&](uint64_t start, uint32_t offset, uint32_t part) {
            shadow.compare(shadow.line_of(start, site), offset, part, site.access, order.view_of(agent),
                           block.notes->accesses, unordered);
        });
    }

    // The next three do what check() does, but sooner, for aligned elements and plain threads
    // (happens_before.h). The caller has marked the time as used.

    __attribute__((always_inline)) void check_element(AccessSite& site, uint64_t address, uint32_t bytes,
                                                      uint32_t thread)
    {
        const Epoch epoch = order.epoch_of(thread, site.index);
        const AgentView view = order.view_of_plain_thread(thread);
        const std::vector<Access>& accesses = block.notes->accesses;
        if (thread_cache.watches(site, address)) check_cached(site, address, bytes, view);
        if (!is_gm(address)) {
            if (ub_shadow.record_if_ordered(site, address, bytes, epoch, view, accesses)) return;
        } else if (ranges.try_log(site, address, bytes, epoch)) {
            return;
        } else if (ranges.goes_to_shadow(site, address, bytes)) {
            if (follows_accesses) follow(site, address, bytes, thread);
            if (gm_shadow->record_if_ordered(site, address, bytes, epoch, view, accesses)) return;
        }
        check(site, address, bytes, thread);
    }

    // For `count` neighbouring elements, by threads that are `thread_step` apart.
    void check_sequence(AccessSite& site, uint64_t start, uint32_t count, uint32_t first_thread, uint32_t thread_step);

    // For the entries of a batch, which are all in GM or all in UB.
    void check_entries(AccessSite& site, const uint64_t* begin, const uint64_t* end);

    ThreadCache thread_cache;

private:
    // For a thread's plain access, which goes through the DCache.
    __attribute__((always_inline)) void check_cached(AccessSite& site, uint64_t address, uint64_t bytes,
                                                     const AgentView& thread)
    {
        for (const uint64_t end = address + bytes; address < end;) {
            const uint64_t next = std::min(end, (address | (ThreadCache::BYTES_IN_LINE - 1)) + 1);
            const auto* fetch = thread_cache.access(address, next - address, site.access != Access::Read, thread);
            if (fetch != nullptr) check_stale(site, address, next - address, *fetch);
            address = next;
        }
    }

    void check_stale(AccessSite& site, uint64_t address, uint64_t bytes, const ThreadCache::Fetch& fetch);
    Shadow& shadow_of(uint64_t address) { return is_gm(address) ? *gm_shadow : ub_shadow; }
    PlainThreads plain_threads() const;
    __attribute__((noinline)) void follow(const AccessSite& site, uint64_t address, uint64_t bytes, uint32_t agent);
    bool filter(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, bool may_log);
    void replay(AccessSite& site, const RangeFilter::Run& run);
    void report(AccessSite& site, const AgentView& view, Epoch earlier, uint64_t address, uint32_t bytes);

    const BlockContext& block;
    HappensBefore& order;
    PolledFlags& flags;
    StoredValues& stored;
    const Reporter& reporter;

    Shadow own_gm_shadow{Shadow::Of::BlockGm}, ub_shadow{Shadow::Of::Ub};
    Shadow* gm_shadow;  // its own, or the launch's
    RangeFilter ranges;
    SiteTurns turns;
    bool follows_accesses;
    RangeMap<uint32_t> stores;
    Note* open_race;  // which the running access has just found, and its next cell may extend

    static constexpr uint64_t NO_TAIL = UINT64_MAX;
    uint64_t start_of_tail = NO_TAIL;  // of the running load of a register
    std::optional<Race> race_in_tail;
};

}  // namespace spmd::check
