// What a profiled build adds to the loops of regions.h: the profiler's order of warps, and its counts.
//
// Warps go in rounds, because what the DCache holds depends on the order of their accesses. A warp steps aside at each
// access, branch and warp operation, as it does on fibers (ThreadBlock::run_warp). Before such a point each lane posts
// a value. After it, one call of the profiler counts for all the active lanes.
#pragma once
#include "spmd/simt/regions.h"

#if SPMD_PROFILED

namespace spmd {

struct CountedRegions : Regions {
    static constexpr uint32_t MOST_WARPS = MOST_THREADS / WARP_SIZE;

    // By thread. The address of an access is in `posted`.
    alignas(32) uint32_t sides[MOST_THREADS];
    uint64_t sizes[MOST_THREADS];
    uint16_t index_x[MOST_THREADS], index_y[MOST_THREADS], index_z[MOST_THREADS];

    // By warp: its earliest region, and the lanes that are there.
    uint8_t region_of[MOST_WARPS];
    uint32_t lanes_of[MOST_WARPS];
    uint64_t this_round, next_round;  // the warps that have a turn to come
    bool has_split;                   // the active lanes take different sides of the branch that they are at

    void start()
    {
        start_apart(thread_count());
        for (uint32_t z = 0, thread = 0; z < spmd_blockDim.z; ++z) {
            for (uint32_t y = 0; y < spmd_blockDim.y; ++y, thread += spmd_blockDim.x) number_row(thread, y, z);
        }
        give_each_warp_a_turn();
    }

    __attribute__((always_inline)) uint8_t next(const StopKind* kinds)
    {
        if (has_moved && goes_on(kinds)) return region_of[warp];
        if (this_round == 0 && !start_round()) return why_none_goes_on();
        warp = __builtin_ctzll(this_round);
        this_round &= this_round - 1;
        active = lanes_of[warp];
        has_moved = true;
        if (kinds[region_of[warp]] == StopKind::Exchange) exchange(warp, active);
        return region_of[warp];
    }

    // The current warp's part of an array.
    template <typename T>
    const T* of_warp(const T* by_thread) const
    {
        return by_thread + warp * WARP_SIZE;
    }

    __attribute__((noinline)) void find_split()
    {
        using Sides = uint32_t __attribute__((ext_vector_type(WARP_SIZE), aligned(4)));
        const uint32_t* own = of_warp(sides);
        has_split = (mask_of(*reinterpret_cast<const Sides*>(own) != own[__builtin_ctz(active)]) & active) != 0;
    }

private:
    void number_row(uint64_t first, uint16_t y, uint16_t z)
    {
        for (uint32_t x = 0; x < spmd_blockDim.x; ++x) {
            index_x[first + x] = x;
            index_y[first + x] = y;
            index_z[first + x] = z;
        }
    }

    // For when all threads are at one region.
    void give_each_warp_a_turn()
    {
        const uint32_t warps = (count + WARP_SIZE - 1) / WARP_SIZE;
        for (uint32_t each = 0; each < MOST_WARPS; ++each) {
            region_of[each] = states[0];
            lanes_of[each] = ~0u;
        }
        lanes_of[warps - 1] >>= -count % WARP_SIZE;
        this_round = ~uint64_t(0) >> (MOST_WARPS - warps);
        next_round = 0;
    }

    __attribute__((noinline)) bool start_round()
    {
        this_round = next_round;
        next_round = 0;
        if (this_round == 0 && release_barrier()) give_each_warp_a_turn();
        return this_round != 0;
    }

    // Finds where the current warp has got to, and returns whether its turn goes on.
    __attribute__((always_inline)) bool goes_on(const StopKind* kinds)
    {
        const WarpStates own = *reinterpret_cast<const WarpStates*>(of_warp(states));
        const uint8_t earliest = region_of[warp] = __builtin_reduce_min(own);
        active = lanes_of[warp] = mask_of(own == earliest);
        if (earliest == REGION_ENDED || kinds[earliest] == StopKind::Barrier) return false;
        if (!steps_aside(kinds[earliest])) return true;
        next_round |= uint64_t(1) << warp;
        return false;
    }

    __attribute__((always_inline)) bool steps_aside(StopKind kind) const
    {
        if (kind != StopKind::Access) return kind == StopKind::Branch || kind == StopKind::Exchange;
        // A pointer may turn out to be to a local variable, and that is no access.
        for (uint32_t rest = active; rest != 0; rest &= rest - 1) {
            const char* address = reinterpret_cast<const char*>(of_warp(posted)[__builtin_ctz(rest)]);
            if (!in_gm(address) && uintptr_t(address) - uintptr_t(spmd_ub) >= SPMD_UB_BYTES) continue;
            __builtin_prefetch(address);  // for the warp's next turn
            __builtin_prefetch(address + 64);
            return true;
        }
        return false;
    }
};

}  // namespace spmd

// These take the place of the hooks of regions.h whose names end alike.

SPMD_HOOK spmd::CountedRegions* spmd_counted_start(bool) noexcept
{
    auto* regions = static_cast<spmd::CountedRegions*>(spmd_thread_array(0, sizeof(spmd::CountedRegions)));
    regions->start();
    return regions;
}

SPMD_HOOK uint8_t spmd_counted_next(spmd::CountedRegions* regions, const spmd::StopKind* kinds) noexcept
{
    return regions->next(kinds);
}

// For the loops over lanes.

SPMD_HOOK uint32_t spmd_counted_lowest_lane(uint32_t lanes) noexcept { return __builtin_ctz(lanes); }

SPMD_HOOK void spmd_counted_enter_thread(spmd::CountedRegions* regions, uint32_t thread) noexcept
{
    spmd_threadIdx = {regions->index_x[thread], regions->index_y[thread], regions->index_z[thread]};
}

SPMD_HOOK bool spmd_counted_condition(spmd::CountedRegions* regions, const uint32_t* thread) noexcept
{
    return regions->sides[*thread] != 0;
}

// For each lane, before a point.

SPMD_HOOK void spmd_counted_post_address(spmd::CountedRegions* regions, const uint32_t* thread,
                                         const void* address) noexcept
{
    regions->posted[*thread] = uintptr_t(address);
}

// For a copy or a fill whose size may differ between the lanes.
SPMD_HOOK void spmd_counted_post_range(spmd::CountedRegions* regions, const uint32_t* thread, const void* address,
                                       uint64_t bytes) noexcept
{
    spmd_counted_post_address(regions, thread, bytes == 0 ? nullptr : address);
    regions->sizes[*thread] = bytes;
}

SPMD_HOOK void spmd_counted_post_side(spmd::CountedRegions* regions, const uint32_t* thread, uint32_t side) noexcept
{
    regions->sides[*thread] = side;
}

// For the warp, after a point.

SPMD_HOOK void spmd_counted_access(spmd::CountedRegions* regions, uint64_t bytes, uint64_t alignment,
                                   uint32_t flags) noexcept
{
    spmd_profile_warp_access({regions->of_warp(regions->posted), nullptr, bytes, alignment, regions->active, flags});
}

SPMD_HOOK void spmd_counted_ranges(spmd::CountedRegions* regions, uint64_t alignment, uint32_t flags) noexcept
{
    const uint64_t *addresses = regions->of_warp(regions->posted), *sizes = regions->of_warp(regions->sizes);
    spmd_profile_warp_access({addresses, sizes, 0, alignment, regions->active, flags});
}

SPMD_HOOK void spmd_counted_atomic(spmd::CountedRegions* regions, uint64_t bytes) noexcept
{
    spmd_profile_warp_atomic(regions->of_warp(regions->posted), regions->active, bytes);
}

SPMD_HOOK void spmd_counted_branch(spmd::CountedRegions* regions) noexcept
{
    regions->find_split();
    spmd_profile_warp_branch(__builtin_popcount(regions->active), regions->has_split);
}

SPMD_HOOK bool spmd_counted_all_take(spmd::CountedRegions* regions, uint32_t side) noexcept
{
    return regions->active == ~0u && !regions->has_split && *regions->of_warp(regions->sides) == side;
}

#endif
