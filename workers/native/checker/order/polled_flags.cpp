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

void PolledFlags::note_seen(Epoch store, Epoch read, uint64_t address, uint32_t bytes)
{
    const auto is_alike = [&](Epoch other) { return other.block == read.block && other.site == read.site; };
    const uint64_t step = bytes_stored_together(store);
    for (uint64_t place = address - address % step; place < address + bytes; place += step) {
        std::vector<Epoch>& reads = (*seen)[{store.bits(), place}];
        if (std::none_of(reads.rbegin(), reads.rend(), is_alike)) reads.push_back(read);
    }
}

std::vector<Epoch> PolledFlags::reads_between(Epoch store, const AgentView& view, uint64_t address,
                                              uint32_t bytes) const
{
    if (seen->empty()) return {};
    std::vector<Epoch> between;
    const uint64_t step = bytes_stored_together(store);
    for (uint64_t place = address - address % step; place < address + bytes; place += step) {
        const auto found = seen->find({store.bits(), place});
        if (found == seen->end()) return {};
        between.clear();
        for (const Epoch read : found->second) {
            if (view.is_after(read)) between.push_back(read);
        }
        if (between.empty()) break;
    }
    return between;
}

// A copy moves blocks of 32 bytes, so the words beside a flag arrive with it.
uint64_t PolledFlags::bytes_stored_together(Epoch store) const
{
    return store.unit() == STORER ? UB_ALIGNMENT : block.notes->sites[store.site].element;
}

}  // namespace spmd::check
