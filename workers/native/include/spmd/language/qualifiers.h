// Ascend C's qualifiers. Each becomes an annotation that spmd_ascend/compiler/ir/qualifiers.py reads from the IR.
#pragma once

#define SPMD_TAG(...) __attribute__((annotate(__VA_ARGS__)))

// `used` keeps a kernel that only Python launches.
#define __global__ SPMD_TAG("__global__") __attribute__((used))
#define __aicore__ SPMD_TAG("__aicore__")
#define __host__ SPMD_TAG("__host__")
#define __host_aicore__ __host__ __aicore__
#define __vector__ SPMD_TAG("__vector__")
#define __cube__ SPMD_TAG("__cube__")
#define __mix__(cube, vector) SPMD_TAG("__mix__", int(cube), int(vector))
#define __aicpu__ SPMD_TAG("__aicpu__")
#define __simt_vf__ SPMD_TAG("__simt_vf__")
#define __simd_vf__ SPMD_TAG("__simd_vf__")
#define __simt_callee__ SPMD_TAG("__simt_callee__")
#define __simd_callee__ SPMD_TAG("__simd_callee__")
#define __callee__ SPMD_TAG("__callee__")
#define __launch_bounds__(...) SPMD_TAG("__launch_bounds__", (long long)(__VA_ARGS__))
#define __maxnreg__(...) SPMD_TAG("__maxnreg__", (long long)(__VA_ARGS__))
#define __schedmode__(mode) SPMD_TAG("__schedmode__", int(mode))
#define __align__(...) __attribute__((aligned(__VA_ARGS__)))

// This steers the vendor's optimiser, and changes no result.
#define __no_simd_vf_fusion__

// Pointers are told apart by address, so only storage needs a mark. Clang drops annotations from extern
// declarations; weak_import is what survives on `extern __ubuf__ T x[]`, and means nothing on a definition.
#define __gm__
#define __ubuf__ SPMD_TAG("__ubuf__") __attribute__((weak_import))
#define GM_ADDR uint8_t*

// The passes treat such a function as they do the program's own, so that its accesses and arithmetic are a thread's.
#define SPMD_INSTRUMENTED SPMD_TAG("instrumented")

// A function that the compiler passes insert calls to, or that the engine calls.
#define SPMD_HOOK extern "C" __attribute__((used, always_inline)) inline
