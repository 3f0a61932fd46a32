// The elements that one place in a thread loop has accessed, if they are not neighbours (common_accesses.cpp).
#pragma once
#include <cstring>

#include "notes.h"

namespace spmd::check {

// Whether the states of an aligned element all have that value.
inline bool element_is(const uint8_t* states, uint64_t bytes, uint8_t value)
{
    const uintptr_t offset = uintptr_t(states) % 8;
    uint64_t word;
    std::memcpy(&word, states - offset, 8);
    return (word ^ value * 0x0101010101010101) >> 8 * offset << (64 - 8 * bytes) == 0;
}

// A buffer in UB, or a device's GM.
struct Bounds {
    uintptr_t start = 0;
    uint64_t bytes = 0;
    const uint8_t* states = nullptr;
    uint8_t defined = 0;      // the state of a byte that is
    bool binds_base = false;  // whether the pointer that is indexed must be inside too

    bool holds(uintptr_t pointer, uintptr_t base, uint32_t element) const
    {
        const uint64_t offset = pointer - start;
        if (offset >= bytes || offset + element > bytes || (pointer & (element - 1)) != 0) return false;
        return !binds_base || base == 0 || base - start < bytes;
    }

    bool is_defined(uintptr_t pointer, uint32_t element) const
    {
        return element_is(states + (pointer - start), element, defined);
    }
};

struct ScatterLog {
    static constexpr uint32_t MOST_STEPS = 256, THREAD_BITS = 11;
    static_assert(FIRST_UNIT == 1 << THREAD_BITS);

    // Steps compare as their addresses do.
    static uintptr_t pointer_of(uint64_t step) { return step >> THREAD_BITS; }
    static uint32_t thread_of(uint64_t step) { return step % FIRST_UNIT; }

    void add(uintptr_t pointer, uint32_t thread)
    {
        const uint64_t step = pointer << THREAD_BITS | thread;
        steps[count] = step;
        count += std::exchange(last, step) != step;
    }

    Site* site = nullptr;
    Bounds bounds;  // empty while it is closed
    uint32_t count = 0;
    uint64_t last = 0, steps[MOST_STEPS];
};

}  // namespace spmd::check
