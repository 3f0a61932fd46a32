#include "logged_reads.h"

namespace spmd::check {
namespace {

// Adds a block's ranges to a footprint. If the block reads an area about once over, but not in order, its short ranges
// are first joined in a bitmap. Each would otherwise be a run of the footprint for a while.
class RangeJoiner {
public:
    RangeJoiner(Footprint& footprint, uint32_t block, uint64_t low, uint64_t high, uint64_t bytes_read)
        : footprint(footprint), block(block), first_line(line_start(low))
    {
        constexpr uint64_t LARGEST_AREA = 1 << 20;
        const uint64_t area = high - low;
        if (area <= std::min(2 * bytes_read, LARGEST_AREA) && bytes_read <= 2 * area) {
            masks.resize((high - first_line) / LINE_BYTES + 1);
        }
    }

    __attribute__((noinline)) void add(uint64_t start, uint64_t end)
    {
        if (masks.empty() || end - start >= LINE_BYTES) return add_to_footprint(start, end);
        for_each_line(start, end - start, [&](uint64_t line, uint32_t offset, uint32_t part) {
            masks[(line - first_line) / LINE_BYTES] |= byte_mask(offset, part);
        });
    }

    void finish()
    {
        uint64_t start = 0, end = 0;
        for (uint64_t index = 0; index < masks.size(); ++index) {
            for_each_run(masks[index], [&](uint32_t offset, uint32_t bytes) {
                const uint64_t next = first_line + index * LINE_BYTES + offset;
                if (next != end) add_to_footprint(std::exchange(start, next), end);
                end = next + bytes;
            });
        }
        add_to_footprint(start, end);
    }

private:
    void add_to_footprint(uint64_t start, uint64_t end)
    {
        constexpr uint64_t LONGEST_RUN = 1 << 30;
        if (start == end) return;
        if (end - start < LINE_BYTES) return footprint.add_read_only(start, end - start, block);
        for (; start < end; start += LONGEST_RUN) footprint.add(start, std::min(end - start, LONGEST_RUN), block);
    }

    Footprint& footprint;
    const uint32_t block;
    const uint64_t first_line;
    std::vector<uint64_t> masks;  // for each line of the area, or empty
};

}  // namespace

void LoggedReads::add(const uint64_t* begin, const uint64_t* end, uint32_t time)
{
    constexpr uint32_t LARGEST_GROUP = 1 << 20;
    const auto last_group = [&](bool is_list) -> Progression* {
        if (groups.empty() || groups.back().time != time || groups.back().is_list != is_list) return nullptr;
        return groups.back().entries.count < LARGEST_GROUP ? &groups.back().entries : nullptr;
    };
    const auto add_progression = [&](Progression next) {
        Progression* last = last_group(false);
        if (last != nullptr && last->step == next.step && last->at(last->count) == next.first) {
            last->count += next.count;
        } else {
            groups.push_back({next, time, false});
        }
    };
    const auto add_list = [&](const uint64_t* first, const uint64_t* beyond) {
        if (last_group(true) == nullptr) groups.push_back({{listed.size(), 1, 0}, time, true});
        groups.back().entries.count += beyond - first;
        listed.insert(listed.end(), first, beyond);
    };
    split_entries<64>(begin, end, add_progression, add_list);
    read_count += end - begin;
}

void LoggedReads::add_to_footprint(AccessSite& site, uint32_t block, uint64_t low, uint64_t high) const
{
    Footprint& footprint = site.footprint;
    if (read_count == 0 || footprint.has_read_all(low, high, block, read_count)) return;
    const uint32_t element = site.element;
    const Footprint::KnownReads known = footprint.known_reads(block, element);
    RangeJoiner ranges(footprint, block, low, high, read_count * element);

    // Neighbours are gathered into one range, whichever threads have read them.
    uint64_t start = 0, end = 0;
    const auto gather = [&](uint64_t pointer, uint32_t bytes) __attribute__((always_inline)) {
        if (pointer != end) ranges.add(std::exchange(start, pointer), end);
        end = pointer + bytes;
    };
    for (const Group& group : groups) {
        const Progression& entries = group.entries;
        if (!group.is_list && entries.is_of_neighbours(element)) {
            gather(pointer_of(entries.first), entries.count * element);
        } else if (!group.is_list && pointer_of(entries.first) == pointer_of(entries.last())) {
            gather(pointer_of(entries.first), element);
        } else {
            for_each_entry(group, [&](uint64_t entry) __attribute__((always_inline)) {
                if (pointer_of(entry) == end || !known.has(pointer_of(entry))) gather(pointer_of(entry), element);
            });
        }
    }
    ranges.add(start, end);
    ranges.finish();
}

}  // namespace spmd::check
