// Finds races. Two accesses race if they share a byte, conflict, and neither happens before the other (clocks.h).
//
// The method is FastTrack's (Flanagan and Freund, PLDI 2009): each cell keeps its last write, and a new access is
// compared with what is kept. Of the reads and atomics since that write, two are kept, and not all. That loses nothing
// where barriers give the order. Where a chain of atomics orders a write after only some of three or more readers, the
// race with another can be missed. No race is reported that is not one.
//
// Memory is shadowed in lines of 64 bytes. A line's cells are as wide as all accesses to it allow.
#pragma once
#include <memory>
#include <vector>

#include "lines.h"
#include "notes.h"

namespace spmd::check {

inline bool writes(Access access)
{
    return access == Access::Write || access == Access::VolatileWrite || access == Access::Signal;
}

// A volatile read of what an atomic writes is how threads are meant to wait for each other.
inline bool conflict(Access a, Access b)
{
    if (writes(a) || writes(b) || a == Access::WriteBack || b == Access::WriteBack) return true;
    const Access other = a == Access::Atomic ? b : b == Access::Atomic ? a : Access::None;
    return other == Access::Read || other == Access::CachedLine || other == Access::StaleRead;
}

struct Touch {
    Touch* next;
    uint64_t mask;
    uint32_t site;
};

struct Line {
    uint64_t address;
    Stamp* planes[3];  // the write, and two others; each is made when first needed
    Touch* touches;
    uint32_t shift;
};

class Shadow {
public:
    // Only GM has footprints.
    explicit Shadow(bool in_gm) : in_gm(in_gm) { clear(); }

    // Calls unordered(earlier, address, bytes) for each cell that has an access which conflicts and is not known.
    template <typename Unordered>
    void compare(Line& line, uint32_t offset, uint32_t bytes, Access access, const View& view,
                 const std::vector<Access>& accesses, Unordered unordered) const
    {
        const uint32_t first = offset >> line.shift, last = (offset + bytes - 1) >> line.shift;
        for (const Stamp* plane : line.planes) {
            for (uint32_t cell = first; plane != nullptr && cell <= last; ++cell) {
                const Stamp earlier = plane[cell];
                if (!earlier || !conflict(accesses[earlier.site], access) || view.knows(earlier)) continue;
                const uint32_t start = std::max(cell << line.shift, offset);
                unordered(earlier, line.address + start, std::min((cell + 1) << line.shift, offset + bytes) - start);
            }
        }
    }

    void record(Line& line, uint32_t offset, uint32_t bytes, Site& site, Stamp stamp, const View& view,
                const std::vector<Access>& accesses);

    // For an aligned element, or a whole line: records it if it is one cell and in no race, and returns whether it was.
    __attribute__((always_inline)) bool record_if_ordered(Site& site, uint64_t address, uint32_t bytes, Stamp stamp,
                                                          const View& view, const std::vector<Access>& accesses)
    {
        Line& line = line_of(address - address % LINE_BYTES, site);
        if (!has_cells_of(line, bytes)) return false;
        const uint32_t cell = address % LINE_BYTES >> line.shift;
        for (const Stamp* plane : line.planes) {
            if (plane != nullptr && plane[cell] && !view.knows(plane[cell]) &&
                conflict(accesses[plane[cell].site], site.access))
                return false;
        }
        record_cell(line, cell, site.access, stamp, view, accesses);
        touch(line, address % LINE_BYTES, bytes, site, stamp.agent);
        return true;
    }

    // For neighbouring elements, by threads that are `step` apart. It records them while their past is that of their
    // own thread, or of any in its block up to the time of the last `barrier`. Returns how many.
    uint32_t record_after_barrier(Site& site, uint64_t address, uint32_t count, Stamp stamp, uint32_t step,
                                  uint32_t barrier, const std::vector<Access>& accesses);

    __attribute__((always_inline)) Line& line_of(uint64_t address, Site& site)
    {
        if (!in_gm) {
            Line* line = address / LINE_BYTES < table.size() ? table[address / LINE_BYTES] : nullptr;
            return line != nullptr ? *line : find(address);
        }
        if (site.shadow_serial != serial || site.line->address != address) {
            site.shadow_serial = serial;
            site.line = &find(address);
            site.touch = nullptr;
        }
        return *site.line;
    }

    // Adds what has been touched to the sites' footprints, and forgets everything.
    void drain(Notes& notes, uint32_t block);
    void clear();

private:
    Line& find(uint64_t address);
    Line** slot_of(uint64_t address);
    __attribute__((noinline)) void narrow(Line& line, uint32_t shift);
    __attribute__((noinline)) Stamp* new_plane(uint32_t shift);
    __attribute__((noinline)) void find_touch(Line& line, Site& site, uint32_t agent);

    bool has_cells_of(Line& line, uint32_t bytes)
    {
        if (bytes < 1u << line.shift) narrow(line, __builtin_ctz(bytes));
        return bytes == 1u << line.shift;
    }

    void touch(Line& line, uint32_t offset, uint32_t bytes, Site& site, uint32_t agent)
    {
        if (!in_gm || site.access == Access::WriteBack) return;
        if (site.touch == nullptr) find_touch(line, site, agent);
        site.touch->mask |= byte_mask(offset, bytes);
    }

    Stamp* plane(Line& line, int index)
    {
        return line.planes[index] != nullptr ? line.planes[index] : line.planes[index] = new_plane(line.shift);
    }

    __attribute__((always_inline)) void record_cell(Line& line, uint32_t cell, Access access, Stamp stamp,
                                                    const View& view, const std::vector<Access>& accesses)
    {
        const auto is_outdated = [&](Stamp old) { return !old || (accesses[old.site] == access && view.knows(old)); };
        if (writes(access)) {
            plane(line, 0)[cell] = stamp;
            if (line.planes[1] != nullptr) line.planes[1][cell] = {};
            if (line.planes[2] != nullptr) line.planes[2][cell] = {};
        } else if (Stamp& first = plane(line, 1)[cell]; is_outdated(first)) {
            first = stamp;
        } else if (Stamp& second = plane(line, 2)[cell]; is_outdated(second) || view.knows(second)) {
            second = stamp;
        } else if (view.knows(first) || first.unit() == second.unit()) {
            first = std::exchange(second, stamp);
        } else {
            (first.unit() == stamp.unit() ? first : second) = stamp;
        }
    }

    template <typename T>
    T* allocate(size_t count);

    static constexpr size_t CHUNK_WORDS = 1 << 13;

    bool in_gm;
    uint64_t serial;
    std::vector<Line*> lines, table;  // UB's table has a slot for each line, and GM's is hashed
    std::vector<std::unique_ptr<uint64_t[]>> chunks;
    size_t words_used;
};

}  // namespace spmd::check
