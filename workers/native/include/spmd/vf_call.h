// asc_vf_call. It makes a plain call, so that arguments convert as usual; spmd_ascend/compiler/entries.py turns
// every call of a vector function into an instruction on the V pipe.
#pragma once
#include "spmd/builtins.h"

extern "C" {
inline dim3 spmd_vf_threads;
}

namespace spmd {
template <typename... Args>
constexpr bool starts_with_dim3 = false;
template <typename First, typename... Rest>
constexpr bool starts_with_dim3<First, Rest...> = __is_same(__remove_cvref(First), dim3);

template <auto function, typename... Args>
inline void call_with_threads(dim3 threads, Args&&... args)
{
    spmd_vf_threads = threads;
    function(static_cast<Args&&>(args)...);
}
}  // namespace spmd

template <auto function, typename... Args>
__aicore__ inline void asc_vf_call(Args&&... args)
{
    if constexpr (spmd::starts_with_dim3<Args...>) {
        spmd::call_with_threads<function>(static_cast<Args&&>(args)...);
    } else {
        function(static_cast<Args&&>(args)...);
    }
}

SPMD_HOOK void spmd_issue_simd_vf(spmd::Work work, const void* arguments, size_t bytes) noexcept
{
    spmd_issue(spmd::Pipe::V, work, arguments, bytes, nullptr, 0);
}

SPMD_HOOK void spmd_issue_simt_vf(spmd::Work work, const void* arguments, size_t bytes, uint32_t bound,
                                  uint32_t lockstep) noexcept
{
    const dim3 threads = spmd_vf_threads;
    spmd_issue_simt(work, arguments, bytes, &threads, bound, lockstep);
}
