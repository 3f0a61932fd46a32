// Under a seed, threads' plain loads of GM may go through a DCache, so that they can be stale.
//
// Method. spmd_ascend/compiler/instrument/pipe_order.py has each plain load ask where to read, which may be a copy of
// its line. A plain store goes to that copy too, and any other store or atomic of the core's threads drops the line. So
// the cache is coherent among them. Each block starts with an empty cache.
//
// Source. How the cache behaves follows from the vendor's manual. The method is our own.
//
// What it can miss. It is as small as the smallest DCache, and each line has one place in it. A load of an object
// that lies in two lines passes it.
#pragma once
#include "spmd/instructions/cluster.h"
#include "spmd/instructions/pipe_order.h"

namespace spmd {

__attribute__((always_inline)) inline bool goes_through_dcache(const void* address, uint64_t bytes)
{
    const uint64_t end = uintptr_t(address) % CachedLines::LINE_BYTES + bytes;
    return may_be_gm(address) && spmd_seeded->cached.is_on && bytes != 0 && end <= CachedLines::LINE_BYTES;
}

}  // namespace spmd

SPMD_HOOK const void* spmd_cached_source(const char* address, uint64_t bytes) noexcept
{
    using Cache = spmd::CachedLines;
    if (!spmd::goes_through_dcache(address, bytes)) return address;
    Cache& cache = spmd_seeded->cached;
    const uint64_t number = uintptr_t(address) / Cache::LINE_BYTES, offset = uintptr_t(address) % Cache::LINE_BYTES;
    const uint32_t place = Cache::place_of(number);
    if (cache.numbers[place] != number || (Cache::mask_of(offset, bytes) & ~cache.held[place]) != 0) {
        (void)*static_cast<const volatile char*>(address);  // so that a fault names the program's own address
        __builtin_memcpy(cache.lines[place], address - offset, Cache::LINE_BYTES);
        cache.numbers[place] = number;
        cache.held[place] = ~spmd::LineMask(0);
    }
    return cache.lines[place] + offset;
}

SPMD_HOOK void spmd_drop_cached(const void* address, uint64_t bytes) noexcept
{
    using Cache = spmd::CachedLines;
    Cache& cache = spmd_seeded->cached;
    if (!spmd::may_be_gm(address) || !cache.is_on) return;
    if (uintptr_t(address) % Cache::LINE_BYTES + bytes > Cache::LINE_BYTES) return cache.drop_all();
    const uint64_t number = uintptr_t(address) / Cache::LINE_BYTES;
    if (cache.numbers[Cache::place_of(number)] == number) cache.numbers[Cache::place_of(number)] = 0;
}

// After a plain store.
SPMD_HOOK void spmd_cache_stored(const char* address, uint64_t bytes) noexcept
{
    using Cache = spmd::CachedLines;
    if (!spmd::goes_through_dcache(address, bytes)) return spmd_drop_cached(address, bytes);
    Cache& cache = spmd_seeded->cached;
    const uint64_t number = uintptr_t(address) / Cache::LINE_BYTES, offset = uintptr_t(address) % Cache::LINE_BYTES;
    const uint32_t place = Cache::place_of(number);
    if (cache.numbers[place] != number) cache.held[place] = 0;
    cache.numbers[place] = number;
    cache.held[place] |= Cache::mask_of(offset, bytes);
    __builtin_memcpy(cache.lines[place] + offset, address, bytes);
}
