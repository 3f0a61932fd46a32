// What a seeded build adds to the loops of regions.h: the seed's order of warps and lanes, pauses, and late stores.
//
// A lane can pause at a switch point in the middle of a region. It keeps that region as its state, and its warp takes
// no other region until all such lanes have finished this one. So warp operations see the lanes that they would with
// no seed. When no warp can go on, the loops return to the engine, which calls them again later.
#pragma once
#include "spmd/simt/regions.h"

namespace spmd {

struct SeededRegions : Regions {
    uint16_t paused_at[MOST_THREADS];  // a region's pauses are numbered from 1
    uint32_t paused_lanes[MOST_THREADS / WARP_SIZE];
    uint32_t turn;
    bool is_resuming;  // the active lanes go on from pauses

    __attribute__((always_inline)) uint8_t next(const StopKind* kinds)
    {
        if (paused_lanes[warp] != 0 && has_moved && spmd_warp_has_paused(warp)) return pause_loops();
        const WarpOrder& order = spmd_seeded->warps;
        const uint32_t warps = (count + WARP_SIZE - 1) / WARP_SIZE;
        while (true) {
            for (; turn < warps; ++turn, has_moved = false) {
                warp = order.warp_at(turn, warps);
                if (order.is_held(warp)) continue;
                is_resuming = paused_lanes[warp] != 0;
                if (is_resuming) return resume_warp();
                if (const uint8_t region = start_region(kinds); region != REGION_ENDED) return region;
            }
            turn = 0;
            if (take_another_stride()) continue;
            if (order.held != 0) return pause_loops();
            if (!release_barrier()) return why_none_goes_on();
            spmd_shuffle_warps();
        }
    }

private:
    uint8_t resume_warp()
    {
        active = paused_lanes[warp];
        paused_lanes[warp] = 0;
        has_moved = true;
        return states[warp * WARP_SIZE + __builtin_ctz(active)];
    }

    uint8_t pause_loops()
    {
        spmd_seeded->loops_are_paused = true;
        return REGION_ENDED;
    }
};

}  // namespace spmd

// These take the place of the hooks of regions.h whose names end alike.

SPMD_HOOK spmd::SeededRegions* spmd_seeded_start(bool) noexcept
{
    auto& regions = *static_cast<spmd::SeededRegions*>(spmd_thread_array(0, sizeof(spmd::SeededRegions)));
    if (!spmd_seeded->loops_are_paused) {
        regions.start_apart(spmd::thread_count());
        __builtin_memset(regions.paused_lanes, 0, sizeof regions.paused_lanes);
    }
    spmd_seeded->loops_are_paused = false;
    regions.indices = spmd_thread_indices();
    regions.turn = 0;
    regions.has_moved = regions.has_strided = false;
    return &regions;
}

SPMD_HOOK uint8_t spmd_seeded_next(spmd::SeededRegions* regions, const spmd::StopKind* kinds) noexcept
{
    return regions->next(kinds);
}

SPMD_HOOK uint32_t spmd_seeded_active(spmd::SeededRegions* regions) noexcept
{
    return regions->active == ~0u ? ~0u : spmd_seeded->warps.turns_of(regions->active);
}

SPMD_HOOK uint32_t spmd_seeded_first(spmd::SeededRegions* regions) noexcept
{
    return regions->warp * spmd::WARP_SIZE + spmd_seeded->warps.lane_flips;
}

SPMD_HOOK uint32_t spmd_seeded_enter_lane(spmd::SeededRegions* regions, uint32_t first, uint32_t left) noexcept
{
    const uint32_t thread = spmd_regions_enter_lane(regions, first, left);
    spmd_seeded->thread = thread;
    return thread;
}

// Pauses.

SPMD_HOOK int32_t* spmd_seeded_countdowns() noexcept { return spmd_seeded->countdowns; }

SPMD_HOOK bool spmd_seeded_must_pause(int32_t* countdowns, uint32_t site) noexcept
{
    return __builtin_expect(--countdowns[site] < 0, false) && spmd_lane_must_pause(countdowns, site);
}

SPMD_HOOK void spmd_seeded_pause(spmd::SeededRegions* regions, uint32_t thread, uint32_t pause) noexcept
{
    regions->paused_at[thread] = pause;
    regions->paused_lanes[thread / spmd::WARP_SIZE] |= 1u << thread % spmd::WARP_SIZE;
}

// 0 if the thread is at the start of its region.
SPMD_HOOK uint32_t spmd_seeded_paused_at(spmd::SeededRegions* regions, uint32_t thread) noexcept
{
    return __builtin_expect(regions->is_resuming, false) ? regions->paused_at[thread] : 0;
}

// Late stores. Fibers use these too.

// An object that is wider than a vector of four words is never late.
SPMD_HOOK void spmd_before_late_store(char* address, uint64_t bytes, uint32_t site) noexcept
{
    using spmd::LateStores;
    LateStores& late = spmd_seeded->late;
    if (bytes > LateStores::WIDEST || !(late.late_sites >> site % 64 & 1) || !spmd::may_be_gm(address)) return;
    LateStores::Store& store = late.stores[late.count++ % LateStores::CAPACITY];
    store.address = address;
    store.bytes = bytes;
    __builtin_memcpy(store.other, address, bytes);
}

SPMD_HOOK void spmd_publish_stores() noexcept
{
    if (spmd_seeded != nullptr) spmd_seeded->late.count = 0;
}
