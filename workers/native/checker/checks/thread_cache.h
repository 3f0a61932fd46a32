// Knows which lines of GM a block's threads may have in their DCache, for the race detector (races.h).
//
// Method. That cache is coherent among the threads of a core, and with nothing else. A plain load brings in its whole
// line, and a plain store its own bytes. They count as cached until asc_dcci_single or asc_dcci_entire drops them.
// A later plain load of them gives what GM held when they came in. So the race detector compares it, as a StaleRead and
// with the clock of that time, with what copies, the scalar unit and other blocks have written. A fence drops nothing.
//
// Source. How the cache behaves follows from the vendor's manual. The method is that of cache_lines.h.
//
// What it can miss. It keeps as many lines as the largest DCache holds, and each has one place among them. It knows
// nothing of the lines that an earlier block left on the core. The atomics of the block's own threads count as
// coherent. A line that one thread has dropped counts as dropped for all. Its lines are half as long as the
// device's (CachedLines in spmd/abi/seeds.h).
#pragma once
#include <vector>

#include "../notes.h"

namespace spmd::check {

class ThreadCache {
public:
    static constexpr uint32_t BYTES_IN_LINE = CachedLines::LINE_BYTES;

    // What came before the access that brought a line in.
    struct Fetch {
        VectorClock pipe_clock;
        SparseClock thread_clock;
    };

    // Where only threads run, and blocks cannot order each other, every stale read is a race anyway.
    void start(bool has_other_pipes, bool orders_blocks);

    bool is_used() const { return is_on; }

    bool watches(const AccessSite& site, uint64_t address) const
    {
        if (!is_on || address < GM_BASE) return false;
        return site.access == Access::Read || site.access == Access::Write || site.access == Access::Signal;
    }

    // Call it when the V pipe's clock may have taken in other work than that of the block's threads.
    void note_acquire() { plain_fetch = 0; }

    // For what a copy or the scalar unit of this block writes to GM.
    void note_write(const AccessSite& site, uint64_t address, uint64_t bytes);

    // For a thread's access that it watches, within one line. Returns the fetch if that is a load which may be stale.
    __attribute__((always_inline)) const Fetch* access(uint64_t address, uint32_t bytes, bool is_store,
                                                       const AgentView& thread)
    {
        const uint64_t number = address / BYTES_IN_LINE;
        const LineMask wanted = CachedLines::mask_of(address, bytes);
        const bool has_own_clock = thread.thread_clock != nullptr && !thread.thread_clock->empty();
        const uint64_t now = has_own_clock ? 0 : plain_fetch;
        Line& line = place_of(number);
        if (line.number != number || line.fetch < first_fetch || (!is_store && (wanted & ~line.held) != 0)) {
            line = {number, now != 0 ? now : add_fetch(thread, has_own_clock), is_store ? wanted : ~LineMask(0)};
            return nullptr;
        }
        line.held |= wanted;
        if (is_store || line.fetch == now || !may_have_changed(number * BYTES_IN_LINE)) return nullptr;
        return &fetches[line.fetch - first_fetch];
    }

    // A null address stands for all lines.
    void drop(uint64_t address, const AgentView& thread);

private:
    static constexpr uint32_t PLACE_BITS = 11, MOST_FETCHES = 1 << 16;

    // Fetches are numbered from 1. A line whose fetch is below `first_fetch` has been dropped.
    struct Line {
        uint64_t number, fetch;
        LineMask held;
    };

    // All that one site has written lies in here.
    struct Written {
        uint32_t site;
        uint64_t start, end;
    };

    Line& place_of(uint64_t number) { return lines[number * 0x9E3779B97F4A7C15 >> (64 - PLACE_BITS)]; }
    uint64_t add_fetch(const AgentView& thread, bool has_own_clock);
    bool may_have_changed(uint64_t line_start) const;
    void drop_all();

    bool is_on = false, orders_blocks;
    Line lines[1 << PLACE_BITS] = {};
    std::vector<Fetch> fetches;  // from the number `first_fetch` on
    uint64_t first_fetch = 1;
    uint64_t plain_fetch = 0;  // the one that stands for an access now, by a thread with no clock of its own; or 0
    SparseClock before_drops;  // what the threads that dropped lines had acquired, which later fetches come after
    std::vector<Written> written;
};

}  // namespace spmd::check
