// The 16-bit floats of host code, with which tiling reads an input's value or packs a scalar for the kernel.
#pragma once
#include <stdint.h>

#include <type_traits>

namespace Ops::Base {

struct fp16_t {
    uint16_t val;

    fp16_t() = default;

    // A uint16_t is the bits. Any other number is rounded to the nearest.
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    fp16_t(T number)
    {
        val = std::is_same_v<T, uint16_t> ? uint16_t(number) : __builtin_bit_cast(uint16_t, _Float16(number));
    }

    operator float() const { return __builtin_bit_cast(_Float16, val); }
    float toFloat() const { return *this; }
};

struct bfloat16 {
    uint16_t value;

    struct FromBits {};
    static constexpr FromBits from_bits() { return {}; }

    bfloat16() = default;
    constexpr bfloat16(uint16_t bits, FromBits) : value(bits) {}

    // It rounds to the nearest, and a tie to the even one.
    bfloat16(float number)
    {
        const uint32_t bits = __builtin_bit_cast(uint32_t, number);
        value = __builtin_isnan(number) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }

    operator float() const { return __builtin_bit_cast(float, uint32_t(value) << 16); }
};

}  // namespace Ops::Base
