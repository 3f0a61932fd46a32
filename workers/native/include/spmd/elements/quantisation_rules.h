// What the quantisation calls do to one element.
#pragma once
#include "spmd/elements/cast_rules.h"
#include "spmd/elements/int4_and_complex.h"

namespace spmd::rule {

// `Step` is the type to which the operands and each step's result are rounded: half or float.
template <typename Step>
inline Step as_step(float value)
{
    return std::is_same_v<Step, half> ? narrow_result<Step>(value) : Step(value);
}

template <typename Step>
struct ScaleThenShift {
    static float apply(float x, float scale, float offset)
    {
        return on_vector_unit<Add>(on_vector_unit<Mul>(as_step<Step>(x), as_step<Step>(scale)), as_step<Step>(offset));
    }
};

template <typename Step>
struct ShiftThenScale {
    static float apply(float x, float scale, float offset)
    {
        return on_vector_unit<Mul>(on_vector_unit<Add>(as_step<Step>(x), as_step<Step>(offset)), as_step<Step>(scale));
    }
};

// Of a source, a scale or an offset. A scale of 64 bits has a float in its low half.
template <typename T>
inline float quantity(T value)
{
    if constexpr (std::is_same_v<T, uint64_t>) {
        return bits_as<float>(value);
    } else if constexpr (std::is_same_v<T, fp8_e8m0_t>) {
        return convert<float>(vector_cast<bfloat16_t>(value, false), false);
    } else if constexpr (is_small_float<T>) {
        return as_double(value);
    } else {
        return float(value);
    }
}

// A mode that the target does not have gives way to its default.
template <typename To>
constexpr Round quantised_rounding(AscendC::RoundMode mode)
{
    using M = AscendC::RoundMode;
    if (std::is_same_v<To, hifloat8_t>) return mode == M::CAST_HYBRID ? Round::Hybrid : Round::Away;
    const bool has_choice = std::is_same_v<To, int8_t> || is_half_byte<To>;
    return has_choice && mode >= M::CAST_RINT && mode <= M::CAST_TRUNC ? rounding_of(mode) : Round::Even;
}

}  // namespace spmd::rule
