// This class has no page in the manual, but its examples and many operators use it.
#pragma once
#include "spmd/basic/control_register.h"
#include "spmd/tensor/masks.h"

namespace AscendC {

struct AscendCUtils {
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }

    __aicore__ static void SetOverflow(uint64_t overflows)
    {
        spmd::control::write<spmd::control::OVERFLOW_BIT>(overflows ? spmd::control::OVERFLOW_BIT : 0);
    }

    // The number of elements that the last GatherMask kept.
    __aicore__ static uint64_t GetRsvdCnt() { return spmd::tensor::read_register(spmd::tensor::registers().gathered); }

    __aicore__ static void ResetMask() { AscendC::ResetMask(); }

    template <typename T>
    __aicore__ static void SetMaskCount()
    {
        AscendC::SetMaskCount();
    }

    template <typename T>
    __aicore__ static void SetMaskNorm()
    {
        AscendC::SetMaskNorm();
    }

    template <typename T>
    __aicore__ static void SetMask(int32_t len)
    {
        SetVectorMask<T>(len);
    }

    template <typename T>
    __aicore__ static void SetMask(uint64_t maskHigh, uint64_t maskLow)
    {
        SetVectorMask<T>(maskHigh, maskLow);
    }
};

}  // namespace AscendC
