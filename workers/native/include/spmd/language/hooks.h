// Small functions that the compiler passes insert into device code.
#pragma once
#include "spmd/instructions/cluster.h"
#include "spmd/instructions/shadows.h"
#include "spmd/language/builtins.h"

// Runs every thread of a block to its end, in turn: right only where no thread waits for another.
SPMD_HOOK void spmd_thread_loop(spmd::Work thread, const void* arguments) noexcept
{
    const dim3 threads = spmd_blockDim;

    for (unsigned z = 0; z < threads.z; ++z) {
        for (unsigned y = 0; y < threads.y; ++y) {
            for (unsigned x = 0; x < threads.x; ++x) {
                spmd_threadIdx.x = x;
                spmd_threadIdx.y = y;
                spmd_threadIdx.z = z;
                thread(arguments);
            }
        }
    }
}

// The same, for threads that have loops of different lengths (spmd_ascend/compiler/passes/ragged_rows.py).
SPMD_HOOK void spmd_rolled_thread_loop(spmd::Work thread, const void* arguments) noexcept
{
    const dim3 threads = spmd_blockDim;

    for (unsigned z = 0; z < threads.z; ++z) {
        for (unsigned y = 0; y < threads.y; ++y) {
#pragma clang loop unroll(disable)
            for (unsigned x = 0; x < threads.x; ++x) {
                spmd_threadIdx.x = x;
                spmd_threadIdx.y = y;
                spmd_threadIdx.z = z;
                thread(arguments);
            }
        }
    }
}

// Takes the place of the C library's __assert_fail.
SPMD_HOOK void spmd_assert(const char* text, const char*, unsigned, const char*) noexcept
{
    spmd_assert_fail(text, spmd::thread_id());
}

// Takes the place of memcmp, whose reads the passes would not see. It has no early exit, so it is not taken for a
// polling loop.
SPMD_HOOK SPMD_INSTRUMENTED int spmd_compare_bytes(const uint8_t* a, const uint8_t* b, size_t bytes) noexcept
{
    int first_difference = 0;
    for (size_t i = 0; i < bytes; ++i) first_difference += (first_difference == 0) * (a[i] - b[i]);
    return first_difference;
}

SPMD_HOOK char* spmd_ub_variable(uint64_t index) noexcept { return spmd_ub + spmd_static_offsets[index]; }

// A scalar load reads from what this returns; `spare` has room for the value.
SPMD_HOOK const void* spmd_scalar_source(const void* address, void* spare, size_t bytes) noexcept
{
    if (!spmd::may_be_gm(address)) return address;
    spmd_cache_read(spare, address, bytes);
    return spare;
}

// A scalar store writes to what the first returns, and then calls the second.
SPMD_HOOK void* spmd_scalar_target(void* address, void* spare) noexcept
{
    return spmd::may_be_gm(address) ? spare : address;
}

SPMD_HOOK void spmd_scalar_stored(void* address, const void* spare, size_t bytes) noexcept
{
    if (spmd::may_be_gm(address)) spmd_cache_write(address, spare, bytes);
}

SPMD_HOOK void spmd_scalar_copy(void* to, const void* from, size_t bytes) noexcept
{
    if (spmd::may_be_gm(to)) {
        spmd_cache_write(to, from, bytes);
    } else if (spmd::may_be_gm(from)) {
        spmd_cache_read(to, from, bytes);
    } else {
        __builtin_memmove(to, from, bytes);
    }
}

SPMD_HOOK void spmd_scalar_fill(void* to, uint8_t value, size_t bytes) noexcept
{
    if (spmd::may_be_gm(to)) {
        for (size_t i = 0; i < bytes; ++i) spmd_cache_write(static_cast<char*>(to) + i, &value, 1);
    } else {
        __builtin_memset(to, value, bytes);
    }
}

// Around a store in a polling loop: did it change anything?
SPMD_HOOK uint64_t spmd_before_store(const void* address, size_t bytes) noexcept
{
    uint64_t old = 0;
    if (bytes <= sizeof old) __builtin_memcpy(&old, address, bytes);
    return old;
}

SPMD_HOOK void spmd_after_store(const void* address, size_t bytes, uint64_t old) noexcept
{
    spmd_changed |= bytes > sizeof old || old != spmd_before_store(address, bytes);
}
