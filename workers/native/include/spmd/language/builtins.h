// Built-in types, constants and variables.
#pragma once
#include "spmd/abi/engine.h"
#include "spmd/language/qualifiers.h"

using half = _Float16;
using bfloat16_t = __bf16;

// These have no arithmetic. rounding.h converts them.
struct fp8_e4m3fn_t {
    uint8_t spmd_bits;
};
struct fp8_e5m2_t {
    uint8_t spmd_bits;
};
struct fp8_e8m0_t {
    uint8_t spmd_bits;
};
struct hifloat8_t {
    uint8_t spmd_bits;
};
struct fp4x2_e2m1_t {
    uint8_t spmd_bits;
};
struct fp4x2_e1m2_t {
    uint8_t spmd_bits;
};
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;

constexpr uint64_t ASC_UB_SIZE = SPMD_UB_BYTES - SPMD_UB_RESERVED_BYTES;

// A module's copy of spmd::Position. As separate variables that nothing outside the module can reach, they stay in
// registers through a thread loop. The engine refreshes them at each switch, so no state of a core lives here.
extern "C" {
inline dim3 spmd_threadIdx, spmd_blockDim, spmd_blockIdx, spmd_gridDim;
inline int64_t spmd_block_idx, spmd_block_num;
inline uint64_t spmd_control;
inline char* spmd_ub;
inline const uint32_t* spmd_static_offsets;
inline spmd::SeededCore* spmd_seeded;
}

SPMD_HOOK void spmd_enter(const spmd::Position* position) noexcept
{
    spmd_threadIdx = position->thread;
    spmd_blockDim = position->threads;
    spmd_blockIdx = position->block;
    spmd_gridDim = position->grid;
    spmd_block_idx = position->block_index;
    spmd_block_num = position->block_count;
    spmd_control = position->control;
    spmd_ub = position->ub;
    spmd_static_offsets = position->static_offsets;
    spmd_seeded = position->seeded;
}

namespace spmd {
#ifdef ASCENDC_DUMP
constexpr bool DUMPS = ASCENDC_DUMP + 0 != 0;
#else
constexpr bool DUMPS = true;
#endif

#ifdef SPMD_NO_AUTO_SYNC
constexpr bool SYNCHRONISES = false;
#else
constexpr bool SYNCHRONISES = true;
#endif

inline uint32_t thread_count() { return spmd_blockDim.x * spmd_blockDim.y * spmd_blockDim.z; }

inline uint32_t thread_id()
{
    return spmd_threadIdx.x + spmd_blockDim.x * (spmd_threadIdx.y + spmd_blockDim.y * spmd_threadIdx.z);
}
}  // namespace spmd

// References, not macros: programs give these names to their own variables and members.
#if SPMD_SIMT
static constexpr const dim3& threadIdx = spmd_threadIdx;
static constexpr const dim3& blockDim = spmd_blockDim;
static constexpr const dim3& blockIdx = spmd_blockIdx;
static constexpr const dim3& gridDim = spmd_gridDim;
constexpr int32_t warpSize = spmd::WARP_SIZE;

[[noreturn]] __simt_callee__ inline void __trap() { spmd_fault("trap"); }
#endif
static constexpr const int64_t& block_idx = spmd_block_idx;
static constexpr const int64_t& block_num = spmd_block_num;

enum pipe_t {
    PIPE_S = int(spmd::Pipe::S),
    PIPE_V = int(spmd::Pipe::V),
    PIPE_MTE2 = int(spmd::Pipe::MTE2),
    PIPE_MTE3 = int(spmd::Pipe::MTE3),
    PIPE_ALL = spmd::PIPE_COUNT,
    // The cube core's. Code that is shared with its kernels may name them, and using one is refused.
    PIPE_M,
    PIPE_MTE1,
    PIPE_FIX
};

namespace spmd {
// A call that is given something of the cube core's calls this. The compiler refuses a kernel that can reach it.
template <auto enumerator>
SPMD_TAG("needs-cube")
inline void needs_cube()
{
}

// The engine has no pipe for PIPE_ALL. In its calls that take all pipes, Pipe::S stands for them.
constexpr Pipe pipe_or_all(pipe_t pipe)
{
    if (pipe > PIPE_ALL) spmd_fault("cube-pipe");
    return pipe == PIPE_ALL ? Pipe::S : Pipe(pipe);
}
}  // namespace spmd

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

enum KernelMetaType { KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_MIX_AIV_1_0 };

namespace spmd {
// The types that need a cube core are not declared, so naming one is refused. Being __aicore__, a call to this
// also tells the compiler that the kernel runs once for each block.
__aicore__ inline void declare_kernel_type(KernelMetaType) {}
}  // namespace spmd

#define KERNEL_TASK_TYPE_DEFAULT(type) ::spmd::declare_kernel_type(type);  // shipped code may leave its own ; out
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC
