// expf of eight floats at once, for vectorised loops (spmd_ascend/compiler/passes/vector_maths.py).
//
// It gives the same bits as the C library. That is within 0.502 ulps of the exact value, so it can differ from the
// correctly rounded result only where the exact value is very near the middle between two floats. Here the value is
// computed in double, and the C library is asked for the lanes that are so near, which is one in 128.
#pragma once
#include <stdint.h>

#include "spmd/language/qualifiers.h"

#if defined(__AVX2__) && defined(__FMA__)

namespace spmd {
template <typename T>
using Eight = T __attribute__((ext_vector_type(8)));
}

SPMD_HOOK spmd::Eight<float> spmd_expf_of_eight(spmd::Eight<float> x) noexcept
{
    using Doubles = spmd::Eight<double>;
    using Words = spmd::Eight<uint64_t>;
    using Flags = spmd::Eight<bool>;
    constexpr double LN_2 = 0.6931471805599453, ROUNDER = 0x1.8p52;  // a sum with that ends in a whole number's bits
    constexpr float ALL_ZERO_BELOW = -104, ALL_NORMAL_WITHIN = 87;
    constexpr uint32_t ULP = 1 << 29, NEAR = ULP / 256;  // a float's, in the last bits of a double

    // x = power * ln 2 + rest. Taylor's series of exp(rest), up to the ninth degree, is within 0.0002 ulps.
    const Doubles wide = __builtin_convertvector(x, Doubles);
    const Doubles rounded = __builtin_elementwise_fma(wide, Doubles(1 / LN_2), Doubles(ROUNDER));
    const Doubles rest = __builtin_elementwise_fma(rounded - ROUNDER, Doubles(-LN_2), wide);
    constexpr double FACTORIALS[] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880};
    Doubles series = 1 / FACTORIALS[9];
    for (int degree = 8; degree >= 0; --degree) {
        series = __builtin_elementwise_fma(series, rest, Doubles(1 / FACTORIALS[degree]));
    }
    const Words bits = __builtin_bit_cast(Words, series) + (__builtin_bit_cast(Words, rounded) << 52);

    const auto is_zero = x < ALL_ZERO_BELOW;
    const auto is_near_middle =
        (__builtin_convertvector(bits, spmd::Eight<uint32_t>) + ULP / 2 + NEAR) % ULP < 2 * NEAR;
    const auto is_sure = is_zero | ((__builtin_elementwise_abs(x) < ALL_NORMAL_WITHIN) & ~is_near_middle);
    spmd::Eight<float> result = is_zero ? 0 : __builtin_convertvector(__builtin_bit_cast(Doubles, bits), decltype(x));
    uint32_t unsure = __builtin_bit_cast(uint8_t, __builtin_convertvector(~is_sure, Flags));
    for (; __builtin_expect(unsure != 0, false); unsure &= unsure - 1) {
        result[__builtin_ctz(unsure)] = __builtin_expf(x[__builtin_ctz(unsure)]);
    }
    return result;
}

#endif
