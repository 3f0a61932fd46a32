// The scalar unit in the C API: bit counts, conversions, its caches and the ways around them.
#pragma once
#include "spmd/basic/scalar_memory.h"
#include "spmd/basic/scalars.h"
#include "spmd/c_api/pointers.h"
#include "spmd/c_api/scalar_twins.h"
#include "spmd/simt/atomics.h"
#include "spmd/simt/memory.h"

__aicore__ inline int64_t asc_popc(uint64_t value) { return AscendC::GetBitCount<1>(value); }
__aicore__ inline int64_t asc_zero_bits_cnt(uint64_t value) { return AscendC::GetBitCount<0>(value); }
__aicore__ inline int64_t asc_ffs(uint64_t value) { return AscendC::GetSFFValue<1>(value); }
__aicore__ inline int64_t asc_ffz(uint64_t value) { return AscendC::GetSFFValue<0>(value); }
__aicore__ inline int64_t asc_clz(uint64_t value) { return AscendC::CountLeadingZero(value); }
__aicore__ inline int64_t asc_sflbits(int64_t value) { return AscendC::CountBitsCntSameAsSignBit(value); }
__aicore__ inline uint64_t asc_set_nthbit(uint64_t bits, int64_t idx) { return sbitset1(bits, idx); }
__aicore__ inline uint64_t asc_clear_nthbit(uint64_t bits, int64_t idx) { return sbitset0(bits, idx); }

#define SPMD_SCALAR_CAST(name, mode)                                   \
    template <typename Later = char>                                   \
    __aicore__ inline int32_t name(float value)                        \
    {                                                                  \
        SPMD_ONLY_ON(3510, Later, name of a scalar);                   \
        return spmd::convert<int32_t, spmd::Round::mode>(value, true); \
    }
SPMD_SCALAR_CAST(asc_float2int32_rn, Even)
SPMD_SCALAR_CAST(asc_float2int32_rna, Away)
SPMD_SCALAR_CAST(asc_float2int32_rd, Floor)
SPMD_SCALAR_CAST(asc_float2int32_ru, Ceil)
#undef SPMD_SCALAR_CAST

template <typename T>
__aicore__ inline void asc_store_dev(T* addr, spmd::Element<T> value)
{
    SPMD_ONLY_ON(3510, T, asc_store_dev);
    static_assert(std::is_integral_v<T> && !std::is_same_v<T, bool>, "asc_store_dev takes integers");
    AscendC::WriteGmByPassDCache(spmd::scalar_unit::gm_address(addr), value);
}

__aicore__ inline void asc_dcci_entire_all() { spmd_cache_clean_all(); }
__aicore__ inline void asc_dcci_entire_out() { spmd_cache_clean_all(); }
__aicore__ inline void asc_dcci_entire_atomic() { spmd_cache_clean_all(); }

// UB passes through the cache only under CTRL[49], which asc_set_ctrl refuses: so the cache has none of its lines.
SPMD_CALL_ON(2201, asc_dcci_entire_ub, (), )

__aicore__ inline void asc_ub_dcci_single(void* dst)
{
    if (uintptr_t(dst) - uintptr_t(spmd_ub) >= SPMD_UB_BYTES) spmd_fault("not-ub", int64_t(dst), int64_t(spmd_ub));
}

template <typename Later = char>
__aicore__ inline void asc_dci()
{
    SPMD_ONLY_ON(3510, Later, asc_dci);
    spmd_cache_drop_all();
}

// Hints, which change no result. No load of instructions is ever under way.
__aicore__ inline void asc_datacache_preload(uint64_t* address, int64_t) { spmd::scalar_unit::gm_address(address); }
__aicore__ inline void asc_icache_preload(const void*, int64_t) {}
__aicore__ inline int64_t asc_get_icache_preload_status() { return 0; }
