// asc_vf_call. It makes a plain call, so that arguments convert as usual; spmd_ascend/compiler/passes/entries.py turns
// every call of a vector function into an instruction on the V pipe.
#pragma once
#include <type_traits>

#include "spmd/instructions/profile.h"
#include "spmd/language/builtins.h"

extern "C" {
inline dim3 spmd_vf_threads;
}

namespace spmd {
template <typename Result, typename... Parameters>
constexpr size_t arity(Result (*)(Parameters...))
{
    return sizeof...(Parameters);
}

// Reg::MoveMask reads the mask of tensor operations as it was when the VF was started, however much later that runs.
inline void send_mask_to_vfs()
{
    Modes& modes = *spmd_modes();
    uint64_t (&sent)[2] = modes.registers.sent_mask;
    if (sent[0] == modes.vector.mask[0] && sent[1] == modes.vector.mask[1]) return;
    __builtin_memcpy(sent, modes.vector.mask, sizeof sent);
    const Work take = [](const void* mask) { __builtin_memcpy(spmd_modes()->registers.mask, mask, sizeof sent); };
    spmd_issue(Pipe::V, take, sent, sizeof sent, nullptr, 0);
}
}  // namespace spmd

// One argument more than the function takes is a count of threads.
template <auto function, typename... Args>
__aicore__ inline auto asc_vf_call(dim3 threads, Args&&... args)
    -> std::enable_if_t<sizeof...(Args) == spmd::arity(function)>
{
    spmd_vf_threads = threads;
    function(static_cast<Args&&>(args)...);
}

template <auto function, typename... Args>
__aicore__ inline auto asc_vf_call(Args&&... args) -> std::enable_if_t<sizeof...(Args) != spmd::arity(function) + 1>
{
    function(static_cast<Args&&>(args)...);
}

SPMD_HOOK void spmd_issue_simd_vf(spmd::Work work, const void* arguments, size_t bytes) noexcept
{
    spmd::send_mask_to_vfs();
    if (SPMD_UB_RESERVED_BYTES > 2048)
        spmd_resources()->uses_reserve = true;  // all beyond the calls' part is its stack
    if constexpr (spmd::PROFILED) return spmd_profile_issue_simd(work, arguments, bytes);
    spmd_issue(spmd::Pipe::V, work, arguments, bytes, nullptr, 0);
}

SPMD_HOOK void spmd_issue_simt_vf(spmd::Work work, const void* arguments, size_t bytes, uint32_t bound,
                                  spmd::VfKind kind) noexcept
{
    const dim3 threads = spmd_vf_threads;
    spmd_issue_simt(work, arguments, bytes, &threads, bound, kind);
}
