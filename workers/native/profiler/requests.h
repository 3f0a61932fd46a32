// Counts what the active lanes of a warp ask of GM and UB together.
//
// A load or store takes a step for each line of GM that it touches, or for each word of its busiest subbank of UB. An
// atomic takes a step for each lane that updates its busiest address.
#pragma once
#include "spmd/instructions/profile.h"

namespace spmd::profile {

inline bool is_gm(uint64_t address) { return in_gm(reinterpret_cast<const void*>(address)); }
bool is_shared(uint64_t address);  // in GM, or in the running core's UB

// These leave out lanes whose address is not shared. `frame` is that of a function which the kernel called. They are
// not inlined, because a fiber's frames are copied at each switch and must stay small.
__attribute__((noinline)) void count_access(const void* frame, const WarpAccess& access);
__attribute__((noinline)) void count_atomic(const void* frame, const uint64_t* addresses, uint32_t lanes,
                                            uint64_t bytes, Pipe pipe);

}  // namespace spmd::profile
