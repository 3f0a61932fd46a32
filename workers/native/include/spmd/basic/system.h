// What a block can ask about itself and its core.
#pragma once
#include "spmd/basic/asserts.h"
#include "spmd/basic/marks.h"
#include "spmd/elements/traits.h"
#include "spmd/instructions/modes.h"
#include "spmd/language/vf_call.h"

using float16_t = half;
using float32_t = float;

namespace AscendC {

using ::asc_vf_call;
using ::bfloat16_t;
using ::float16_t;
using ::float32_t;
using ::half;
using ::printf;

constexpr int32_t AIC = 0, AIV = 1, g_coreType = AIV;
constexpr uint32_t TOTAL_UB_SIZE = ASC_UB_SIZE;
constexpr uint32_t VECTOR_REG_WIDTH = 256;
constexpr uint32_t ONE_BLK_SIZE = spmd::UB_ALIGNMENT;
constexpr uint32_t F32_NEG_INF = 0xFF800000;
#ifndef CACHE_LINE_SIZE  // programs often have a macro of this name, or of the next
constexpr uint32_t CACHE_LINE_SIZE = 64;
#endif
#if SPMD_SIMT && !defined(ONE_BLOCK_SIZE)
constexpr uint32_t ONE_BLOCK_SIZE = ONE_BLK_SIZE;
#endif
#if SPMD_SIMT
constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 2 * VECTOR_REG_WIDTH;
#endif
constexpr int32_t BLOCK_CUBE = 16, DEFAULT_C0_SIZE = 32, ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8;

__aicore__ inline int64_t GetBlockIdx() { return spmd_block_idx; }
__aicore__ inline int64_t GetBlockNum() { return spmd_block_num; }
__aicore__ inline int64_t GetSubBlockIdx() { return 0; }
__aicore__ inline int64_t GetSubBlockNum() { return 1; }
__aicore__ inline int64_t GetTaskRatio() { return 1; }
__aicore__ inline int64_t GetSystemCycle() { return spmd_clock(); }
__aicore__ inline void InitSocState() { spmd::reset_modes(); }
[[noreturn]] __aicore__ inline void Trap() { spmd_fault("trap"); }

__aicore__ inline int64_t GetTaskRation() { return GetTaskRatio(); }
__aicore__ SPMD_INSTRUMENTED inline void GetArchVersion(uint32_t& version)
{
    version = spmd::ARCH_3510 ? 0x3510 : spmd::ARCH_3002 ? 0x3002 : 0x2201;
}

// An address in the host's code for the kernel.
__aicore__ __attribute__((noinline)) inline int64_t GetProgramCounter()
{
    void* volatile address = __builtin_return_address(0);  // so that two calls are not made one
    return int64_t(address);
}

template <typename Later = void>
__aicore__ inline uint32_t GetRuntimeUBSize()
{
    static_assert(spmd::needs_3510<Later>, "GetRuntimeUBSize needs architecture 3510");
    return spmd_resources()->usable_end;
}

enum class EngineType : int32_t { AIC, AIV };

template <EngineType engine, auto function, typename... Arguments>
__aicore__ SPMD_INSTRUMENTED inline void Async([[maybe_unused]] Arguments... arguments)
{
    if constexpr (engine == EngineType::AIV) function(arguments...);
}

constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr uint32_t GetUBSizeInBytes() { return ASC_UB_SIZE; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

template <typename... Args>
inline void PRINTF(const char* format, Args... args)
{
    printf(format, args...);
}

}  // namespace AscendC

using AscendC::g_coreType;

// The compiler's own spellings.
__aicore__ inline int64_t get_block_idx() { return spmd_block_idx; }
__aicore__ inline int64_t get_block_num() { return spmd_block_num; }
__aicore__ inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
__aicore__ inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }

// These tell the vendor's compiler which pipes a function uses, and what to inline.
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#ifndef __forceinline__
#define __forceinline__ inline
#endif

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
