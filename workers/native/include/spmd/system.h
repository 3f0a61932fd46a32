// What a block can ask about itself and its core.
#pragma once
#include "spmd/checks.h"
#include "spmd/marks.h"
#include "spmd/types.h"
#include "spmd/vf_call.h"

namespace AscendC {

using ::asc_vf_call;
using ::bfloat16_t;
using ::half;
using ::printf;

constexpr int32_t AIC = 0, AIV = 1;
constexpr uint32_t VECTOR_REG_WIDTH = 256;
constexpr uint32_t ONE_BLK_SIZE = spmd::UB_ALIGNMENT;

__aicore__ inline int64_t GetBlockIdx() { return spmd_block_idx; }
__aicore__ inline int64_t GetBlockNum() { return spmd_block_num; }
__aicore__ inline int64_t GetSubBlockIdx() { return 0; }
__aicore__ inline int64_t GetSubBlockNum() { return 1; }
__aicore__ inline int64_t GetTaskRatio() { return 1; }
__aicore__ inline int64_t GetSystemCycle() { return spmd_clock(); }
__aicore__ inline void InitSocState() { spmd::reset_modes(); }
[[noreturn]] __aicore__ inline void Trap() { spmd_fault("trap"); }

constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr uint32_t GetUBSizeInBytes() { return ASC_UB_SIZE; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

template <typename... Args>
inline void PRINTF(const char* format, Args... args)
{
    printf(format, args...);
}

}  // namespace AscendC

// Prints its message, if it has one, and then fails as assert does.
#define ascendc_assert(condition, ...) \
    ((condition) ? void() : (__VA_OPT__(::printf(__VA_ARGS__), ) spmd_assert_fail(#condition, 0)))

constexpr int32_t g_coreType = AscendC::AIV;
