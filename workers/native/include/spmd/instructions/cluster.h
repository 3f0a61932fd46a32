// What device code tells a worker on a cluster (native/cluster). In any other build, all of it is empty.
//
// Each node has its own copy of GM, and sends on exactly the bytes that were stored. Comparing with the old bytes
// would not do: two nodes that store to one word would merge into a value that neither stored.
//
// Whenever a worker faults, its node may commit, replace or evict any page. So nothing may fault between the first
// byte of a store and its mark.
#pragma once
#include "spmd/language/builtins.h"

#ifndef SPMD_CLUSTER
#define SPMD_CLUSTER 0
#endif

namespace spmd {

constexpr bool CLUSTER = SPMD_CLUSTER;

constexpr uint8_t WHOLE_WORD = 0xF;

inline uint8_t* word_marks() { return reinterpret_cast<uint8_t*>(MARKS_BASE); }
inline PageNote* page_notes() { return reinterpret_cast<PageNote*>(PAGE_NOTES_BASE); }

// Call it before a store that may take several instructions, of a page's length at most.
__attribute__((always_inline)) inline void prepare_store(const void* gm, uint64_t bytes)
{
    const bool is_one_instruction = bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
    if (!is_one_instruction && uintptr_t(gm) % PAGE_BYTES + bytes > PAGE_BYTES) spmd_reach_pages(gm, bytes);
    asm volatile("" ::: "memory");
}

// Call it after the store, with no other access of GM between. All workers of the node share the marks, so only a
// store of whole words may write them without an atomic instruction.
__attribute__((always_inline)) inline void mark_stored(const void* gm, uint64_t bytes)
{
    const uint64_t offset = uintptr_t(gm) - GM_BASE;
    asm volatile("" ::: "memory");
    const bool is_noted = page_notes()[offset / PAGE_BYTES].is_changed;
    const bool is_in_one_page = bytes == 4 || offset % PAGE_BYTES + bytes <= PAGE_BYTES;
    if (__builtin_expect(is_noted && bytes % 4 == 0 && offset % 4 == 0 && is_in_one_page, true)) {
        __builtin_memset(word_marks() + offset / 4, WHOLE_WORD, bytes / 4);
    } else if (is_noted && bytes < 4 && offset % 4 + bytes <= 4) {
        __atomic_fetch_or(word_marks() + offset / 4, uint8_t(((1 << bytes) - 1) << offset % 4), __ATOMIC_RELAXED);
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

SPMD_HOOK void spmd_will_store(const void* address, uint64_t bytes) noexcept
{
    if (spmd::may_be_gm(address)) spmd::prepare_store(address, bytes);
}

// For the compiler's own atomics, whose rule the engine cannot repeat.
SPMD_HOOK void spmd_will_update(const void* address, uint64_t) noexcept
{
    if (spmd::may_be_gm(address)) spmd_need_one_node();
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
