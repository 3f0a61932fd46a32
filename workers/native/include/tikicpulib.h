// The vendor's CPU mode, for host code (host_runtime/native/shim/cpu_mode.cpp).
#pragma once
// Projects lean on the standard headers that the vendor's brings in.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "kernel_operator.h"

extern "C" {
void* spmd_gm_alloc(size_t bytes) noexcept;
void spmd_gm_free(void* start) noexcept;
void spmd_set_tiling_key(uint64_t key) noexcept;
void spmd_cpu_run_begins() noexcept;
void spmd_cpu_run_ends() noexcept;
}

// The modes that need a cube core are not declared, so naming one is refused.
enum class KernelMode { MIX_MODE, AIV_MODE };

namespace AscendC {

using ::KernelMode;

inline void* GmAlloc(size_t bytes) { return spmd_gm_alloc(bytes); }
inline void GmFree(void* start) { spmd_gm_free(start); }

// In either, every block runs on a vector core.
inline void SetKernelMode(KernelMode) {}

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) ::spmd_set_tiling_key(key)
#define ICPU_RUN_KF(kernel, blocks, ...) \
    (::spmd_cpu_run_begins(), ::spmd::configure(blocks), kernel(__VA_ARGS__), ::spmd_launched(), ::spmd_cpu_run_ends())

// spmd_ascend/compiler/dialects/repairs.py puts this in its place where it is given device code that is no kernel.
#define SPMD_RUN_ON_CORES(function, blocks, ...) \
    ICPU_RUN_KF(::spmd::run_on_cores, blocks, [=](auto... given) { function(given...); } __VA_OPT__(, ) __VA_ARGS__)

namespace spmd {
template <typename Function, typename... Arguments>
__global__ __vector__ SPMD_INSTRUMENTED void run_on_cores(Function function, Arguments... arguments)
{
    function(arguments...);
}
}  // namespace spmd
