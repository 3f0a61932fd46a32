// The options that tensors share with registers, and the sets of types in which the manual says what a call takes.
#pragma once
#include "spmd/elements/int4_and_complex.h"

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };

enum class ExpAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class LnAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class ReciprocalAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class SqrtAlgo {
    INTRINSIC,
    FAST_INVERSE,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};
enum class RsqrtAlgo {
    INTRINSIC,
    FAST_INVERSE,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};
enum class DivAlgo {
    INTRINSIC,
    DIFF_COMPENSATION,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};

}  // namespace AscendC

namespace spmd::tensor {

enum Types : uint32_t {
    NO_TYPE = 0,
    S8 = 1 << 0,
    U8 = 1 << 1,
    S16 = 1 << 2,
    U16 = 1 << 3,
    S32 = 1 << 4,
    U32 = 1 << 5,
    S64 = 1 << 6,
    U64 = 1 << 7,
    F16 = 1 << 8,
    BF16 = 1 << 9,
    F32 = 1 << 10,
    F64 = 1 << 11,
    C32 = 1 << 12,
    C64 = 1 << 13,
    BOOL = 1 << 14,
    S4 = 1 << 15,
    F4 = 1 << 16,
    F8 = 1 << 17,
    HIF8 = 1 << 18,
    E8M0 = 1 << 19,

    FLOATS = F16 | F32,
    COMPLEX = C32 | C64,
    SMALL_FLOATS = F4 | F8 | HIF8 | E8M0,
    INTEGERS_8 = S8 | U8,
    INTEGERS_64 = S64 | U64,
    INTEGERS = INTEGERS_8 | S16 | U16 | S32 | U32 | INTEGERS_64,
    NUMBERS = INTEGERS | FLOATS | BF16,
    // Most calls take only these with a mask.
    WORDS = NUMBERS & ~(INTEGERS_8 | INTEGERS_64),
};

using AscendC::PrimT;

template <typename Given>
constexpr uint32_t type_bit()
{
    using T = PrimT<Given>;
    if constexpr (std::is_same_v<T, bool>) return BOOL;
    if constexpr (std::is_integral_v<T>) return 1u << (2 * __builtin_ctz(sizeof(T)) + std::is_unsigned_v<T>);
    return __is_same(T, half) * F16 | __is_same(T, bfloat16_t) * BF16 | __is_same(T, float) * F32 |
           __is_same(T, double) * F64 | __is_same(T, complex32) * C32 | __is_same(T, complex64) * C64 |
           __is_same(T, AscendC::int4b_t) * S4 | (__is_same(T, fp4x2_e2m1_t) || __is_same(T, fp4x2_e1m2_t)) * F4 |
           (__is_same(T, fp8_e4m3fn_t) || __is_same(T, fp8_e5m2_t)) * F8 | __is_same(T, hifloat8_t) * HIF8 |
           __is_same(T, fp8_e8m0_t) * E8M0;
}

template <typename T>
constexpr bool is_in(uint32_t types)
{
    return type_bit<T>() & types;
}

template <typename T, uint32_t on_3510, uint32_t on_2201, bool is_masked = false>
constexpr void require_type()
{
    constexpr uint32_t types = ARCH_3510 ? on_3510 : on_2201;
    static_assert(types != NO_TYPE, "the chosen chip does not have this call");
    static_assert(types == NO_TYPE || is_in<T>(types),
                  "this operation does not take this element type on the chosen chip");
    static_assert(!is_masked || !is_in<T>(types & ~WORDS), "this element type works only with a count, not a mask");
}

}  // namespace spmd::tensor
