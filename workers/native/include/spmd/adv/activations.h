// The activation functions that work element for element.
#pragma once
#include "spmd/adv/elements.h"
#include "spmd/elements/adv_rules.h"

namespace AscendC {

#define SPMD_GELU_CALL(Name)                                                                   \
    SPMD_COUNTED(Name, (typename T, bool highPrecision = false, bool highPerformance = false), \
                 SPMD_ONE_SOURCE(dst, src), scratch, count,                                    \
                 adv::map_floats<adv::formula::Name, adv::Overlap::Allowed>(dst, src, scratch, count))
SPMD_GELU_CALL(Gelu)
SPMD_GELU_CALL(FasterGelu)
SPMD_GELU_CALL(FasterGeluV2)
#undef SPMD_GELU_CALL

// clang-format off
SPMD_COUNTED_OR_WHOLE(Sigmoid, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), src, scratch, count,
    adv::map_floats<adv::formula::Sigmoid>(dst, src, scratch, count))

SPMD_OVERLOAD(Silu, SPMD_REUSE, (const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count),
    adv::map_floats<adv::formula::Silu>(dst, src, adv::Scratch::not_needed(), count))

SPMD_OVERLOAD(Swish, SPMD_REUSE,
              (const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, spmd::Element<T> beta),
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<adv::formula::Swish>(dst, adv::Scratch::not_needed(), count, adv::source(src), adv::source(beta)))

SPMD_COUNTED_OR_WHOLE(GeGLU, SPMD_REUSE, SPMD_TWO_SOURCES(dst, src0, src1), src0, scratch, count,
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<adv::formula::GeGLU>(dst, scratch, count, adv::source(src0), adv::source(src1)))

SPMD_COUNTED(ReGlu, SPMD_REUSE, SPMD_TWO_SOURCES(dst, src0, src1), scratch, count,
    SPMD_TAKES(spmd::is_float<T>);
    adv::map<adv::formula::ReGlu>(dst, scratch, count, adv::source(src0), adv::source(src1)))

SPMD_COUNTED_OR_WHOLE(SwiGLU, SPMD_REUSE,
                      (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, float beta),
                      src0, scratch, count,
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<adv::formula::SwiGLU>(dst, scratch, count, adv::source(src0), adv::source(src1), adv::source(beta)))
// clang-format on

}  // namespace AscendC
