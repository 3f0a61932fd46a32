// A model of the SIMT data cache. The manual gives its size and its line, but no policy: this one is fully
// associative, and evicts the line that was used least recently.
//
// Each use of a line is appended to a log, and strikes out that line's earlier entry. The cache holds the entries from
// `oldest` on that still stand, so an eviction only moves `oldest`. Hash chains find the entry of a line. A request's
// evictions are made together, after its lookups, so that the host can overlap those and has few branches to predict.
#pragma once
#include <algorithm>
#include <cstdint>

#include "spmd/abi/engine.h"

namespace spmd::profile {

class DCache {
public:
    // A lane's word may lie across two lines.
    static constexpr uint32_t MOST_IN_REQUEST = 2 * WARP_SIZE;

    // `capacity` is in lines.
    explicit DCache(uint32_t capacity) : capacity(capacity) { older[NONE] = NONE; }

    // Uses each of a request's lines in turn, and returns how many of them were there. They must all differ.
    uint32_t use(const uint64_t* request, uint32_t count)
    {
        if (end + count >= ENTRIES) compact();
        for (uint32_t i = 0; i < count; ++i) prefetch(chain_of(request[i]));
        const uint32_t was_oldest = oldest, first_new = end;
        uint32_t earlier[MOST_IN_REQUEST], hits = 0;
        for (uint32_t i = 0; i < count; ++i) {
            earlier[i] = strike_out(request[i]);
            hits += earlier[i] >= was_oldest;
            append(request[i], first_new + i);
        }
        end += count;
        held += count - hits;
        evict();
        for (uint32_t i = 0; i < count; ++i) {
            const bool was_near_eviction = earlier[i] - was_oldest < oldest - was_oldest;
            if (was_near_eviction && lines_used_since(earlier + i, count - i) >= capacity) --hits;
        }
        return hits;
    }

    void drop(uint64_t line) { held -= strike_out(line) >= oldest; }

    void drop_all()
    {
        oldest = end;
        held = 0;
    }

private:
    using Entry = uint16_t;
    static constexpr Entry NONE = 0;  // ends each chain
    static constexpr uint32_t ENTRIES = 4 * MAX_DCACHE_BYTES / DCACHE_LINE_BYTES;
    static constexpr uint32_t CHAIN_BITS = 12, CHAINS = 1 << CHAIN_BITS;

    // Neighbouring lines get neighbouring chains, so those of one array seldom share one.
    Entry& chain_of(uint64_t line)
    {
        return chains[(line + (line / CHAINS * 0x9E3779B97F4A7C15 >> (64 - CHAIN_BITS))) % CHAINS];
    }

    // The models of all cores together do not fit the host's nearer caches.
    void prefetch(Entry entry) const
    {
        __builtin_prefetch(lines + entry);
        __builtin_prefetch(older + entry);
    }

    // Returns the line's entry, which may have been evicted, or NONE.
    Entry strike_out(uint64_t line)
    {
        lines[NONE] = line;
        Entry* link = &chain_of(line);
        while (lines[*link] != line) link = &older[*link];
        const Entry entry = *link;
        *link = older[entry];
        is_struck_out[entry] = true;
        return entry;
    }

    void append(uint64_t line, Entry entry)
    {
        Entry& chain = chain_of(line);
        lines[entry] = line;
        older[entry] = chain;
        chain = entry;
    }

    // Afterwards the cache is within its capacity, and `oldest` stands or is the end.
    void evict()
    {
        uint32_t entry = oldest, left = held;
        for (; left > capacity; ++entry) left -= !is_struck_out[entry];
        while (is_struck_out[entry]) ++entry;
        oldest = entry;
        held = left;
    }

    // For one of the last `count` lines of the request that has just been made: how many other lines were used between
    // its last use and this one. `earlier` has its earlier entry, which is before `oldest`, and then those of the rest.
    uint32_t lines_used_since(const uint32_t* earlier, uint32_t count) const
    {
        const uint32_t evicted = std::count(is_struck_out + *earlier, is_struck_out + oldest, false);
        const uint32_t used_again = std::count_if(earlier, earlier + count, [&](uint32_t at) { return at > *earlier; });
        return evicted + held - count + used_again;
    }

    // Moves what the cache holds to the start of the log.
    __attribute__((noinline)) void compact()
    {
        uint32_t kept = 1;
        for (uint32_t entry = oldest, last = end; entry < last; ++entry) {
            lines[kept] = lines[entry];
            kept += !is_struck_out[entry];
        }
        std::fill_n(is_struck_out, ENTRIES, false);
        std::fill_n(chains, CHAINS, NONE);
        for (uint32_t entry = 1; entry < kept; ++entry) append(lines[entry], entry);
        oldest = 1;
        end = kept;
    }

    const uint32_t capacity;
    uint32_t held = 0, oldest = 1, end = 1;
    uint64_t lines[ENTRIES];
    Entry older[ENTRIES];  // the next in the entry's chain
    bool is_struck_out[ENTRIES] = {};
    Entry chains[CHAINS] = {};
};

}  // namespace spmd::profile
