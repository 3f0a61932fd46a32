// The SIMT builtins of earlier toolkits, which were mostly spelled as CUDA's. Each does what its asc_ name does.
//
// They are templates, so that a program's own function of such a name wins.
#pragma once
#include "spmd/simt/atomics.h"
#include "spmd/simt/memory.h"
#include "spmd/simt/warp.h"

namespace cce {
using ::dim3;
}

// Scalar code has it too, for its own cache.
template <typename = void>
__simt_callee__ SPMD_TAG("refreshes-cache") inline void __builtin_cce_dcci(const void* gm, int is_entire, int)
{
    SPMD_SCALAR_TWIN(builtin_dcci);
    spmd::drop_cached(is_entire ? nullptr : spmd::hinted(gm));
}

#define SPMD_OLDER_BUILTIN(older, newer)            \
    template <typename... Args>                     \
    __simt_callee__ inline auto older(Args... args) \
    {                                               \
        return newer(args...);                      \
    }
SPMD_OLDER_BUILTIN(atomicAdd, asc_atomic_add)
SPMD_OLDER_BUILTIN(atomicSub, asc_atomic_sub)
SPMD_OLDER_BUILTIN(atomicMax, asc_atomic_max)
SPMD_OLDER_BUILTIN(atomicMin, asc_atomic_min)
SPMD_OLDER_BUILTIN(atomicExch, asc_atomic_exch)
SPMD_OLDER_BUILTIN(atomicCAS, asc_atomic_cas)
SPMD_OLDER_BUILTIN(atomicAnd, asc_atomic_and)
SPMD_OLDER_BUILTIN(atomicOr, asc_atomic_or)
SPMD_OLDER_BUILTIN(atomicXor, asc_atomic_xor)
SPMD_OLDER_BUILTIN(atomicInc, asc_atomic_inc)
SPMD_OLDER_BUILTIN(atomicDec, asc_atomic_dec)
SPMD_OLDER_BUILTIN(__shfl, asc_shfl)
SPMD_OLDER_BUILTIN(__shfl_up, asc_shfl_up)
SPMD_OLDER_BUILTIN(__shfl_down, asc_shfl_down)
SPMD_OLDER_BUILTIN(__shfl_xor, asc_shfl_xor)
SPMD_OLDER_BUILTIN(__ballot, asc_ballot)
SPMD_OLDER_BUILTIN(__all, asc_all)
SPMD_OLDER_BUILTIN(__any, asc_any)
SPMD_OLDER_BUILTIN(__activemask, asc_activemask)
SPMD_OLDER_BUILTIN(__reduce_add, asc_reduce_add)
SPMD_OLDER_BUILTIN(__reduce_max, asc_reduce_max)
SPMD_OLDER_BUILTIN(__reduce_min, asc_reduce_min)
SPMD_OLDER_BUILTIN(__threadfence, asc_threadfence)
SPMD_OLDER_BUILTIN(__threadfence_block, asc_threadfence_block)
SPMD_OLDER_BUILTIN(__syncthreads, asc_syncthreads)
SPMD_OLDER_BUILTIN(__sync_workitems, asc_syncthreads)
#undef SPMD_OLDER_BUILTIN

// Only the hint for a core's own cache has an effect that a program can see.
enum class L1CacheType { NON_CACHEABLE, CACHEABLE };

// clang-format off
enum class LD_L2CacheType {
    L2_CACHE_HINT_NORMAL_FV, L2_CACHE_HINT_NORMAL_LV, L2_CACHE_HINT_NORMAL_PERS, L2_CACHE_HINT_NORMAL_PREF,
    L2_CACHE_HINT_NOTALLOC_KEEP, L2_CACHE_HINT_NOTALLOC_CLEAN, L2_CACHE_HINT_NOTALLOC_DROP
};
enum class ST_L2CacheType {
    L2_CACHE_HINT_NORMAL_FV, L2_CACHE_HINT_NORMAL_LV, L2_CACHE_HINT_NORMAL_PERS, L2_CACHE_HINT_NORMAL_RED,
    L2_CACHE_HINT_NOTALLOC_CI, L2_CACHE_HINT_NOTALLOC_PW, L2_CACHE_HINT_NOTALLOC_PI, L2_CACHE_HINT_NOTALLOC_RED
};
// clang-format on

template <LD_L2CacheType = LD_L2CacheType::L2_CACHE_HINT_NORMAL_FV, L1CacheType l1 = L1CacheType::NON_CACHEABLE,
          typename T>
__simt_callee__ SPMD_INSTRUMENTED inline std::remove_cv_t<T> __ldg(T* address)
{
    if constexpr (l1 == L1CacheType::CACHEABLE) {
        return asc_ldca(address);
    } else {
        return asc_ldcg(address);
    }
}

template <ST_L2CacheType = ST_L2CacheType::L2_CACHE_HINT_NORMAL_FV, L1CacheType l1 = L1CacheType::NON_CACHEABLE,
          typename T>
__simt_callee__ SPMD_INSTRUMENTED inline void __stg(T* address, spmd::Element<T> value)
{
    if constexpr (l1 == L1CacheType::CACHEABLE) {
        asc_stwt(address, value);
    } else {
        asc_stcg(address, value);
    }
}
