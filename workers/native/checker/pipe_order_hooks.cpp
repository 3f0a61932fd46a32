// The checker's side of spmd/abi/pipe_order.h.
#include "../engine/launch.h"
#include "checker.h"

void spmd_check_vf_barrier(uint32_t earlier_kinds, uint32_t later_kinds) noexcept
{
    spmd::running.core->checker->registers.barrier(earlier_kinds, later_kinds);
}

void spmd_check_refresh(const void* gm, uint32_t thread) noexcept
{
    spmd::check::Checker& checker = *spmd::running.core->checker;
    if (!checker.races.thread_cache.is_used()) return;
    checker.fast_path.flush();
    checker.races.thread_cache.drop(uintptr_t(gm), checker.order.view_of(checker.block.running_agent(thread)));
}
