// Shadow memory for the race detector (races.h): the earlier accesses that each byte of UB or GM remembers.
//
// Memory is shadowed in lines of 64 bytes, which are made when first touched. A line is cut into equal cells, as wide
// as all accesses to it allow. Each cell has three slots for epochs: its last write, and two of the reads and atomics
// since then.
#pragma once
#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "../entries.h"
#include "../lines.h"
#include "../notes.h"
#include "deferred_lines.h"

namespace spmd::check {

inline bool writes(Access access)
{
    return access == Access::Write || access == Access::VolatileWrite || access == Access::Signal;
}

// The last two are reads that the scalar cache makes when it fetches a line (cache_lines.h).
inline bool is_plain_read(Access access)
{
    return access == Access::Read || access == Access::CachedLine || access == Access::StaleRead;
}

// A volatile read of what an atomic writes is how threads are meant to wait for each other.
inline bool conflict(Access a, Access b)
{
    if (writes(a) || writes(b) || a == Access::WriteBack || b == Access::WriteBack) return true;
    return (a == Access::Atomic && is_plain_read(b)) || (b == Access::Atomic && is_plain_read(a));
}

// The bytes that one site has touched in a line of GM, which will go into its footprint.
struct TouchedBytes {
    TouchedBytes* next;
    uint64_t mask;
    uint32_t site;
};

enum Slot { LAST_WRITE, FIRST_READ, SECOND_READ, SLOT_COUNT };

using Cell = std::array<Epoch, SLOT_COUNT>;

struct ShadowLine {
    uint64_t address;
    Epoch* slots[SLOT_COUNT];  // each has an epoch for each cell, and is made when first needed
    TouchedBytes* touched;     // a list
    uint32_t shift;            // a cell has 1 << shift bytes
};

// What the accesses of a block's plain threads (happens_before.h) are ordered after.
struct PlainThreads {
    uint32_t barrier_time;
    const Access* accesses;  // Notes::accesses
};

class Shadow {
public:
    // Only GM has footprints, and only a launch's shadow defers lines.
    enum class Of { Ub, BlockGm, LaunchGm };
    explicit Shadow(Of memory) : in_gm(memory != Of::Ub)
    {
        if (memory == Of::LaunchGm) deferred.emplace();
        clear();
    }

    // Calls unordered(earlier, address, bytes) for each access in those cells that conflicts with this one, and does
    // not happen before it. `accesses` is Notes::accesses, here and below.
    template <typename Unordered>
    void compare(ShadowLine& line, uint32_t offset, uint32_t bytes, Access access, const AgentView& view,
                 const std::vector<Access>& accesses, Unordered unordered) const
    {
        const uint32_t first = offset >> line.shift, last = (offset + bytes - 1) >> line.shift;
        for (const Epoch* epochs : line.slots) {
            for (uint32_t cell = first; epochs != nullptr && cell <= last; ++cell) {
                const Epoch earlier = epochs[cell];
                if (!earlier || !conflict(accesses[earlier.site], access) || view.is_after(earlier)) continue;
                const uint32_t start = std::max(cell << line.shift, offset);
                unordered(earlier, line.address + start, std::min((cell + 1) << line.shift, offset + bytes) - start);
            }
        }
    }

    void record(ShadowLine& line, uint32_t offset, uint32_t bytes, AccessSite& site, Epoch epoch, const AgentView& view,
                const std::vector<Access>& accesses);

    // For an aligned element, or a whole line. Records it, and returns true, if it is one cell and in no race.
    __attribute__((always_inline)) bool record_if_ordered(AccessSite& site, uint64_t address, uint32_t bytes,
                                                          Epoch epoch, const AgentView& view,
                                                          const std::vector<Access>& accesses)
    {
        ShadowLine& line = line_of(line_start(address), site);
        if (!has_cells_of(line, bytes)) return false;
        const uint32_t cell = address % LINE_BYTES >> line.shift;
        for (const Epoch* epochs : line.slots) {
            if (epochs != nullptr && epochs[cell] && !view.is_after(epochs[cell]) &&
                conflict(accesses[epochs[cell].site], site.access))
                return false;
        }
        record_cell(line, cell, site.access, epoch, view, accesses);
        add_touched(line, address % LINE_BYTES, bytes, site, epoch.agent);
        return true;
    }

    // The next three record accesses for as long as it is quick to see that they are in no race.

    // For `count` whole lines of one access. Returns how many it has recorded.
    uint64_t record_lines_while_ordered(AccessSite& site, uint64_t address, uint64_t count, Epoch epoch,
                                        const AgentView& view, const std::vector<Access>& accesses);

    // For `count` neighbouring elements, accessed by threads that are `step` apart. Returns how many it has recorded.
    uint32_t record_while_ordered(AccessSite& site, uint64_t address, uint32_t count, Epoch epoch, uint32_t step,
                                  PlainThreads threads);

    // For entries of the UB at `ub`. `epoch` is that of thread 0. Returns the first that it has not recorded.
    const uint64_t* record_entries_while_ordered(const AccessSite& site, const uint64_t* begin, const uint64_t* end,
                                                 uintptr_t ub, Epoch epoch, PlainThreads threads);

    __attribute__((always_inline)) ShadowLine& line_of(uint64_t address, AccessSite& site)
    {
        if (!in_gm) {
            ShadowLine* line = address / LINE_BYTES < table.size() ? table[address / LINE_BYTES] : nullptr;
            return line != nullptr ? *line : find(address);
        }
        if (site.shadow_generation != generation || site.line->address != address) {
            site.shadow_generation = generation;
            site.line = &find(address);
            site.touched = nullptr;
        }
        return *site.line;
    }

    // Adds what has been touched to the sites' footprints, and forgets everything.
    void drain(Notes& notes, uint32_t block);
    void clear();

private:
    ShadowLine& find(uint64_t address);
    ShadowLine** bucket_of(uint64_t address);
    uint32_t defer(AccessSite& site, uint64_t address, uint64_t most_lines, Epoch epoch, uint32_t shift, uint32_t step);
    void fill_from(ShadowLine& line, const DeferredLines::Stretch& stretch);
    uint64_t repeat_in_ub(uint64_t address, uint64_t most_lines, const Cell& before, const Cell& after);
    __attribute__((noinline)) void narrow(ShadowLine& line, uint32_t shift);
    __attribute__((noinline)) Epoch* new_slot(uint32_t shift);
    __attribute__((noinline)) void find_touched(ShadowLine& line, AccessSite& site, uint32_t agent);

    // Narrows the cells if they are wider than that.
    bool has_cells_of(ShadowLine& line, uint32_t bytes)
    {
        if (bytes < 1u << line.shift) narrow(line, __builtin_ctz(bytes));
        return bytes == 1u << line.shift;
    }

    void add_touched(ShadowLine& line, uint32_t offset, uint32_t bytes, AccessSite& site, uint32_t agent)
    {
        if (!in_gm || site.access == Access::WriteBack) return;
        if (site.touched == nullptr) find_touched(line, site, agent);
        site.touched->mask |= byte_mask(offset, bytes);
    }

    Epoch* epochs_in(ShadowLine& line, Slot slot)
    {
        if (line.slots[slot] == nullptr) line.slots[slot] = new_slot(line.shift);
        return line.slots[slot];
    }

    // A write clears the reads. A read takes the slot of one that happens before it, if it can. If it must push out an
    // unordered read, it tries to leave one of another block, which no barrier can order, or else reads of two
    // different units.
    __attribute__((always_inline)) void record_cell(ShadowLine& line, uint32_t cell, Access access, Epoch epoch,
                                                    const AgentView& view, const std::vector<Access>& accesses)
    {
        const auto is_outdated = [&](Epoch old) {
            return !old || (accesses[old.site] == access && view.is_after(old));
        };
        if (writes(access)) {
            epochs_in(line, LAST_WRITE)[cell] = epoch;
            if (line.slots[FIRST_READ] != nullptr) line.slots[FIRST_READ][cell] = {};
            if (line.slots[SECOND_READ] != nullptr) line.slots[SECOND_READ][cell] = {};
        } else if (Epoch& first = epochs_in(line, FIRST_READ)[cell]; is_outdated(first)) {
            first = epoch;
        } else if (Epoch& second = epochs_in(line, SECOND_READ)[cell]; is_outdated(second) || view.is_after(second)) {
            second = epoch;
        } else if (view.is_after(first)) {
            first = std::exchange(second, epoch);
        } else if ((first.block == epoch.block) != (second.block == epoch.block)) {
            (first.block == epoch.block ? first : second) = epoch;
        } else if (first.unit() == second.unit()) {
            first = std::exchange(second, epoch);
        } else if (first.unit() == epoch.unit()) {
            first = epoch;
        } else {
            second = epoch;
        }
    }

    // Zeroed memory from an arena, which clear() takes back.
    template <typename T>
    T* allocate(size_t count);

    static constexpr size_t CHUNK_WORDS = 1 << 13;

    // What an access of that epoch has made of a whole line of UB.
    struct LineChange {
        Epoch epoch;
        Cell before, after;
    };

    bool in_gm;
    LineChange last_changes[16] = {};       // by site
    uint64_t generation;                    // differs between any two shadows, and after each clear()
    std::vector<ShadowLine*> lines, table;  // UB's table has a bucket for each line, and GM's is hashed
    std::vector<std::unique_ptr<uint64_t[]>> chunks;
    size_t words_used;
    std::optional<DeferredLines> deferred;
};

}  // namespace spmd::check
