// Ordering the blocks of one launch.
#pragma once
#include "spmd/abi/hand_overs.h"
#include "spmd/basic/sync.h"
#include "spmd/basic/tensors.h"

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

struct SyncAllConfig {
    pipe_t triggerPipe, waitPipe;
};

inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG = {PIPE_ALL, PIPE_ALL};

template <bool only_vector_cores = true, const SyncAllConfig& config = DEFAULT_SYNC_ALL_CONFIG>
__aicore__ SPMD_TAG("needs-mix") inline void SyncAll()
{
    static_assert(only_vector_cores, "SyncAll<false> waits for cube cores, which are not emulated");
    static_assert(config.triggerPipe >= PIPE_MTE2 && config.waitPipe >= PIPE_MTE2,
                  "a SyncAllConfig takes PIPE_MTE2, PIPE_MTE3 or PIPE_ALL");
    constexpr auto trigger = spmd::pipe_or_all(config.triggerPipe), waiter = spmd::pipe_or_all(config.waitPipe);
    if constexpr (spmd::CHECKED) spmd_check_sync_all_flags();
    spmd_sync_all(spmd_block_num, trigger, waiter);
}

template <bool only_vector_cores = true>
__aicore__ inline void SyncAll(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t blocks = 0)
{
    static_assert(only_vector_cores, "SyncAll<false> waits for cube cores, which are not emulated");
    spmd::require_range("used-cores", blocks, 0, spmd_block_num);
    const int64_t used = blocks == 0 ? spmd_block_num : blocks;
    if (!spmd::in_gm(workspace.data())) spmd_fault("not-gm", int64_t(workspace.data()), int64_t(spmd_ub));
    spmd_drain_pipes();
    // The engine counts arrivals elsewhere, but hardware would be misled by a workspace that was not cleared.
    const int32_t own = *static_cast<volatile int32_t*>(workspace.data() + spmd_block_idx * spmd::WORKSPACE_SLOT);
    if (own != 0) spmd_fault("dirty-workspace", own);
    if constexpr (spmd::CHECKED) spmd_check_workspace(workspace.data(), used * spmd::UB_ALIGNMENT, true);
    spmd_sync_all(used);
    if constexpr (spmd::CHECKED) spmd_check_workspace(workspace.data(), used * spmd::UB_ALIGNMENT, false);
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

// A block's slot counts its calls of NotifyNextBlock, and then those of WaitPreBlock.
__aicore__ inline void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& workspace,
                                                     const LocalTensor<int32_t>&)
{
    int32_t* own = workspace.data() + spmd_block_idx * spmd::WORKSPACE_SLOT;
    spmd_count_up(own, true);
    spmd_count_up(own + 1, true);
    spmd_sync_all(spmd_block_num);
}

__aicore__ SPMD_TAG("orders-blocks") inline void NotifyNextBlock(const GlobalTensor<int32_t>& workspace,
                                                                 const LocalTensor<int32_t>&)
{
    spmd_count_up(workspace.data() + spmd_block_idx * spmd::WORKSPACE_SLOT, false);
}

__aicore__ inline void WaitPreBlock(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&)
{
    int32_t* own = workspace.data() + spmd_block_idx * spmd::WORKSPACE_SLOT;
    const int32_t round = spmd_count_up(own + 1, false);
    if (spmd_block_idx > 0) spmd_await_count(own - spmd::WORKSPACE_SLOT, round, "previous-block", 0);
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// Each index has a slot in the workspace, which counts its calls of Arrive, and then those of Wait.
template <PipeMode mode>
class GroupBarrier {
    static_assert(mode == PipeMode::MTE3_MODE, "a GroupBarrier takes only PipeMode::MTE3_MODE");
    static constexpr uint64_t SLOT_BYTES = 512;

public:
    __aicore__ GroupBarrier(GM_ADDR workspace, uint32_t arriving, uint32_t waiting)
        : workspace(workspace), arriving(arriving), waiting(waiting)
    {
        spmd::require_within("arriveSizeIn", arriving, 1, spmd_block_num);
        spmd::require_within("waitSizeIn", waiting, 1, spmd_block_num);
    }

    __aicore__ SPMD_TAG("orders-blocks") void Arrive(uint32_t index)
    {
        spmd::require_within("arriveIndex", index, 0, arriving - 1);
        spmd_count_up(slot(index), false);
    }

    __aicore__ void Wait(uint32_t index)
    {
        spmd::require_within("waitIndex", index, 0, waiting - 1);
        const int32_t round = spmd_count_up(slot(index) + 1, false);
        for (uint32_t other = 0; other < arriving; ++other)
            spmd_await_count(slot(other), round, "group-barrier", other);
    }

    __aicore__ uint64_t GetWorkspaceLen() const { return (arriving > waiting ? arriving : waiting) * SLOT_BYTES; }

private:
    int32_t* slot(uint32_t index) const { return reinterpret_cast<int32_t*>(workspace + index * SLOT_BYTES); }

    GM_ADDR workspace;
    uint32_t arriving, waiting;
};

// These let the kernels within a SuperKernel overlap. Here each kernel is a launch of its own.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_MTE3, bool = false>
__aicore__ inline void SetNextTaskStart()
{
}

template <bool = false>
__aicore__ inline void WaitPreTaskEnd()
{
}

// Both keep the low four bits of the id, as hardware does.
template <uint8_t mode, pipe_t pipe>
__aicore__ SPMD_TAG("needs-mix") inline void CrossCoreSetFlag(uint16_t id)
{
    static_assert(mode == 0, "cross-core modes 1, 2 and 4 need a cube core, which is not emulated");
    static_assert(pipe != PIPE_S, "CrossCoreSetFlag does not take PIPE_S");
    spmd_cross_core_set(spmd::one_pipe<pipe>(), id % spmd::SYNC_ALL_FLAG);
}

// Architecture 2201 ignores the pipe, and stops issuing to all of them.
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
__aicore__ inline void CrossCoreWaitFlag(uint16_t id)
{
    static_assert(mode == 0, "cross-core modes 1, 2 and 4 need a cube core, which is not emulated");
    spmd_cross_core_wait(spmd::ARCH_3510 ? spmd::one_pipe<pipe>() : spmd::Pipe::S, id % spmd::SYNC_ALL_FLAG);
}

}  // namespace AscendC
