// The batch in which the fast path (fast_path.h) collects a site's accesses to elements that are not neighbours.
#pragma once
#include <cstring>

#include "../notes.h"

namespace spmd::check {

// The memory in which a site's accesses need no further check of bounds: a buffer in UB, or a device's GM.
struct AllowedRange {
    uintptr_t start = 0;
    uint64_t bytes = 0;
    const uint8_t* states = nullptr;  // one for each of its bytes (undefined_values.h)
    uint8_t defined_state = 0;
    bool in_ub = false;

    // In UB, the pointer that is indexed must be inside too, unless it is not known and so is 0.
    bool holds(uintptr_t pointer, uintptr_t base, uint32_t element) const
    {
        const uint64_t offset = pointer - start;
        if (offset >= bytes || offset + element > bytes || (pointer & (element - 1)) != 0) return false;
        return !in_ub || base == 0 || base - start < bytes;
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

// An entry is a pointer and a thread in one word. Entries compare as their pointers do.
struct ScatterLog {
    static constexpr uint32_t CAPACITY = 256, THREAD_BITS = 11;
    static_assert(FIRST_UNIT == 1 << THREAD_BITS);

    static uintptr_t pointer_of(uint64_t entry) { return entry >> THREAD_BITS; }
    static uint32_t thread_of(uint64_t entry) { return entry % FIRST_UNIT; }

    // An entry that repeats the last is dropped.
    void add(uintptr_t pointer, uint32_t thread)
    {
        const uint64_t entry = pointer << THREAD_BITS | thread;
        entries[count] = entry;
        count += entry != last_entry ? 1 : 0;
        last_entry = entry;
    }

    AccessSite* site = nullptr;
    AllowedRange allowed;  // empty after FastPath::flush(), so that the site's next access is checked in full
    uint32_t count = 0;
    uint64_t last_entry = 0, entries[CAPACITY];
};

}  // namespace spmd::check
