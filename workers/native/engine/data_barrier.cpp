#include "data_barrier.h"

#include <cstring>

#include "launch.h"
#include "spmd/abi/hand_overs.h"

namespace spmd {

void DataBarrier::wait_for_pipes()
{
    Core& core = *running.core;
    for (const Pipe pipe : QUEUED_PIPES) {
        const Mark mark = std::exchange(pipe_barriers[int(pipe)], {});
        core.issue(Pipe::S, {}, [&core, mark] { return core.pipes.reached(mark); });
        if (core.checker && mark.token != 0) core.checker->sync.barrier_awaited(pipe, mark.token);
    }
}

void DataBarrier::delay_store(LateStores& late, char* address, uint64_t bytes)
{
    if (late.late_sites == 0 || !in_gm(address) || running.launch->schedule.one_in(2)) return;
    LateStores::Store& store = late.stores[late.count++ % LateStores::CAPACITY];
    store.address = address;
    store.bytes = bytes;
    std::memcpy(store.other, address, bytes);
    has_late_stores = true;
}

}  // namespace spmd

void spmd_data_barrier(bool for_gm) noexcept
{
    spmd::Core& core = *spmd::running.core;
    if (for_gm) core.data_barrier.wait_for_pipes();
    if (core.checker) core.checker->fence(0, for_gm);
}

void spmd_before_uncached_store(void* address, uint64_t bytes) noexcept
{
    spmd::Core& core = *spmd::running.core;
    core.data_barrier.delay_store(core.seeded.late, static_cast<char*>(address), bytes);
}
