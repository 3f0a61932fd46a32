// A model of the SIMT data cache. The manual gives its size and its line, but no policy: this one is fully
// associative, and evicts the line that was used least recently.
//
// The slots for lines form a ring in the order of their use, with the empty ones oldest. A chained hash table finds the
// slot of a line.
#pragma once
#include <cstdint>

#include "spmd/abi/engine.h"

namespace spmd::profile {

class DCache {
public:
    // `capacity` is in lines.
    explicit DCache(uint32_t capacity)
    {
        for (Index slot = 1; slot <= capacity; ++slot) join_ring_behind(NONE, slot);
    }

    // Uses each line in turn, and returns how many of them were there.
    uint64_t use(const uint64_t* lines, uint64_t count)
    {
        if (slots[NONE].newer == NONE) return 0;
        for (uint64_t i = 0; i < count; ++i) __builtin_prefetch(&slots[buckets[bucket_of(lines[i])]]);
        uint64_t hits = 0;
        for (uint64_t i = 0; i < count; ++i) hits += use(lines[i]);
        return hits;
    }

    void drop(uint64_t line)
    {
        const Index slot = slot_of(line);
        if (slot == NONE) return;
        take_out(slot);
        slots[slot] = {};
        join_ring_behind(slots[NONE].newer, slot);
    }

    void drop_all()
    {
        while (slots[NONE].older != NONE && slots[slots[NONE].older].line != NO_LINE)
            drop(slots[slots[NONE].older].line);
    }

private:
    using Index = uint16_t;
    static constexpr uint32_t BUCKET_BITS = 12, BUCKETS = 1 << BUCKET_BITS;
    static constexpr uint64_t NO_LINE = UINT64_MAX;

    // This slot ends each bucket, and closes the ring: its `older` is the newest slot, and its `newer` the oldest.
    static constexpr Index NONE = 0;

    struct Slot {
        uint64_t line = NO_LINE;
        Index newer = NONE, older = NONE, next_in_bucket = NONE, bucket = BUCKETS;
    };

    // Neighbouring lines get neighbouring buckets, so those of one array seldom collide.
    static Index bucket_of(uint64_t line)
    {
        return (line + (line / BUCKETS * 0x9E3779B97F4A7C15 >> (64 - BUCKET_BITS))) % BUCKETS;
    }

    // A hit is handled as the eviction of the line by itself. The host then has no branch to mispredict.
    bool use(uint64_t line)
    {
        const Index found = slot_of(line), oldest = slots[NONE].newer, bucket = bucket_of(line);
        const Index slot = __builtin_unpredictable(found != NONE) ? found : oldest;
        take_out(slot);
        slots[slot].line = line;
        slots[slot].bucket = bucket;
        slots[slot].next_in_bucket = buckets[bucket];
        buckets[bucket] = slot;
        join_ring_behind(NONE, slot);
        return found != NONE;
    }

    Index slot_of(uint64_t line)
    {
        slots[NONE].line = line;
        Index slot = buckets[bucket_of(line)];
        while (slots[slot].line != line) slot = slots[slot].next_in_bucket;
        return slot;
    }

    // Out of the ring, and out of its bucket if it has a line.
    void take_out(Index slot)
    {
        const Index newer = slots[slot].newer, older = slots[slot].older;
        Index* link = &buckets[slots[slot].bucket];
        while (*link != slot && *link != NONE) link = &slots[*link].next_in_bucket;
        *link = slots[slot].next_in_bucket;
        slots[newer].older = older;
        slots[older].newer = newer;
    }

    void join_ring_behind(Index newer, Index slot)
    {
        const Index older = slots[newer].older;
        slots[slot].newer = newer;
        slots[slot].older = older;
        slots[newer].older = slots[older].newer = slot;
    }

    Slot slots[MAX_DCACHE_BYTES / DCACHE_LINE_BYTES + 1];
    Index buckets[BUCKETS + 1] = {};  // the last stays empty, for the slots that have no line
};

}  // namespace spmd::profile
