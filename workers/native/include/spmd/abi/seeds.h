// What seeded device code shares with the engine. engine/schedule.h says how a seed picks an order.
#pragma once
#include <stdint.h>

#include "spmd/abi/generated.h"

namespace spmd {

// The latest plain stores of a core's threads to GM, which other cores do not see yet (engine/late_stores.h).
struct LateStores {
    static constexpr uint32_t CAPACITY = 128, WIDEST = 16;

    // `other` is the value that GM does not have at the moment: the old one while this core runs.
    struct Store {
        char* address;
        uint64_t bytes;
        char other[WIDEST];
    };

    uint64_t late_sites = 0;  // a bit for each site, modulo 64
    uint64_t count = 0;       // since the last fence. Each store takes the place of the one CAPACITY before it
    Store stores[CAPACITY];
};

// A bit for each byte of a line of the SIMT DCache.
using LineMask = uint64_t;

// What a core's threads have loaded from GM or stored to it (spmd/simt/seeded_cache.h).
struct CachedLines {
    // The device's lines have 128 bytes. But an allocation is aligned to only 64, so which two halves make one line is
    // not known. A load therefore brings in one half, and a refresh drops the halves on both sides too.
    static constexpr uint32_t PLACE_BITS = 9, LINE_BYTES = 64;

    static uint32_t place_of(uint64_t number) { return number * 0x9E3779B97F4A7C15 >> (64 - PLACE_BITS); }

    // For one byte or more, within one line.
    static LineMask mask_of(uint64_t address, uint32_t bytes)
    {
        return ~LineMask(0) >> (LINE_BYTES - bytes) << address % LINE_BYTES;
    }

    void drop_all() { __builtin_memset(numbers, 0, sizeof numbers); }

    bool is_on = false;
    uint64_t numbers[1 << PLACE_BITS] = {};  // each is an address divided by LINE_BYTES, or 0 for no line
    LineMask held[1 << PLACE_BITS];
    alignas(LINE_BYTES) char lines[1 << PLACE_BITS][LINE_BYTES];
};

// The order in which a block's warps get their turns, and the lanes of a warp theirs. Warps go up or down from any
// start: either of two can be first, and the host's prefetcher can still follow their accesses.
struct WarpOrder {
    uint32_t start = 0;
    bool descends = false;
    uint32_t lane_flips = 0;  // turn n goes to lane n ^ lane_flips
    uint64_t held = 0;        // a bit for each warp that gets no turn (engine/holds.h)

    uint32_t warp_at(uint32_t turn, uint32_t warps) const
    {
        const uint32_t place = start + turn < warps ? start + turn : start + turn - warps;
        return descends ? warps - 1 - place : place;
    }

    bool is_held(uint32_t warp) const { return held >> warp & 1; }

    // Moves the bit of each lane to that of its turn.
    uint32_t turns_of(uint32_t lanes) const
    {
        constexpr uint32_t LOWER_HALVES[] = {0x55555555, 0x33333333, 0x0F0F0F0F, 0x00FF00FF, 0x0000FFFF};
        for (uint32_t bit = 0; bit < 5; ++bit) {
            const uint32_t shift = lane_flips & 1u << bit;
            lanes = (lanes & LOWER_HALVES[bit]) << shift | (lanes & ~LOWER_HALVES[bit]) >> shift;
        }
        return lanes;
    }
};

struct SeededCore {
    int32_t* countdowns = nullptr;  // the launch's: for each site, the arrivals that pass before the engine is asked
    WarpOrder warps;
    volatile uint32_t thread = 0;   // that the loops are running, for the report of a fault
    bool loops_are_paused = false;  // they have returned before their threads have ended
    bool overtakes = false;         // in SIMD VFs (engine/overtaking.h)
    LateStores late;
    CachedLines cached;
};

}  // namespace spmd

extern "C" {
#pragma clang attribute push(__attribute__((nomerge)), apply_to = function)

// A switch point of the scalar unit or of a fiber.
void spmd_may_switch(uint32_t site) noexcept;

// For threads that run as loops. A lane asks the first when a site's countdown has run out, and that changes
// nothing else that device code can see. If any lane has paused, the warp then tells the second, which returns whether
// the core's turn is over.
__attribute__((cold)) bool spmd_lane_must_pause(int32_t* countdowns, uint32_t site) noexcept;
bool spmd_warp_has_paused(uint32_t warp) noexcept;
void spmd_shuffle_warps() noexcept;

#pragma clang attribute pop
}
