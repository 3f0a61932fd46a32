// Ordering pipes and blocks, in the C API. It takes pipes as arguments, so they are checked as the kernel runs.
#pragma once
#include "spmd/basic/scalar_memory.h"
#include "spmd/basic/sync.h"
#include "spmd/c_api/pointers.h"

enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
enum ascMutexExecuteMode { ASC_LOCK_BLOCK, ASC_LOCK_NON_BLOCK };

namespace spmd::c_api {

inline Pipe one_pipe(const char* name, pipe_t pipe, pipe_t least = PIPE_S)
{
    refuse_cube_pipe(pipe);
    require_within(name, pipe, least, PIPE_MTE3);
    return Pipe(pipe);
}

inline void wait_for(Pipe pipe, int id)
{
    require_range("event-id", id, EVENT_ID0, EVENT_ID7);
    spmd_wait_mark(Pipe::S, spmd_mark(pipe));
}

}  // namespace spmd::c_api

__aicore__ inline void asc_sync() { spmd_drain_pipes(); }
__aicore__ inline void asc_sync_vec() { spmd_drain_pipes(); }
__aicore__ inline void asc_sync_mte2(int id) { spmd::c_api::wait_for(spmd::Pipe::MTE2, id); }
__aicore__ inline void asc_sync_mte3(int id) { spmd::c_api::wait_for(spmd::Pipe::MTE3, id); }

__aicore__ inline void asc_sync_pipe(pipe_t pipe)
{
    if (pipe == PIPE_ALL) return spmd_drain_pipes();
    const spmd::Pipe one = spmd::c_api::one_pipe("pipe", pipe, PIPE_V);
    spmd_wait_mark(one, spmd_mark(one));
}

__aicore__ inline void asc_sync_notify(pipe_t pipe, pipe_t tpipe, int32_t id)
{
    spmd_set_flag(spmd::c_api::one_pipe("pipe", pipe), spmd::c_api::one_pipe("tpipe", tpipe), id);
}

__aicore__ inline void asc_sync_wait(pipe_t pipe, pipe_t tpipe, int32_t id)
{
    spmd_wait_flag(spmd::c_api::one_pipe("pipe", pipe), spmd::c_api::one_pipe("tpipe", tpipe), id);
}

// In the mode that does not block, it is the unlock that waits for the earlier holders.
template <typename Later = char>
__aicore__ inline void asc_lock(pipe_t pipe, uint8_t id, ascMutexExecuteMode mode = ASC_LOCK_BLOCK)
{
    SPMD_ONLY_ON(3510, Later, asc_lock);
    const spmd::Pipe one = spmd::c_api::one_pipe("pipe", pipe);
    if (mode == ASC_LOCK_BLOCK) spmd_lock(one, id);
}

template <typename Later = char>
__aicore__ inline void asc_unlock(pipe_t pipe, uint8_t id, ascMutexExecuteMode mode = ASC_LOCK_BLOCK)
{
    SPMD_ONLY_ON(3510, Later, asc_unlock);
    const spmd::Pipe one = spmd::c_api::one_pipe("pipe", pipe);
    if (mode != ASC_LOCK_BLOCK) spmd_lock(one, id);
    spmd_unlock(one, id);
}

__aicore__ inline void asc_sync_data_barrier(mem_dsb_t arg)
{
    spmd::require_emulated("arg", arg, arg != DSB_SEQ);
    if (arg == DSB_UB) return AscendC::DataSyncBarrier<AscendC::MemDsbT::UB>();
    AscendC::DataSyncBarrier<AscendC::MemDsbT::ALL>();
}

// Among all the blocks of the launch, as mode 0 of CrossCoreSetFlag is.
__aicore__ SPMD_TAG("needs-mix") inline void asc_sync_inter_arrive(pipe_t pipe, int64_t flag_id)
{
    spmd::require_within("flag_id", flag_id, 0, 15);
    spmd_cross_core_set(spmd::c_api::one_pipe("pipe", pipe), flag_id);
}

// Architecture 2201 ignores the pipe, and stops issuing to all of them.
__aicore__ inline void asc_sync_inter_wait(pipe_t pipe, int64_t flag_id)
{
    const spmd::Pipe one = spmd::c_api::one_pipe("pipe", pipe);
    spmd::require_within("flag_id", flag_id, 0, 15);
    spmd_cross_core_wait(spmd::ARCH_3510 ? one : spmd::Pipe::S, flag_id);
}
