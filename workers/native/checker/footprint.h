// The bytes of GM that one site has touched, and in which blocks. The host finds races between workers, and between
// streams, by comparing these. Of the blocks that touched a byte only the lowest two are kept: that is enough to tell
// whether two sites met in different blocks, and gives the same answer however the blocks were shared out.
//
// A scattered site would need a run for each access. So once it has many, the lines that it had to itself in their
// block go into a bitmap. Whatever else touches those bytes is in another block, and all that is lost is the block's
// number.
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
    // host_runtime/checks/footprints.py reads these. `second` equals `first` if there is no second block.
    struct Run {
        uint64_t start;
        uint32_t bytes;
        uint16_t first, second;

        uint64_t end() const { return start + bytes; }
    };

    static constexpr uint16_t SOME_BLOCK = UINT16_MAX;

    void add(uint64_t start, uint32_t bytes, uint16_t block);

    // For bytes that the block does not write. Whatever does is in another block, so one reader is enough to know of.
    void add_lone_read(uint64_t start, uint32_t bytes, uint16_t block);

    // A quick way to tell, most times, that this would add nothing.
    bool has_lone_read(uint64_t start, uint32_t bytes, uint16_t block) const
    {
        return block == last_lone_block && (is_scattered() ? unnumbered : lone_reads).has_recently(start, bytes);
    }

    // For bytes that nothing else in the block touches.
    void add_lone_write(uint64_t start, uint32_t bytes, uint16_t block);

    bool is_scattered() const { return sorted >= MANY_RUNS; }

    // Returns those of the line's bytes that were there already.
    uint64_t add_unnumbered(uint64_t line, uint64_t mask);

    // Those with numbers, and then those of SOME_BLOCK. Each part is sorted, and without overlaps.
    std::vector<Run> take();

private:
    static constexpr size_t MANY_RUNS = 1 << 16, PAGE_LINES = 64, RECENT_PAGES = 1024;

    struct Bitmap {
        using Page = std::array<uint64_t, PAGE_LINES>;

        // Returns those of the line's bytes that were there already.
        uint64_t add(uint64_t line, uint64_t mask);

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
    size_t sorted = 0;
    Bitmap unnumbered, lone_reads;
    uint16_t last_lone_block = 0;
};

}  // namespace spmd::check
