// Integer division that rounds up or down, for kernels and for tiling.
// Operators count on a divisor of zero doing no harm: the quotient is then the dividend, and the multiple is zero.
#pragma once

namespace Ops::Base {

template <class T>
constexpr T CeilDiv(T dividend, T divisor)
{
    if (divisor == 0) return dividend;
    const bool was_rounded_down = dividend % divisor != 0 && (dividend > 0) == (divisor > 0);
    return dividend / divisor + was_rounded_down;
}

// It rounds towards zero, as the operator / does.
template <class T>
constexpr T FloorDiv(T dividend, T divisor)
{
    return divisor == 0 ? dividend : dividend / divisor;
}

template <class T>
constexpr T CeilAlign(T value, T unit)
{
    return Base::CeilDiv(value, unit) * unit;
}

template <class T>
constexpr T FloorAlign(T value, T unit)
{
    return Base::FloorDiv(value, unit) * unit;
}

}  // namespace Ops::Base
