// Tells whether two stores that race have stored the same bytes, which makes their race a low one.
//
// Method. Each site keeps a record of its stores (store_record.h): the bits that they set and cleared, the places that
// they went to, and the sum of a hash of each place with its value. Two sites agree if all their stores fit one
// pattern, or if memory later gives both their sums. The values are taken from the stores themselves and never read
// back, so another worker's store cannot pass for one of these.
//
// The host judges GM, once the launch has ended (host_runtime/checks/stored_values.py). Threads that race in UB do so
// between two barriers, so this judges those at the second, and then forgets their stores.
//
// A store makes the shadow forget what its own thread did to those bytes before, and hides the store that it races
// with from what that thread does next. So a race of equal stores can stand in for a worse one. It counts as low only
// if no other site has touched those bytes meanwhile, except to store the same.
//
// Source. The sum is an incremental hash of a multiset (Clarke et al., ASIACRYPT 2003). Its use here is our own.
//
// What it can miss. It errs only towards "they differ". The values of atomics are not known, nor those that a pipe or
// the scalar unit stores in UB. Values with no pattern count as different if any of them has been overwritten by then,
// or if they went to more than MAX_STORE_RUNS separate places.
#pragma once
#include <utility>
#include <vector>

#include "../reporter.h"

namespace spmd::check {

// What one access stores: those bytes, or the one `fill` all over. It may be neither.
struct StoredBytes {
    const void* values = nullptr;
    bool is_fill = false;
    uint8_t fill = 0;
};

class StoredValues {
public:
    StoredValues(const BlockContext& block, const Reporter& reporter) : block(block), reporter(reporter) {}

    // Threads at that site may have touched any of those bytes, in any way.
    void note_touched(const AccessSite& site, uintptr_t start, uint64_t bytes)
    {
        if (start - block.ub >= block.ub_bytes) return;
        if (in_ub.size() <= site.index) in_ub.resize(site.index + 1);
        UbUse& use = in_ub[site.index];
        if (use.end == 0) sites_in_ub.push_back(site.index);
        use.start = std::min(use.start, start);
        use.end = std::max(use.end, start + bytes);
    }

    // The record for stores of that site to the memory that the pointer is in. In UB, note_touched() comes first.
    StoreRecord& record_of(AccessSite& site, const void* pointer)
    {
        return in_gm(pointer) ? site.stored_in_gm : in_ub[site.index].stored;
    }

    void add(AccessSite& site, const void* pointer, uint64_t bytes, StoredBytes stored);

    // Two stores have raced in UB since the last barrier. Only those of threads can turn out harmless.
    void note_race_in_ub(uint32_t site, uint32_t other_site);

    void barrier();
    void end();

private:
    struct UbUse {
        uintptr_t start = UINTPTR_MAX, end = 0;
        StoreRecord stored;

        bool overlaps(const UbUse& other) const { return start < other.end && other.start < end; }
    };

    bool is_harmless_in_ub(uint32_t site, uint32_t other_site) const;

    const BlockContext& block;
    const Reporter& reporter;

    // Since the last barrier. Blocks may take turns on a worker, so their sites cannot hold these.
    std::vector<UbUse> in_ub;           // by site
    std::vector<uint32_t> sites_in_ub;  // that have touched UB
    std::vector<std::pair<uint32_t, uint32_t>> races_in_ub;
};

}  // namespace spmd::check
