// For vector functions that compute in float, whether UB holds float, half or bfloat16_t. Offsets count elements.
#pragma once
#include "kernel_operator.h"

namespace ops {

template <class T>
__simd_callee__ inline void LoadOneTensorForDtypeT(__ubuf__ T* from, AscendC::Reg::RegTensor<float>& to,
                                                   AscendC::Reg::MaskReg& mask, uint32_t offset)
{
    using namespace AscendC::Reg;
    if constexpr (sizeof(T) == sizeof(float)) {
        LoadAlign(to, from + offset);
    } else {
        static constexpr CastTrait widen = {RegLayout::ZERO, SatMode::UNKNOWN, MaskMergeMode::ZEROING,
                                            AscendC::RoundMode::UNKNOWN};
        RegTensor<T> narrow;
        LoadAlign<T, LoadDist::DIST_UNPACK_B16>(narrow, from + offset);
        Cast<float, T, widen>(to, narrow, mask);
    }
}

template <class T>
__simd_callee__ inline void StoreOneTensorForDtypeT(__ubuf__ T* to, AscendC::Reg::RegTensor<float>& from,
                                                    AscendC::Reg::MaskReg& mask, uint32_t offset)
{
    using namespace AscendC::Reg;
    if constexpr (sizeof(T) == sizeof(float)) {
        StoreAlign(to + offset, from, mask);
    } else {
        static constexpr CastTrait to_nearest = {RegLayout::ZERO, SatMode::NO_SAT, MaskMergeMode::ZEROING,
                                                 AscendC::RoundMode::CAST_RINT};
        RegTensor<T> narrow;
        Cast<T, float, to_nearest>(narrow, from, mask);
        StoreAlign<T, StoreDist::DIST_PACK_B32>(to + offset, narrow, mask);
    }
}

}  // namespace ops
