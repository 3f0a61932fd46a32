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
public:
    using Run = FootprintRun;

    static constexpr uint16_t SOME_BLOCK = UINT16_MAX;

    void add(uint64_t start, uint32_t bytes, uint16_t block);

    // For bytes that the block does not write. Any writer is in another block, so it is enough to keep one reader.
    void add_read_only(uint64_t start, uint32_t bytes, uint16_t block);

    // A quick test. If it is true, add_read_only would add nothing.
    bool has_read_only(uint64_t start, uint32_t bytes, uint16_t block) const
    {
        return block == last_reading_block && (is_scattered() ? unnumbered : read_only).has_recently(start, bytes);
    }

    // For bytes that nothing else in the block touches.
    void add_exclusive_write(uint64_t start, uint32_t bytes, uint16_t block);

    bool is_scattered() const { return sorted >= MANY_RUNS; }

    // Adds bytes of a line to the bitmap. Returns the mask of those that were there already.
    uint64_t add_unnumbered(uint64_t line, uint64_t mask);

    // Empties it. The runs with block numbers come first, and then those of SOME_BLOCK. Each part is sorted, and has no
    // overlaps.
    std::vector<Run> take();

private:
    static constexpr size_t MANY_RUNS = 1 << 16, PAGE_LINES = 64, RECENT_PAGES = 1024;

    struct Bitmap {
        using Page = std::array<uint64_t, PAGE_LINES>;

        // Returns the mask of those bytes that were there already.
        uint64_t add(uint64_t line, uint64_t mask);

        // Looks only in the recent pages, so it may say false for bytes that are there.
        bool has_recently(uint64_t start, uint32_t bytes) const
        {
            const uint64_t number = start / LINE_BYTES / PAGE_LINES, offset = start % LINE_BYTES;
            if (recent.empty() || offset + bytes > LINE_BYTES) return false;
            const auto* page = recent[number % RECENT_PAGES];
            return page != nullptr && page->first == number &&
                   (~page->second[start / LINE_BYTES % PAGE_LINES] & byte_mask(offset, bytes)) == 0;
        }

        std::unordered_map<uint64_t, Page> pages;
        std::vector<std::pair<const uint64_t, Page>*> recent;
    };

    void compact();

    std::vector<Run> runs;
    size_t sorted = 0;  // how many runs the last compact() left
    Bitmap unnumbered, read_only;
    uint16_t last_reading_block = 0;
};

}  // namespace spmd::check
