#include "requests.h"

#include <algorithm>
#include <array>
#include <utility>

#include "../engine/launch.h"

namespace spmd::profile {
namespace {

uint64_t ub_offset(uint64_t address) { return address - uintptr_t(running.core->position.ub); }
bool in_ub(uint64_t address) { return ub_offset(address) < running.launch->spec.ub_bytes; }

// Batcher's odd-even merge sort (Knuth, TAOCP volume 3, algorithm 5.2.2M), as the pairs of places that it puts in
// order.
constexpr auto SORTING_NETWORK = [] {
    std::array<std::array<uint8_t, 2>, 191> pairs{};
    size_t count = 0;
    for (uint32_t p = WARP_SIZE / 2; p > 0; p /= 2) {
        for (uint32_t q = WARP_SIZE / 2, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
            for (uint32_t i = 0; i + d < WARP_SIZE; ++i) {
                if ((i & p) == r) pairs[count++] = {uint8_t(i), uint8_t(i + d)};
            }
        }
    }
    return pairs;
}();

// A number for each of some lanes.
struct LaneKeys {
    void add(uint64_t key) { keys[count++] = key; }
    const uint64_t* begin() const { return keys; }
    const uint64_t* end() const { return keys + count; }

    // The network has no branches, of which the host would mispredict half on random addresses.
    void sort()
    {
        constexpr uint32_t FEW = 8;
        if (std::is_sorted(keys, keys + count)) return;
        if (count <= FEW) return std::sort(keys, keys + count);
        std::fill(keys + count, keys + WARP_SIZE, UINT64_MAX);
#pragma clang loop unroll(full)
        for (size_t step = 0; step < SORTING_NETWORK.size(); ++step) {
            uint64_t &low = keys[SORTING_NETWORK[step][0]], &high = keys[SORTING_NETWORK[step][1]];
            const uint64_t a = low, b = high;
            low = std::min(a, b);
            high = std::max(a, b);
        }
    }

    uint64_t keys[WARP_SIZE];
    uint32_t count = 0;
};

// A part is a range of bytes, of at most a word for each lane. Its start is above its size, so it sorts as one number.
constexpr uint32_t SIZE_BITS = 9;
uint64_t part_at(uint64_t start, uint64_t bytes) { return start << SIZE_BITS | bytes; }
uint64_t start_of(uint64_t part) { return part >> SIZE_BITS; }
uint64_t end_of(uint64_t part) { return start_of(part) + part % (1 << SIZE_BITS); }

// One load or store of a warp, in one space.
struct Request {
    LaneKeys parts;
    uint32_t lanes = 0;

    void count(const void* frame, bool in_gm, uint32_t flags)
    {
        if (lanes == 0) return;
        const bool stores = flags & STORES;
        const Use use = in_gm ? (stores ? Use::GmStore : Use::GmLoad) : (stores ? Use::UbStore : Use::UbLoad);
        Counts& counts = current().counts(frame, use);
        parts.sort();
        const uint64_t bytes = distinct_bytes();
        const uint64_t steps = in_gm ? count_lines(counts, bytes, flags) : count_passes(counts);
        ++counts.times;
        counts.lanes += lanes;
        counts.steps += steps;
        (stores ? counts.bytes_written : counts.bytes_read) += bytes;
        current().block().work(Pipe::V, steps);
    }

private:
    uint64_t distinct_bytes() const
    {
        uint64_t bytes = 0, reached = 0;
        for (const uint64_t part : parts) {
            const uint64_t start = std::max(reached, start_of(part));
            reached = std::max(reached, end_of(part));
            bytes += reached - start;
        }
        return bytes;
    }

    // Each aligned run of `size` bytes that some lane touches, once, from the lowest up.
    template <uint64_t size, typename Visit>
    void for_each_unit(Visit visit) const
    {
        uint64_t next = 0;
        for (const uint64_t part : parts) {
#pragma clang loop vectorize(disable) unroll(disable)  // it mostly runs once
            for (next = std::max(next, start_of(part) / size); next * size < end_of(part); ++next) visit(next);
        }
    }

    uint64_t count_lines(Counts& counts, uint64_t bytes, uint32_t flags) const
    {
        uint64_t touched[DCache::MOST_IN_REQUEST], lines = 0;
        for_each_unit<DCACHE_LINE_BYTES>([&](uint64_t line) { touched[lines++] = line; });
        const uint64_t hits = flags & PASSES_CACHE ? 0 : current().dcache().use(touched, lines);
        if (!(flags & (PASSES_CACHE | STORES))) {
            counts.hits += hits;
            counts.misses += lines - hits;
        }
        counts.excess += lines - (bytes + DCACHE_LINE_BYTES - 1) / DCACHE_LINE_BYTES;
        return lines;
    }

    // Lanes that share a word are served together, and different words of one subbank in turn.
    uint64_t count_passes(Counts& counts) const
    {
        const uint64_t first = start_of(*parts.begin()) / WORD_BYTES;
        if (parts.count == 1 && end_of(*parts.begin()) <= (first + SUBBANKS) * WORD_BYTES) return 1;
        uint8_t words[SUBBANKS] = {};
        for_each_unit<WORD_BYTES>([&](uint64_t word) { ++words[word % SUBBANKS]; });
        uint8_t passes = 0;
        for (const uint8_t in_subbank : words) passes = std::max(passes, in_subbank);
        counts.excess += passes - 1;
        return passes;
    }
};

// Whether the lanes from `first` to `last` access neighbouring elements in one space, as they mostly do.
bool is_dense(const WarpAccess& access, uint32_t first, uint32_t last)
{
    const uint64_t *addresses = access.addresses, start = addresses[first], end = addresses[last];
    if (end - start != (last - first) * access.bytes) return false;
    if (access.lanes >> first != (uint64_t(2) << (last - first)) - 1) return false;
    uint64_t differences = 0;
    for (uint32_t lane = first; lane < last; ++lane)
        differences |= (addresses[lane + 1] - addresses[lane]) ^ access.bytes;
    return differences == 0 && (is_gm(start) ? is_gm(end) : in_ub(start) && in_ub(end));
}

// Counts the part of each lane's object that starts at `offset`. Returns the lanes that have more.
uint32_t count_part(const void* frame, const WarpAccess access, uint32_t lanes, uint64_t offset, uint64_t width)
{
    Request gm, ub;
    uint32_t in_gm_count = 0, in_ub_count = 0;  // as variables of their own, they stay in registers
    uint32_t unfinished = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
        const uint32_t lane = __builtin_ctz(lanes);
        const uint64_t left = (access.sizes == nullptr ? access.bytes : access.sizes[lane]) - offset;
        const uint64_t start = access.addresses[lane], bytes = std::min(width, left);
        if (is_gm(start)) {
            __builtin_prefetch(reinterpret_cast<const void*>(start + offset));  // for the access that follows
            gm.parts.keys[in_gm_count++] = part_at(start + offset, bytes);
        } else if (in_ub(start)) {
            ub.parts.keys[in_ub_count++] = part_at(ub_offset(start) + offset, bytes);
        } else {
            continue;
        }
        if (left > width) unfinished |= 1u << lane;
    }
    gm.lanes = gm.parts.count = in_gm_count;
    ub.lanes = ub.parts.count = in_ub_count;
    gm.count(frame, true, access.flags);
    ub.count(frame, false, access.flags);
    return unfinished;
}

// Updates of one address take turns.
void count_updates(const void* frame, LaneKeys& addresses, bool in_gm, uint64_t bytes, Pipe pipe)
{
    if (addresses.count == 0) return;
    addresses.sort();
    Profiler& profiler = current();
    const uint32_t site = profiler.site(frame, in_gm ? Use::GmAtomic : Use::UbAtomic);
    uint64_t turns = 0, run = 0, last = 0;
    for (const uint64_t address : addresses) {
        run = address == std::exchange(last, address) ? run + 1 : 1;
        turns = std::max(turns, run);
    }
    for (const uint64_t* first = addresses.begin(); in_gm && first != addresses.end();) {
        const uint64_t sector = *first / DCACHE_LINE_BYTES, *end = first;
        while (end != addresses.end() && *end / DCACHE_LINE_BYTES == sector) ++end;
        profiler.update_sector(sector, site, end - first);
        first = end;
    }
    Counts& counts = profiler.by_site[site];
    ++counts.times;
    counts.lanes += addresses.count;
    counts.bytes_written += addresses.count * bytes;
    counts.steps += turns;
    counts.excess += turns - 1;
    profiler.block().work(pipe, turns);
}

}  // namespace

bool is_shared(uint64_t address) { return is_gm(address) || in_ub(address); }

// An object goes in parts as wide as its alignment, up to a word.
void count_access(const void* frame, const WarpAccess& access)
{
    if (access.sizes == nullptr && access.bytes == 0) return;
    const uint64_t width = std::min(access.alignment, WORD_BYTES);
    const uint32_t first = __builtin_ctz(access.lanes), last = WARP_SIZE - 1 - __builtin_clz(access.lanes);
    if (access.sizes == nullptr && access.bytes <= width && is_dense(access, first, last)) {
        const uint64_t start = access.addresses[first];
        Request whole;
        whole.lanes = last - first + 1;
        whole.parts.add(part_at(is_gm(start) ? start : ub_offset(start), whole.lanes * access.bytes));
        return whole.count(frame, is_gm(start), access.flags);
    }
    for (uint64_t offset = 0, lanes = access.lanes; lanes != 0; offset += width) {
        lanes = count_part(frame, access, lanes, offset, width);
        stop_if_interrupted();
    }
}

void count_atomic(const void* frame, const uint64_t* addresses, uint32_t lanes, uint64_t bytes, Pipe pipe)
{
    LaneKeys gm, ub;
    for (; lanes != 0; lanes &= lanes - 1) {
        const uint64_t address = addresses[__builtin_ctz(lanes)];
        if (is_shared(address)) (is_gm(address) ? gm : ub).add(address);
    }
    count_updates(frame, gm, true, bytes, pipe);
    count_updates(frame, ub, false, bytes, pipe);
}

}  // namespace spmd::profile
