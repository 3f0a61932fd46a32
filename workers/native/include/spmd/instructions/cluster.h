// What device code tells a worker on a cluster (native/cluster). In any other build, all of it is empty.
//
// Such a worker has its own copy of GM, and sends on exactly the bytes that were stored. Comparing with the old bytes
// would not do: two nodes that store to one word would merge into a value that neither stored.
#pragma once
#include "spmd/language/builtins.h"

#ifndef SPMD_CLUSTER
#define SPMD_CLUSTER 0
#endif

namespace spmd {

constexpr bool CLUSTER = SPMD_CLUSTER;

// A bit for each byte of GM, and then a flag for each page that has any set.
inline uint64_t* stored_bits() { return reinterpret_cast<uint64_t*>(MARKS_BASE); }
inline bool* stored_pages() { return reinterpret_cast<bool*>(MARKS_BASE + GM_SPAN / 8); }

// Call it after the store, with no other access of GM between: any access may have the page sent on and evicted.
__attribute__((always_inline)) inline void mark_stored(const void* gm, uint64_t bytes)
{
    const uint64_t offset = uintptr_t(gm) - GM_BASE;
    asm volatile("" ::: "memory");
    if (bytes < 64 && offset % 64 + bytes <= 64 && stored_pages()[offset / PAGE_BYTES]) {
        stored_bits()[offset / 64] |= ((uint64_t(1) << bytes) - 1) << offset % 64;
    } else {
        spmd_mark_stored(gm, bytes);
    }
    asm volatile("" ::: "memory");
}

// Whether a pointer is to GM. Folding that away for objects on the stack lets the optimiser keep them in registers.
__attribute__((always_inline)) inline bool may_be_gm(const void* address) noexcept
{
    return __builtin_object_size(address, 0) == size_t(-1) && in_gm(address);
}

}  // namespace spmd

#if SPMD_CLUSTER

SPMD_HOOK void spmd_will_store(const void* address) noexcept
{
    if (spmd::may_be_gm(address)) asm volatile("" ::: "memory");
}

// For the compiler's own atomics, whose rule the engine cannot repeat.
SPMD_HOOK void spmd_will_update(const void* address) noexcept
{
    if (spmd::may_be_gm(address)) spmd_need_one_worker();
}

SPMD_HOOK void spmd_has_stored(const void* address, uint64_t bytes) noexcept
{
    if (spmd::may_be_gm(address)) spmd::mark_stored(address, bytes);
}

SPMD_HOOK void spmd_marked_copy(void* to, const void* from, size_t bytes) noexcept
{
    if (spmd::may_be_gm(to)) {
        spmd_copy_to_gm(to, from, bytes);
    } else {
        __builtin_memmove(to, from, bytes);
    }
}

SPMD_HOOK void spmd_marked_fill(void* to, uint8_t value, size_t bytes) noexcept
{
    if (spmd::may_be_gm(to)) {
        spmd_fill_gm(to, value, bytes);
    } else {
        __builtin_memset(to, value, bytes);
    }
}

#endif
