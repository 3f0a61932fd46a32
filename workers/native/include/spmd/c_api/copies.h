// Copies between GM and UB, in the C API. Architecture 2201 spaces rows by their gaps, and 3510 by their pitches.
#pragma once
#include "spmd/c_api/pointers.h"
#include "spmd/dma.h"

enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM = 0,
    NORMAL_LAST_VICTIM = 1,
    NORMAL_PERSISTENT = 2,
    NOTALLOC_KEEP = 4,
    NOTALLOC_CLEAN = 5,
    NOTALLOC_DROP = 6
};

enum class asc_store_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM = 0,
    NORMAL_LAST_VICTIM = 1,
    NORMAL_PERSISTENT = 2,
    NOTALLOC_CLEAN = 4
};

template <typename T>
__aicore__ inline void asc_copy_gm2ub_align(T* dst, T* src, uint32_t size)
{
    AscendC::DataCopyPad(spmd::c_api::ub(dst), spmd::c_api::gm(src), {1, size, 0, 0, 0}, {});
}

template <typename T>
__aicore__ inline void asc_copy_ub2gm_align(T* dst, T* src, uint32_t size)
{
    AscendC::DataCopyPad(spmd::c_api::gm(dst), spmd::c_api::ub(src), {1, size, 0, 0, 0});
}

template <typename T, typename Mode>
__aicore__ inline void asc_copy_gm2ub_align(T* dst, T* src, uint16_t n_burst, uint32_t len_burst, uint8_t left,
                                            uint8_t right, bool, Mode, uint64_t src_stride, uint32_t dst_stride)
{
    spmd::require_emulated("left_padding_num", left, left == 0);
    spmd::require_emulated("right_padding_num", right, right == 0);
    spmd::load_rows(spmd::c_api::ub(dst), spmd::c_api::gm(src), {n_burst, len_burst, src_stride, dst_stride});
}

template <typename T, typename Mode>
__aicore__ inline void asc_copy_ub2gm_align(T* dst, T* src, uint16_t n_burst, uint32_t len_burst, Mode,
                                            uint64_t dst_stride, uint32_t src_stride)
{
    spmd::store_rows(spmd::c_api::gm(dst), spmd::c_api::ub(src), {n_burst, len_burst, src_stride, dst_stride});
}

__aicore__ inline void asc_copy_gm2ub(void* dst, void* src, uint32_t size)
{
    asc_copy_gm2ub_align(static_cast<uint8_t*>(dst), static_cast<uint8_t*>(src), size);
}

__aicore__ inline void asc_copy_ub2gm(void* dst, void* src, uint32_t size)
{
    asc_copy_ub2gm_align(static_cast<uint8_t*>(dst), static_cast<uint8_t*>(src), size);
}

__aicore__ inline void asc_copy_ub2ub(void* dst, void* src, uint32_t size)
{
    AscendC::DataCopy(spmd::c_api::ub_bytes(dst), spmd::c_api::ub_bytes(src), size);
}

SPMD_WITH_SYNC(asc_copy_gm2ub)
SPMD_WITH_SYNC(asc_copy_ub2gm)
SPMD_WITH_SYNC(asc_copy_ub2ub)
SPMD_WITH_SYNC(asc_copy_gm2ub_align)
SPMD_WITH_SYNC(asc_copy_ub2gm_align)
