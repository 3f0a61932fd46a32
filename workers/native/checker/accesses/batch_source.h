// What the fast path (fast_path.h) knows of a place in the code whose accesses it takes in batches.
#pragma once
#include <cstring>

#include "../entries.h"
#include "../notes.h"

namespace spmd::check {

// The memory in which a site's accesses need no further check of bounds: a buffer in UB, or the reach of a base in GM.
struct AllowedRange {
    uintptr_t start = 0;
    uint64_t bytes = 0;
    const uint8_t* states = nullptr;  // one for each of its bytes (undefined_values.h)
    uint8_t defined_state = 0;
    bool in_ub = false;

    // The base must be inside too, unless it is not known and so is 0.
    bool holds(uintptr_t pointer, uintptr_t base, uint32_t element) const
    {
        const uint64_t offset = pointer - start;
        if (offset >= bytes || offset + element > bytes || (pointer & (element - 1)) != 0) return false;
        return base == 0 || base - start < bytes;
    }

    // For an aligned element. Its states lie in one aligned word, so they are compared at once.
    bool is_defined(uintptr_t pointer, uint32_t element) const
    {
        const uint8_t* first = states + (pointer - start);
        const uintptr_t offset = uintptr_t(first) % 8;
        uint64_t word;
        std::memcpy(&word, first - offset, 8);
        const uint64_t differences = word ^ (defined_state * 0x0101010101010101);
        const uint64_t from_element_on = differences >> (8 * offset);
        return (from_element_on << (64 - 8 * uint64_t(element))) == 0;
    }
};

struct BatchSource {
    static constexpr uint32_t LOG_ENTRIES = 256;

    AccessSite* site = nullptr;
    AllowedRange allowed;  // empty after FastPath::flush(), so that the site's next access is checked in full

    // The pattern of the accesses that have been checked.
    uint64_t last_entry = 0;
    uint64_t step = 0;         // to a neighbour
    uint32_t streak = 0;       // how many times in a row it has taken that step, up to the last entry
    uint32_t last_window = 0;  // how many entries its last window took

    uint64_t window_start = 0;  // the first entry of the open window, or 0
    uint64_t log[LOG_ENTRIES];
};

}  // namespace spmd::check
