#include "vf_order.h"

spmd::VfState spmd_vf_state;

namespace spmd::check {

void VfOrder::begin_vf()
{
    if (count > UINT32_MAX / 2) *this = {};  // long before the numbers run out
    before_vf = count;
    stored_start = UINT32_MAX;
    stored_end = 0;
    spmd_vf_state.loops = 0;
    spmd_vf_state.last_load = spmd_vf_state.last_scalar_load = 0;
}

void VfOrder::barrier(uint32_t earlier_kinds, uint32_t later_kinds)
{
    for (uint32_t earlier = 0; earlier < VF_ACCESS_KINDS; ++earlier) {
        for (uint32_t later = 0; later < VF_ACCESS_KINDS; ++later) {
            if (!(earlier_kinds >> earlier & later_kinds >> later & 1)) continue;
            uint32_t* complete = before_next[later].of_kind;
            for (uint32_t kind = 0; kind < VF_ACCESS_KINDS; ++kind) {
                complete[kind] = std::max(complete[kind], before_last[earlier].of_kind[kind]);
            }
            complete[earlier] = count;
        }
    }
}

void VfOrder::make_room(uint64_t ub_bytes)
{
    stores_of_bytes.resize(ub_bytes);
    stores_of_blocks.resize(ub_bytes / UB_ALIGNMENT);
    last_loads.resize(ub_bytes / UB_ALIGNMENT);
}

void VfOrder::record_store(uint32_t number, uint32_t offset, uint32_t bytes)
{
    for (const uint32_t end = offset + bytes; offset < end;) {
        const uint32_t first = offset % UB_ALIGNMENT, part = std::min(end - offset, UB_ALIGNMENT - first);
        uint32_t& of_block = stores_of_blocks[offset / UB_ALIGNMENT];
        if (part == UB_ALIGNMENT) {
            of_block = number;
        } else {
            if (of_block != SEVERAL) std::fill_n(&stores_of_bytes[offset - first], UB_ALIGNMENT, of_block);
            of_block = SEVERAL;
            std::fill_n(&stores_of_bytes[offset], part, number);
        }
        offset += part;
    }
}

// Where the bytes from `start` on stop having the same last store.
uint32_t VfOrder::end_of_run(uint32_t start, uint32_t limit) const
{
    uint32_t end = start;
    while (end < limit && last_store(end) == last_store(start)) {
        end += stores_of_blocks[end / UB_ALIGNMENT] == SEVERAL ? 1 : UB_ALIGNMENT - end % UB_ALIGNMENT;
    }
    return std::min(end, limit);
}

bool VfOrder::is_after(const Step& later, const Step& earlier) const
{
    if (before_next[int(later.kind)].covers(earlier)) return true;
    if (later.variable == earlier.variable) {
        const bool are_in_two_loops = (later.loops & ~earlier.loops) != 0 && (earlier.loops & ~later.loops) != 0;
        return later.kind != VfAccess::VectorLoad || !are_in_two_loops;
    }
    if (later.kind != VfAccess::VectorStore || later.last_load < earlier.number) return false;

    // It stores what depends on that load, or on one that was made after that store.
    const auto precedes = [&](VfAccess load) { return before_last[int(load)].covers(earlier); };
    return !earlier.stores() || earlier.was_loaded || precedes(VfAccess::VectorLoad) || precedes(VfAccess::ScalarLoad);
}

}  // namespace spmd::check
