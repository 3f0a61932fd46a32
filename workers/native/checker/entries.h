// Accesses of threads to elements, as the kernel's code logs them: a word for each (access_entry in spmd/abi/engine.h).
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "spmd/abi/engine.h"

namespace spmd::check {

inline uintptr_t pointer_of(uint64_t entry) { return entry / FIRST_UNIT; }
inline uint32_t thread_of(uint64_t entry) { return entry % FIRST_UNIT; }

// The bytes from the lowest element to the end of the highest, for entries of GM. Read as doubles, those are normal
// numbers in the same order, which SSE2 can compare two at a time.
inline std::pair<uintptr_t, uintptr_t> extent_of(const uint64_t* begin, const uint64_t* end, uint32_t element)
{
    constexpr int GROUP = 8;
    using Doubles = double __attribute__((vector_size(GROUP * sizeof(double))));
    using Words = uint64_t __attribute__((vector_size(sizeof(Doubles))));
    uint64_t lowest = *begin, highest = *begin;
    if (end - begin >= GROUP) {
        Doubles group;
        std::memcpy(&group, begin, sizeof group);
        Doubles lows = group, highs = group;
        for (; end - begin >= GROUP; begin += GROUP) {
            std::memcpy(&group, begin, sizeof group);
            lows = lows < group ? lows : group;
            highs = highs > group ? highs : group;
        }
        lowest = __builtin_reduce_min(Words(lows));
        highest = __builtin_reduce_max(Words(highs));
    }
    for (; begin != end; ++begin) {
        lowest = std::min(lowest, *begin);
        highest = std::max(highest, *begin);
    }
    return {pointer_of(lowest), pointer_of(highest) + element};
}

// Whether entries that are `step` apart are of neighbouring elements, and by one thread or by neighbouring threads.
inline bool is_step_to_neighbour(uint64_t step, uint32_t element) { return step - access_entry(element, 0) <= 1; }

// Entries that are evenly spaced. A step downwards wraps around.
struct Progression {
    uint64_t first, step;
    uint32_t count;

    uint64_t at(uint32_t index) const { return first + index * step; }
    uint64_t last() const { return at(count - 1); }

    bool is_of_neighbours(uint32_t element) const
    {
        return is_step_to_neighbour(step, element) && thread_of(first) + thread_of(step) * count <= FIRST_UNIT;
    }
};

// Cuts the entries into progressions of at least SHORTEST, and the rest. In their order, it calls
// on_progression(progression) for the first kind and on_others(begin, end) for the second. Entries that have no pattern
// cost one probe for a group.
template <uint32_t SHORTEST, typename OnProgression, typename OnOthers>
__attribute__((always_inline)) inline void split_entries(const uint64_t* begin, const uint64_t* end,
                                                         OnProgression on_progression, OnOthers on_others)
{
    const uint64_t* others = begin;
    for (const uint64_t* at = begin; end - at >= SHORTEST;) {
        Progression found{at[0], at[1] - at[0], 2};
        if (at[SHORTEST - 1] == found.at(SHORTEST - 1)) {
            while (at + found.count != end && at[found.count] == found.at(found.count)) ++found.count;
        }
        if (found.count < SHORTEST) {
            at += SHORTEST;
            continue;
        }
        if (others != at) on_others(others, at);
        on_progression(found);
        others = at += found.count;
    }
    if (others != end) on_others(others, end);
}

}  // namespace spmd::check
