// The engine's calls for the ways in which blocks hand data to each other.
#pragma once
#include <stdint.h>

extern "C" {
#pragma clang attribute push(__attribute__((nomerge)), apply_to = function)

// See engine/data_barrier.h. The second is only for a seed, and comes just before its store.
void spmd_data_barrier(bool for_gm) noexcept;
void spmd_before_uncached_store(void* address, uint64_t bytes) noexcept;

// For a checked build. The hardware SyncAll calls the first, and the software SyncAll the second, before and after.
void spmd_check_sync_all_flags() noexcept;
void spmd_check_workspace(const void* workspace, uint64_t bytes, bool arrives) noexcept;

#pragma clang attribute pop
}
