#include "special_registers.h"

namespace spmd::check {

void SpecialRegisterChecker::check(const void* frame, const void* special, bool is_write)
{
    const uint32_t agent = is_write ? VECTOR_AGENT : IN_ORDER_AGENT;
    LastAccesses& last = registers[special];
    Epoch& own = is_write ? last.write : last.read;
    const Epoch other = is_write ? last.read : last.write;
    own = order.epoch_of(agent, block.site_at(frame, is_write ? Access::Write : Access::Read).index);
    order.mark_time_used();
    if (!other || order.view_of(agent).is_after(other)) return;
    const auto side = [&](Epoch epoch) { return Side{uint32_t(epoch.site), block.index, uint32_t(epoch.agent), 0, 0}; };
    reporter.report("unawaited-register", {side(last.write), side(last.read)});
}

}  // namespace spmd::check
