// What a block can ask about itself and its core, in the C API.
#pragma once
#include "spmd/c_api/pointers.h"
#include "spmd/system.h"

__aicore__ inline void asc_init() { AscendC::InitSocState(); }
__aicore__ inline int64_t asc_get_block_idx() { return AscendC::GetBlockIdx(); }
__aicore__ inline int64_t asc_get_block_num() { return AscendC::GetBlockNum(); }
__aicore__ inline int64_t asc_get_sub_block_id() { return AscendC::GetSubBlockIdx(); }
__aicore__ inline int64_t asc_get_sub_block_num() { return AscendC::GetSubBlockNum(); }
__aicore__ inline int64_t asc_get_system_cycle() { return AscendC::GetSystemCycle(); }

template <typename Later = char>
constexpr int64_t asc_get_vf_len()
{
    SPMD_ONLY_ON(3510, Later, asc_get_vf_len);
    return AscendC::GetVecLen();
}

__aicore__ inline uint64_t asc_get_phy_buf_addr(uint64_t offset)
{
    spmd::require_within("offset", offset, 0, SPMD_UB_BYTES);
    return uintptr_t(spmd_ub) + offset;
}

// Flags between cores need no memory here, so the address is only kept.
template <typename Later = char>
__aicore__ inline void asc_set_ffts_base_addr(uint64_t config)
{
    SPMD_ONLY_ON(2201, Later, asc_set_ffts_base_addr);
    spmd::require_within("config", config, 0, (int64_t(1) << 48) - 1);
    spmd_resources()->c_api.sync_base = config;
}

template <typename Later = char>
__aicore__ inline int64_t asc_get_ffts_base_addr()
{
    SPMD_ONLY_ON(2201, Later, asc_get_ffts_base_addr);
    return spmd_resources()->c_api.sync_base;
}
