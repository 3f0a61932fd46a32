// The registers in which the V pipe leaves a result for the scalar unit. Each unit runs in order, so its last access to
// one stands for all before it. Under a seed, a read may run before the write that was issued ahead of it.
#include "../engine/launch.h"

namespace spmd::check {

void Checker::special_access(const void* frame, const void* special, bool writes)
{
    const uint32_t agent = FIRST_UNIT + (writes ? VECTOR : IN_ORDER);
    Special& last = specials[special];
    (writes ? last.write : last.read) = {now, agent, block,
                                         site_at(frame, writes ? Access::Write : Access::Read).index};
    accessed = true;
    const Stamp other = writes ? last.read : last.write;
    if (!other || view_of(agent).knows(other)) return;
    const auto side = [this](Stamp stamp) { return Side{uint32_t(stamp.site), block, uint32_t(stamp.agent), 0, 0}; };
    add_note("unawaited-register", {side(last.write), side(last.read)});
}

}  // namespace spmd::check
