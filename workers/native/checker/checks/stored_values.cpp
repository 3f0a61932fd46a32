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

bool StoredValues::is_harmless_in_ub(uint32_t site, uint32_t other_site) const
{
    if (std::max(site, other_site) >= in_ub.size()) return false;
    const UbUse &one = in_ub[site], &other = in_ub[other_site];
    return one.stored.agrees_with(other.stored) &&
           std::all_of(sites_in_ub.begin(), sites_in_ub.end(), [&](uint32_t index) {
               const UbUse& third = in_ub[index];
               if (index == site || index == other_site || !third.overlaps(one) || !third.overlaps(other)) return true;
               return third.stored.agrees_with(one.stored) && third.stored.agrees_with(other.stored);
           });
}

void StoredValues::barrier()
{
    for (const auto& [site, other_site] : races_in_ub) {
        if (is_harmless_in_ub(site, other_site)) continue;
        reporter.report("harmful-stores", {{site, block.index, 0, 0, 0}, {other_site, block.index, 0, 0, 0}});
    }
    races_in_ub.clear();
    for (const uint32_t site : sites_in_ub) {
        in_ub[site].start = UINTPTR_MAX;
        in_ub[site].end = 0;
        in_ub[site].stored.clear();
    }
    sites_in_ub.clear();
}

void StoredValues::end()
{
    barrier();
    for (AccessSite& site : block.notes->sites) site.stored_in_gm.end_block();
}

}  // namespace spmd::check
