// Ordering the blocks of one launch.
#pragma once
#include "spmd/sync.h"
#include "spmd/tensors.h"

namespace spmd {

// In a synchronisation workspace, each block has 32 bytes.
constexpr int64_t WORKSPACE_SLOT = UB_ALIGNMENT / sizeof(int32_t);

inline void ib_exchange(const AscendC::GlobalTensor<int32_t>& workspace, bool setting, int32_t block, int32_t event)
{
    require_range("block-index", block, 0, spmd_block_num - 1);
    require_range("event-id", event, 0, INT32_MAX);
    spmd_ib_exchange(workspace.data() + (event * spmd_block_num + block) * WORKSPACE_SLOT, setting, block, event);
}

}  // namespace spmd

namespace AscendC {

template <bool only_vector_cores = true>
__aicore__ SPMD_TAG("needs-mix") inline void SyncAll()
{
    static_assert(only_vector_cores, "SyncAll<false> waits for cube cores, which are not emulated");
    spmd_sync_all(spmd_block_num);
}

template <bool only_vector_cores = true>
__aicore__ inline void SyncAll(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t blocks = 0)
{
    static_assert(only_vector_cores, "SyncAll<false> waits for cube cores, which are not emulated");
    spmd::require_range("used-cores", blocks, 0, spmd_block_num);
    spmd_drain_pipes();
    // The engine counts arrivals elsewhere, but hardware would be misled by a workspace that was not cleared.
    const int32_t own = *static_cast<volatile int32_t*>(workspace.data() + spmd_block_idx * spmd::WORKSPACE_SLOT);
    if (own != 0) spmd_fault("dirty-workspace", own);
    spmd_sync_all(blocks == 0 ? spmd_block_num : blocks);
}

template <bool = true>
__aicore__ inline void IBSet(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t block,
                             int32_t event)
{
    spmd::ib_exchange(workspace, true, block, event);
}

template <bool = true>
__aicore__ inline void IBWait(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t block,
                              int32_t event)
{
    spmd::ib_exchange(workspace, false, block, event);
}

// Both keep the low four bits of the id, as hardware does.
template <uint8_t mode, pipe_t pipe>
__aicore__ SPMD_TAG("needs-mix") inline void CrossCoreSetFlag(uint16_t id)
{
    static_assert(mode == 0, "cross-core modes 1, 2 and 4 need a cube core, which is not emulated");
    static_assert(pipe != PIPE_S, "CrossCoreSetFlag does not take PIPE_S");
    spmd_cross_core_set(spmd::one_pipe<pipe>(), id % 16);
}

// Architecture 2201 ignores the pipe, and stops issuing to all of them.
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
__aicore__ inline void CrossCoreWaitFlag(uint16_t id)
{
    static_assert(mode == 0, "cross-core modes 1, 2 and 4 need a cube core, which is not emulated");
    spmd_cross_core_wait(spmd::ARCH_3510 ? spmd::one_pipe<pipe>() : spmd::Pipe::S, id % 16);
}

}  // namespace AscendC
