// A value for each of some ranges of addresses, which do not overlap.
#pragma once
#include <algorithm>
#include <cstdint>
#include <map>

namespace spmd::check {

template <typename Value>
class RangeMap {
public:
    bool empty() const { return ranges.empty(); }
    void clear() { ranges.clear(); }

    // Calls visit(value, bytes) for each range that overlaps this one, with the size of the overlap.
    template <typename Visit>
    void for_each(uint64_t start, uint64_t end, Visit visit) const
    {
        for (auto range = ranges.upper_bound(start); range != ranges.end() && range->second.start < end; ++range) {
            visit(range->second.value, std::min(end, range->first) - std::max(start, range->second.start));
        }
    }

    void erase(uint64_t start, uint64_t end)
    {
        cut_at(start);
        cut_at(end);
        ranges.erase(ranges.upper_bound(start), ranges.upper_bound(end));
    }

    void assign(uint64_t start, uint64_t end, const Value& value)
    {
        erase(start, end);
        if (start < end) ranges[end] = {start, value};
    }

    // Calls change(value) for each part of the range. A part that had no value gets a new one first.
    template <typename Change>
    void update(uint64_t start, uint64_t end, Change change)
    {
        cut_at(start);
        cut_at(end);
        while (start < end) {
            auto range = ranges.upper_bound(start);
            const uint64_t next_start = range == ranges.end() ? end : std::min(end, range->second.start);
            if (next_start > start) range = ranges.insert(range, {next_start, {start, {}}});
            change(range->second.value);
            start = range->first;
        }
    }

private:
    struct Range {
        uint64_t start;
        Value value;
    };

    void cut_at(uint64_t address)
    {
        const auto range = ranges.upper_bound(address);
        if (range == ranges.end() || range->second.start >= address) return;
        ranges.insert(range, {address, range->second});
        range->second.start = address;
    }

    std::map<uint64_t, Range> ranges;  // by their ends
};

}  // namespace spmd::check
