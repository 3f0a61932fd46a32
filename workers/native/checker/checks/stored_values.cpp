#include "stored_values.h"

#include <algorithm>

namespace spmd::check {

void StoredValues::add(AccessSite& site, const void* pointer, uint64_t bytes, StoredBytes stored)
{
    StoreRecord& record = record_of(site, pointer);
    if (stored.is_fill && bytes <= LONGEST_STORE_RUN) {
        record.add(uintptr_t(pointer), std::vector<uint8_t>(bytes, stored.fill).data(), bytes);
    } else if (stored.values != nullptr) {
        record.add(uintptr_t(pointer), stored.values, bytes);
    } else {
        record.add_unknown();
    }
}

void StoredValues::note_race_in_ub(uint32_t site, uint32_t other_site)
{
    const std::pair race{site, other_site};
    if (std::find(races_in_ub.begin(), races_in_ub.end(), race) == races_in_ub.end()) races_in_ub.push_back(race);
}

void StoredValues::barrier()
{
    for (const auto& [site, other_site] : races_in_ub) {
        const StoreRecord &one = block.notes->sites[site].stored_in_ub,
                          &other = block.notes->sites[other_site].stored_in_ub;
        const bool are_known = !one.is_empty() && !other.is_empty();
        const bool agree = are_known && (one.has_pattern_of(other) || (one.is_in_memory() && other.is_in_memory()));
        if (!agree) {
            reporter.report("stores-differ", {{site, block.index, 0, 0, 0}, {other_site, block.index, 0, 0, 0}});
        }
    }
    races_in_ub.clear();
    for (AccessSite* site : sites_in_ub) site->stored_in_ub.clear();
    sites_in_ub.clear();
}

void StoredValues::end()
{
    barrier();
    for (AccessSite& site : block.notes->sites) site.stored_in_gm.end_block();
}

}  // namespace spmd::check
