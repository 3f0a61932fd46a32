#include "logged_reads.h"

namespace spmd::check {
namespace {

__attribute__((noinline)) void add_range(Footprint& footprint, uint64_t start, uint64_t end, uint32_t block)
{
    constexpr uint64_t LONGEST_RUN = 1 << 30;
    if (end - start < LINE_BYTES) return footprint.add_read_only(start, end - start, block);
    for (; start < end; start += LONGEST_RUN) footprint.add(start, std::min(end - start, LONGEST_RUN), block);
}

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

    // Neighbours are gathered into one range, whichever threads have read them.
    uint64_t start = 0, end = 0;
    const auto gather = [&](uint64_t pointer, uint32_t bytes) __attribute__((always_inline)) {
        if (pointer != end) add_range(footprint, std::exchange(start, pointer), end, block);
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
    add_range(footprint, start, end, block);
}

}  // namespace spmd::check
