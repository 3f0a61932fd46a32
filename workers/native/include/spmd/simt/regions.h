// What the loops that spmd_ascend/compiler/simt/fission.py makes of a block's threads need at run time.
#pragma once
#include "spmd/instructions/checks.h"

namespace spmd {

// The regions are numbered in source order, and a thread's state is the one that it runs next.
struct Regions {
    static constexpr uint32_t MOST_THREADS = 2048;
    using WarpStates = uint8_t __attribute__((ext_vector_type(WARP_SIZE)));
    using Bits = bool __attribute__((ext_vector_type(WARP_SIZE)));

    alignas(32) uint8_t states[MOST_THREADS];
    uint64_t posted[MOST_THREADS];
    Exchange exchanges[MOST_THREADS / WARP_SIZE];
    const dim3* indices;
    uint64_t released;  // the warps that have yet to leave a complete barrier
    uint32_t count, warp, active;
    bool has_moved, has_strided;

    void exchange(uint32_t warp, uint32_t lanes)
    {
        using Values = uint64_t __attribute__((ext_vector_type(WARP_SIZE), aligned(8)));
        const Values values = *reinterpret_cast<const Values*>(posted + warp * WARP_SIZE);
        Exchange& all = exchanges[warp];
        *reinterpret_cast<Values*>(all.values) = __builtin_bit_cast(Bits, lanes) ? values : Values(INACTIVE_LANE);
        all.active = lanes;
        all.nonzero = mask_of(values != 0) & lanes;
        all.is_reduced = false;
    }

    template <typename Truths>
    static uint32_t mask_of(const Truths& truths)
    {
        return __builtin_bit_cast(uint32_t, __builtin_convertvector(truths, Bits));
    }

    void start_apart(uint32_t threads)
    {
        count = threads;
        __builtin_memset(states, 0, count);
        __builtin_memset(states + count, REGION_ENDED, -count % WARP_SIZE);
        released = warp = 0;
        has_moved = has_strided = false;
    }

    // A warp runs until it is at a barrier, has ended, or has taken one step of a grid-stride loop.
    uint8_t next(const StopKind* kinds)
    {
        while (true) {
            for (; warp * WARP_SIZE < count; ++warp, has_moved = false) {
                if (const uint8_t region = start_region(kinds); region != REGION_ENDED) return region;
            }
            warp = 0;
            if (!take_another_stride() && !release_barrier()) return why_none_goes_on();
        }
    }

protected:
    // Makes the lanes at the current warp's earliest region active. Returns REGION_ENDED if its turn is over.
    __attribute__((always_inline)) uint8_t start_region(const StopKind* kinds)
    {
        const WarpStates own = *reinterpret_cast<const WarpStates*>(states + warp * WARP_SIZE);
        const uint8_t earliest = __builtin_reduce_min(own);
        if (earliest == REGION_ENDED) return REGION_ENDED;
        if (kinds[earliest] == StopKind::Barrier && !(released >> warp & 1)) return REGION_ENDED;
        if (kinds[earliest] == StopKind::Stride && has_moved) {
            has_strided = true;
            return REGION_ENDED;
        }
        active = mask_of(own == earliest);
        released &= ~(uint64_t(1) << warp);
        has_moved = true;
        if (kinds[earliest] == StopKind::Exchange) exchange(warp, active);
        return earliest;
    }

    // The rest is for when each warp has had a turn.

    bool take_another_stride()
    {
        const bool is_wanted = has_strided;
        has_strided = false;
        return is_wanted;
    }

    bool all_states_are_equal() const
    {
        uint8_t differences = 0;
        for (uint32_t thread = 0; thread < count; ++thread) differences |= states[thread] ^ states[0];
        return differences == 0;
    }

    bool release_barrier()
    {
        if (states[0] == REGION_ENDED || !all_states_are_equal()) return false;
        released = ~uint64_t(0);
        if constexpr (CHECKED) spmd_check_barrier();
        return true;
    }

    uint8_t why_none_goes_on() const { return all_states_are_equal() ? REGION_ENDED : REGION_STUCK; }
};

}  // namespace spmd

SPMD_HOOK spmd::Regions* spmd_regions_start(bool together) noexcept
{
    auto& regions = *static_cast<spmd::Regions*>(spmd_thread_array(0, sizeof(spmd::Regions)));
    regions.count = spmd::thread_count();
    if (together) return &regions;
    regions.start_apart(regions.count);
    regions.indices = spmd_thread_indices();
    return &regions;
}

SPMD_HOOK void spmd_regions_post(spmd::Regions* regions, const uint32_t* thread, uint64_t value) noexcept
{
    regions->posted[*thread] = value;
}

SPMD_HOOK const spmd::Exchange* spmd_regions_received(spmd::Regions* regions, const uint32_t* thread) noexcept
{
    return regions->exchanges + *thread / spmd::WARP_SIZE;
}

// For threads that are all together.
SPMD_HOOK uint32_t spmd_regions_rows() noexcept { return spmd_blockDim.y * spmd_blockDim.z; }

SPMD_HOOK void spmd_regions_enter_row(uint32_t row) noexcept
{
    spmd_threadIdx.y = row == 0 ? 0 : row % spmd_blockDim.y;
    spmd_threadIdx.z = row == 0 ? 0 : row / spmd_blockDim.y;
}

SPMD_HOOK void spmd_regions_barrier() noexcept
{
    if constexpr (spmd::CHECKED) spmd_check_barrier();
}

SPMD_HOOK void spmd_regions_exchange(spmd::Regions* regions) noexcept
{
    for (uint32_t first = 0; first < regions->count; first += spmd::WARP_SIZE) {
        const uint32_t left = regions->count - first;
        regions->exchange(first / spmd::WARP_SIZE, left < spmd::WARP_SIZE ? (1u << left) - 1 : ~0u);
    }
}

// For threads that may diverge.
SPMD_HOOK uint8_t spmd_regions_next(spmd::Regions* regions, const spmd::StopKind* kinds) noexcept
{
    return regions->next(kinds);
}

SPMD_HOOK uint32_t spmd_regions_active(spmd::Regions* regions) noexcept { return regions->active; }
SPMD_HOOK uint32_t spmd_regions_first(spmd::Regions* regions) noexcept { return regions->warp * spmd::WARP_SIZE; }

SPMD_HOOK uint32_t spmd_regions_enter_lane(spmd::Regions* regions, uint32_t first, uint32_t left) noexcept
{
    const uint32_t thread = first ^ __builtin_ctz(left);  // a seed flips bits of `first`, to permute the lanes
    spmd_threadIdx.x = regions->indices[thread].x;
    spmd_threadIdx.y = regions->indices[thread].y;
    spmd_threadIdx.z = regions->indices[thread].z;
    return thread;
}

SPMD_HOOK void spmd_regions_park(spmd::Regions* regions, uint32_t thread, const uint8_t* state) noexcept
{
    regions->states[thread] = *state;
}

SPMD_HOOK void spmd_regions_stuck(spmd::Regions* regions, const spmd::StopKind* kinds) noexcept
{
    spmd_threads_stuck(regions->states, kinds);
}
