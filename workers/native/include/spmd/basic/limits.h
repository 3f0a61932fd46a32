// NumericLimits.
#pragma once
#include "spmd/basic/tensors.h"
#include "spmd/elements/rounding.h"

namespace AscendC {

template <typename T>
struct NumericLimits {
    static_assert(spmd::needs_3510<T>, "NumericLimits needs architecture 3510");
    static_assert(spmd::is_float<T> || (std::is_integral_v<T> && sizeof(T) <= 4 && !std::is_same_v<T, bool>),
                  "NumericLimits takes half, bfloat16_t, float and integers of up to 32 bits");

    static constexpr T Max()
    {
        if constexpr (spmd::is_float<T>)
            return from_bits(EXPONENT - 1);
        else
            return spmd::most_of<T>;
    }

    static constexpr T Lowest()
    {
        if constexpr (spmd::is_float<T>)
            return from_bits(SIGN | (EXPONENT - 1));
        else
            return spmd::least_of<T>;
    }

    static constexpr T Min()
    {
        if constexpr (spmd::is_float<T>)
            return from_bits(LEAST_NORMAL);
        else
            return spmd::least_of<T>;
    }

    static constexpr T Infinity() { return from_bits(EXPONENT); }
    static constexpr T NegativeInfinity() { return from_bits(SIGN | EXPONENT); }
    static constexpr T QuietNaN() { return from_bits(EXPONENT | LEAST_NORMAL / 2); }
    static constexpr T SignalingNaN() { return from_bits(EXPONENT | LEAST_NORMAL / 4); }
    static constexpr T DeNormMin() { return from_bits(1); }

#define SPMD_FILL(Name) \
    __aicore__ static void Name(const LocalTensor<T>& to, uint32_t count) { Duplicate(to, Name(), count); }
    SPMD_FILL(Max)
    SPMD_FILL(Lowest)
    SPMD_FILL(Min)
    SPMD_FILL(Infinity)
    SPMD_FILL(NegativeInfinity)
    SPMD_FILL(QuietNaN)
    SPMD_FILL(SignalingNaN)
    SPMD_FILL(DeNormMin)
#undef SPMD_FILL

private:
    using Format = spmd::Format<std::conditional_t<spmd::is_float<T>, T, float>>;
    static constexpr uint32_t SIGN = Format::SIGN, LEAST_NORMAL = 1u << Format::FRACTION_BITS,
                              EXPONENT = SIGN - LEAST_NORMAL;

    static constexpr T from_bits(uint32_t bits)
    {
        static_assert(spmd::is_float<T>, "only half, bfloat16_t and float have this limit");
        return __builtin_bit_cast(T, spmd::BitsOf<T>(bits));
    }
};

}  // namespace AscendC
