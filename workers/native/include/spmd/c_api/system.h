// What a block can ask about itself and its core, in the C API.
#pragma once
#include "spmd/basic/control_register.h"
#include "spmd/basic/system.h"
#include "spmd/c_api/pointers.h"
#include "spmd/tensor/masks.h"

__aicore__ inline void asc_init() { AscendC::InitSocState(); }
__aicore__ inline int64_t asc_get_block_idx() { return AscendC::GetBlockIdx(); }
__aicore__ inline int64_t asc_get_block_num() { return AscendC::GetBlockNum(); }
__aicore__ inline int64_t asc_get_sub_block_id() { return AscendC::GetSubBlockIdx(); }
__aicore__ inline int64_t asc_get_sub_block_num() { return AscendC::GetSubBlockNum(); }
__aicore__ inline int64_t asc_get_system_cycle() { return AscendC::GetSystemCycle(); }
__aicore__ inline int64_t asc_get_program_counter() { return AscendC::GetProgramCounter(); }
__aicore__ inline void asc_get_arch_ver(uint32_t& core_version) { AscendC::GetArchVersion(core_version); }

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

template <typename Later = char, AscendC::SpecialPurposeReg name = AscendC::SpecialPurposeReg::AR>
__aicore__ inline int64_t asc_get_squeeze_status()
{
    SPMD_ONLY_ON(3510, Later, asc_get_squeeze_status);
    return AscendC::GetSpr<name>();
}

template <typename Later = char>
__aicore__ inline int64_t asc_get_ar_spr()
{
    return asc_get_squeeze_status<Later>();
}

namespace spmd::c_api {

// The bit of the control register that is counter mode, which Modes keeps with the mask.
constexpr uint32_t MASK_COUNTS = 56;
constexpr uint64_t CONTROL_BITS = (control::WRITABLE & ~control::ATOMIC_BITS) |
                                  uint64_t(1) << control::INTEGERS_SATURATE | uint64_t(1) << control::CASTS_WRAP;

}  // namespace spmd::c_api

__aicore__ inline int64_t asc_get_ctrl()
{
    return spmd::control::read_all() | uint64_t(spmd_modes()->vector.mask_counts) << spmd::c_api::MASK_COUNTS;
}

__aicore__ inline void asc_set_ctrl(uint64_t config)
{
    namespace c = spmd::c_api;
    const uint64_t others = (config ^ asc_get_ctrl()) & ~c::CONTROL_BITS & ~(uint64_t(1) << c::MASK_COUNTS);
    spmd::require_emulated("a changed bit of config", __builtin_ffsll(others) - 1, others == 0);
    spmd::control::write<c::CONTROL_BITS>(config & c::CONTROL_BITS);
    spmd::tensor::set_counter_mode(config >> c::MASK_COUNTS & 1);
}
