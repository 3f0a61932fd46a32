// The bytes of GM that one site has touched, and in which blocks. The host compares footprints to find races between
// blocks and between streams, and accesses outside an allocation.
//
// Of the blocks that touched a byte, only the lowest two are kept. That is enough to tell whether two sites touched it
// in different blocks, and gives the same answer however the blocks were shared out among workers.
//
// A site with scattered accesses would need a run for each. So once it has many runs, the bytes on which it
// conflicts with no other site of its block go into a bitmap, which has no block numbers. Any other site that conflicts
// with those is in another block, so the race is still found, and its report says "some block".
#pragma once
#include <stddef.h>

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "lines.h"

namespace spmd::check {

class Footprint {
    static constexpr size_t PAGE_LINES = 64, PAGE_SPAN = PAGE_LINES * LINE_BYTES;
    using Page = std::array<uint64_t, PAGE_LINES>;
    using NumberedPage = std::pair<const uint64_t, Page>;

public:
    using Run = FootprintRun;

    static constexpr uint16_t SOME_BLOCK = UINT16_MAX;

    void add(uint64_t start, uint32_t bytes, uint16_t block);

    // For bytes that the block does not write. Any writer is in another block, so it is enough to keep one reader.
    void add_read_only(uint64_t start, uint32_t bytes, uint16_t block);

    // A quick test of aligned elements of one size. If it is true of one, add_read_only would add nothing.
    struct KnownReads {
        bool has(uint64_t start) const
        {
            const NumberedPage& page = *recent[(start / PAGE_SPAN) & recent_mask];
            return page.first == start / PAGE_SPAN &&
                   (~page.second[start / LINE_BYTES % PAGE_LINES] >> start % LINE_BYTES & element_mask) == 0;
        }

        NumberedPage* const* recent;
        uint64_t recent_mask, element_mask;
    };
    KnownReads known_reads(uint16_t block, uint32_t element);  // valid until the next call of this or of take()

    // Another, of all the bytes from `low` to `high`. It soon holds for a table that many blocks read. It looks at no
    // more than `most_lines` lines, and the next call goes on from there.
    bool has_read_all(uint64_t low, uint64_t high, uint16_t block, uint64_t most_lines);

    // For bytes that nothing else in the block touches.
    void add_exclusive_write(uint64_t start, uint32_t bytes, uint16_t block);

    bool is_scattered() const { return sorted >= MANY_RUNS; }

    // Adds bytes of a line to the bitmap. Returns the mask of those that were there already.
    uint64_t add_unnumbered(uint64_t line, uint64_t mask);

    // Empties it. The runs with block numbers come first, and then those of SOME_BLOCK. Each part is sorted, and has no
    // overlaps.
    std::vector<Run> take();

private:
    static constexpr size_t MANY_RUNS = 1 << 16;

    struct Bitmap {
        // Returns the mask of those bytes that were there already.
        uint64_t add(uint64_t line, uint64_t mask);

        // Gives `recent` room for all pages.
        void grow_recent();

        std::unordered_map<uint64_t, Page> pages;
        std::vector<NumberedPage*> recent;  // a cache, by the low bits of their numbers; it has no nulls
    };

    Bitmap& reads_known_to(uint16_t block);
    void compact();

    std::vector<Run> runs;
    size_t sorted = 0;  // how many runs the last compact() left
    Bitmap unnumbered, read_only;
    uint16_t last_reading_block = 0;
    uint64_t all_read_start = 0, all_read_end = 0;  // what has_read_all() has found
};

}  // namespace spmd::check
