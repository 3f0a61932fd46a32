// What a worker on a cluster has changed in its own copy of GM, and how it gets the pages that it lacks.
#pragma once
#include <cstdint>

#include "spmd/instructions/cluster.h"

namespace spmd::cluster {

// False in every other worker.
extern bool enabled;

// For the engine's own stores.
inline void stored(const void* gm, uint64_t bytes)
{
    if (enabled) mark_stored(gm, bytes);
}

// The same for some bytes of an aligned line of 64.
inline void stored_in_line(const char* line, uint64_t mask)
{
    if (!enabled) return;
    mark_stored(line + __builtin_ctzll(mask), 1);
    stored_bits()[(uintptr_t(line) - GM_BASE) / 64] |= mask;
}

// Waits for Python to bring that page in, and returns whether it did. It is safe in a signal handler.
bool request_page(uint64_t address);

}  // namespace spmd::cluster
