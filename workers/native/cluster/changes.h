// Records which bytes the workers of a node have stored in its copy of GM. spmd/instructions/cluster.h has the rules.
#pragma once
#include <cstdint>

#include "spmd/instructions/cluster.h"
#include "team.h"

namespace spmd::cluster {

// Lists the page, by its number, among those that the next commit looks at.
void note_page(uint64_t page);

// For the engine's own stores.
inline void stored(const void* gm, uint64_t bytes)
{
    if (enabled) mark_stored(gm, bytes);
}

// The same for some bytes of an aligned line of 64.
void stored_in_line(const char* line, uint64_t mask);

}  // namespace spmd::cluster
