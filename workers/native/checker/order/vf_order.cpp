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

const VfOrder::Step& VfOrder::begin(Step step, uint64_t ub_bytes)
{
    last_stores.resize(ub_bytes);
    last_loads.resize(ub_bytes / UB_ALIGNMENT);
    step.number = ++count;
    if (!step.stores()) last_loads[step.offset / UB_ALIGNMENT] = step.number;

    Clock& before = before_last[int(step.kind)];
    const uint32_t loads_before = before[VfAccess::VectorLoad];
    before = before_next[int(step.kind)];
    before[VfAccess::VectorLoad] = std::max({before[VfAccess::VectorLoad], loads_before, step.last_load});

    if (steps.size() < std::min(count - before_vf, REMEMBERED)) steps.emplace_back();
    return numbered(count) = step;
}

// Where the bytes from `start` on stop having the same last store. Most often they never do.
uint32_t VfOrder::end_of_run(uint32_t start, uint32_t limit) const
{
    const uint32_t* numbers = last_stores.data();
    uint32_t differences = 0;
    for (size_t offset = start; offset < limit; ++offset) differences |= numbers[offset] ^ numbers[start];
    if (differences == 0) return limit;
    return std::find_if(numbers + start, numbers + limit, [&](uint32_t other) { return other != numbers[start]; }) -
           numbers;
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
