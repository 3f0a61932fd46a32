// For the steps of grid-stride loops that several whole warps take at once (spmd_ascend/compiler/simt/whole_warps.py).
// Each count of threads starts at the current warp, and is a multiple of the warp's size.
#pragma once
#include "spmd/simt/regions.h"

namespace spmd {

template <typename T>
__attribute__((always_inline)) inline uint32_t while_evenly_spaced(const T* values, T spacing, uint32_t threads)
{
    using OfWarp = T __attribute__((ext_vector_type(WARP_SIZE), aligned(sizeof(T))));
    constexpr OfWarp LANES = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                              16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    OfWarp wanted = values[0] + LANES * spacing;
    uint32_t count = 0;
    for (; count < threads; count += WARP_SIZE, wanted += T(WARP_SIZE * spacing)) {
        if (__builtin_reduce_or(*reinterpret_cast<const OfWarp*>(values + count) ^ wanted) != 0) break;
    }
    return count;
}

}  // namespace spmd

// The threads that differ only in threadIdx.x, or none if the current warp is not whole. Sets threadIdx for the first.
SPMD_HOOK uint32_t spmd_whole_warps_in_row(spmd::Regions* regions) noexcept
{
    if (regions->active != ~0u) return 0;
    spmd_regions_enter_lane(regions, spmd_regions_first(regions), ~0u);
    return (spmd_blockDim.x - spmd_threadIdx.x) / spmd::WARP_SIZE * spmd::WARP_SIZE;
}

// Those of the threads that are at the current region.
SPMD_HOOK uint32_t spmd_whole_warps_ready(spmd::Regions* regions, uint32_t threads) noexcept
{
    return spmd::while_evenly_spaced<uint8_t>(regions->states + spmd_regions_first(regions), 0, threads);
}

// Those of the threads in which a variable goes up by `spacing` from each to the next. `values` starts at the first's.
SPMD_HOOK uint32_t spmd_whole_warps_spaced_32(const uint32_t* values, uint32_t spacing, uint32_t threads) noexcept
{
    return spmd::while_evenly_spaced<uint32_t>(values, spacing, threads);
}

SPMD_HOOK uint32_t spmd_whole_warps_spaced_64(const uint64_t* values, uint32_t spacing, uint32_t threads) noexcept
{
    return spmd::while_evenly_spaced<uint64_t>(values, spacing, threads);
}

// The step was the whole turn of each of those warps.
SPMD_HOOK void spmd_whole_warps_stepped(spmd::Regions* regions, uint32_t threads) noexcept
{
    regions->warp += threads / spmd::WARP_SIZE;
    regions->has_moved = false;
    regions->has_strided = true;
}
