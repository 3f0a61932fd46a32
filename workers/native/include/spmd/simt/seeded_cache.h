// Under a seed, threads' plain loads of GM may go through a DCache, so that they can be stale.
//
// Method. spmd_ascend/compiler/instrument/pipe_order.py has each plain load ask where to read, which may be a copy of
// its line. A store or an atomic of any of the core's threads drops the line, so the cache is coherent among them.
// Each block starts with an empty cache.
//
// Source. How the cache behaves follows from the vendor's manual. The method is our own.
//
// What it can miss. It is as small as the smallest DCache, and each line has one place in it. A load of an object
// that lies in two lines passes it.
#pragma once
#include "spmd/instructions/cluster.h"
#include "spmd/instructions/pipe_order.h"

SPMD_HOOK const void* spmd_cached_source(const char* address, uint64_t bytes) noexcept
{
    using Cache = spmd::CachedLines;
    Cache& cache = spmd_seeded->cached;
    const uint64_t number = uintptr_t(address) / Cache::LINE_BYTES, offset = uintptr_t(address) % Cache::LINE_BYTES;
    if (!spmd::may_be_gm(address) || !cache.is_on || bytes == 0 || offset + bytes > Cache::LINE_BYTES) return address;
    const uint32_t place = Cache::place_of(number);
    if (cache.numbers[place] != number) {
        (void)*static_cast<const volatile char*>(address);  // so that a fault names the program's own address
        __builtin_memcpy(cache.lines[place], address - offset, Cache::LINE_BYTES);
        cache.numbers[place] = number;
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
