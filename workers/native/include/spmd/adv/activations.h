// The activation functions that work element for element.
#pragma once
#include "spmd/adv/elements.h"
#include "spmd/elements/adv_rules.h"

namespace AscendC {

#define SPMD_SPELL(Name)                                                                                        \
    SPMD_COUNTED(Name, (typename T, bool highPrecision = false, bool highPerformance = false), SPMD_ONE_SOURCE, \
                 adv::map_floats<adv::formula::Name, adv::Overlap::Allowed>(dst, src, scratch, count))
SPMD_SPELL(Gelu)
SPMD_SPELL(FasterGelu)
SPMD_SPELL(FasterGeluV2)
#undef SPMD_SPELL

// clang-format off
SPMD_COUNTED_OR_WHOLE(Sigmoid, SPMD_REUSE, SPMD_ONE_SOURCE, src,
    adv::map_floats<adv::formula::Sigmoid>(dst, src, scratch, count))

SPMD_OVERLOAD(Silu, SPMD_REUSE, (const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count),
    adv::map_floats<adv::formula::Silu>(dst, src, {}, count))

SPMD_OVERLOAD(Swish, SPMD_REUSE,
              (const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, spmd::Element<T> beta),
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<adv::formula::Swish>(dst, {}, count, adv::source(src), adv::source(beta)))

SPMD_COUNTED_OR_WHOLE(GeGLU, SPMD_REUSE, SPMD_TWO_SOURCES, src0,
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<adv::formula::GeGLU>(dst, scratch, count, adv::source(src0), adv::source(src1)))

SPMD_COUNTED(ReGlu, SPMD_REUSE, SPMD_TWO_SOURCES,
    SPMD_TAKES(spmd::is_float<T>);
    adv::map<adv::formula::ReGlu>(dst, scratch, count, adv::source(src0), adv::source(src1)))

SPMD_COUNTED_OR_WHOLE(SwiGLU, SPMD_REUSE,
                      (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, float beta),
                      src0,
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<adv::formula::SwiGLU>(dst, scratch, count, adv::source(src0), adv::source(src1), adv::source(beta)))
// clang-format on

}  // namespace AscendC
