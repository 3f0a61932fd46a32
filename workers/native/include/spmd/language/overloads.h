// What spmd_ascend/compiler/dialects/address_overloads.py writes around functions that differ only in address spaces.
#pragma once
#include <new>

#include "spmd/language/builtins.h"

#define SPMD_CHOOSES_OVERLOAD SPMD_TAG("chooses-overload")

namespace spmd {

// The first parameter of one overload in a group.
template <int group, int overload>
struct Overload {};

inline bool points_into_gm(const volatile void* address) { return in_gm(address); }
inline bool points_into_ub(const volatile void* address)
{
    return uintptr_t(address) - uintptr_t(spmd_ub) < SPMD_UB_BYTES;
}

}  // namespace spmd
