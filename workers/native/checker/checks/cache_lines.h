// Finds missing flushes of the scalar unit's cache, which is not coherent with GM or with other cores.
//
// Method. What the cache does out of sight is given to the race detector as accesses of their own. A line counts as
// cached from its first access to the flush that drops it, because no program may count on an eviction.
//   - A load gives what GM held when the line was fetched. So it is a StaleRead, checked with the clock of the fetch.
//   - A store reaches GM at some time up to the flush. So nobody else may touch its bytes until then: a WriteBack.
//   - The whole line is written back. So nobody else may write its other bytes from the fetch to the flush: a
//     CachedLine.
//
// Source. How the cache behaves follows from the vendor's manual. To check it as races is our own method.
//
// What it can miss. All that the race detector can. A line keeps only the site of its last store, which is named for
// all its dirty bytes. The cache of SIMT threads is another (thread_cache.h).
#pragma once
#include <unordered_map>

#include "races.h"

namespace spmd::check {

class CacheLineChecker {
public:
    CacheLineChecker(const BlockContext& block, HappensBefore& order, RaceDetector& races)
        : block(block), order(order), races(races)
    {
    }

    void start() { has_just_flushed = false; }

    // For a scalar load or store through the cache, which the race detector has had as a plain access.
    void check(AccessSite& site, uint64_t address, uint64_t bytes, bool is_store);

    bool has_line_of(uint64_t address) const { return lines.count(line_start(address)) != 0; }

    // Call it for each plain scalar load from GM. True if it is the first since a flush, and misses the cache. Such a
    // load goes to GM, which is how a flag is polled through the cache.
    bool take_refetch(uint64_t address) { return std::exchange(has_just_flushed, false) && !has_line_of(address); }

    void flush_line(uint64_t address);
    void flush_all();

private:
    // A version is HappensBefore::scalar_version() at the time when that clock was copied.
    struct CachedLine {
        VectorClock at_fetch, at_store;
        uint64_t fetch_version, store_version;
        uint64_t dirty = 0;  // a bit for each byte
        uint32_t store_site = 0;
        uint64_t last_store = 0;  // its address
    };

    AgentView view_with(const VectorClock& clock) const { return {block.index, IN_ORDER_AGENT, &clock}; }
    void check_dirty_bytes(uint64_t address, const CachedLine& line);
    void write_back(uint64_t address, const CachedLine& line, bool is_only_line);
    void finish_flush();

    const BlockContext& block;
    HappensBefore& order;
    RaceDetector& races;

    std::unordered_map<uint64_t, CachedLine> lines;  // by address
    bool has_just_flushed;
};

}  // namespace spmd::check
