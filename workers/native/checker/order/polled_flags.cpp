#include "polled_flags.h"

#include <algorithm>

#include "../../engine/launch.h"
#include "../lines.h"

namespace spmd::check {

void PolledFlags::start(SeenStores& seen)
{
    this->seen = &seen;
    special_writers.clear();
    ub_writers.clear();
}

void PolledFlags::follow(const AccessSite& site, uint64_t address, uint64_t bytes, uint32_t agent)
{
    if (is_thread(agent)) return;
    const Unit unit = unit_of(agent);
    if (is_gm(address)) {
        if (unit == STORER) order.release_by_copy(address, bytes, site.access == Access::Atomic);
        if (unit == LOADER) order.acquire_by_copy(address, bytes);
        return;
    }
    if (unit == STORER) return;
    if (address + bytes > ub_writers.size()) ub_writers.resize(address + bytes);
    // All accesses of a vector instruction or of a VF count as one, so its results come from all its sources.
    const uint32_t instruction = unit == VECTOR ? block.vf_site : site.index;
    uint16_t* const writers = ub_writers.data() + address;
    if (site.access != Access::Read && site.access != Access::VolatileRead) {
        std::fill_n(writers, bytes, is_scalar(agent) ? 0 : instruction);
        return;
    }
    for (uint64_t byte = 0; byte < bytes; ++byte) {
        if (byte == 0 || writers[byte] != writers[byte - 1]) note_flow(writers[byte], instruction);
    }
}

void PolledFlags::follow_special(const void* frame, const void* special, bool is_write)
{
    if (!block.spec->polls) return;
    if (is_write) {
        special_writers[special] = block.vf_site;
    } else {
        note_flow(special_writers[special], block.site_at(frame, Access::Read).index);
    }
}

void PolledFlags::note_flow(uint32_t writer, uint32_t reader)
{
    if (writer == 0) return;
    if (Note* note = block.notes->add("flow", writer, reader)) {
        note->sides = {{writer, block.index, 0, 0, 0}, {reader, block.index, 0, 0, 0}};
    }
}

bool PolledFlags::orders(Epoch store, const AccessSite& site, const AgentView& view, uint64_t address, uint32_t bytes)
{
    const Access stored_as = block.notes->accesses[store.site];
    if (!writes(stored_as) && stored_as != Access::Atomic && stored_as != Access::WriteBack) return false;
    const bool may_poll = site.access == Access::VolatileRead ||
                          (site.access == Access::Read && is_gm(address) && !is_thread(view.agent));
    // A copy moves blocks of 32 bytes, so the words beside a flag arrive with it.
    const uint64_t step = store.unit() == STORER ? UB_ALIGNMENT : block.notes->sites[store.site].element;
    const auto is_before = [&](Epoch read) { return view.is_after(read); };
    const auto is_of_this_block = [&](Epoch read) { return read.block == block.index; };
    bool is_ordered = true;
    for (uint64_t place = address - address % step; place < address + bytes; place += step) {
        const std::pair key{store.bits(), place};
        const auto found = seen->find(key);
        if (found != seen->end() && std::any_of(found->second.rbegin(), found->second.rend(), is_before)) continue;
        is_ordered = false;
        if (!may_poll) break;
        std::vector<Epoch>& reads = (*seen)[key];
        if (std::none_of(reads.rbegin(), reads.rend(), is_of_this_block)) {
            reads.push_back(order.epoch_of(view.agent, site.index));
        }
    }
    return is_ordered;
}

}  // namespace spmd::check
