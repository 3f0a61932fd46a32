// The conversions that LLVM calls for half and bfloat16_t. Older system libraries lack them, so every binary gets
// these, and the runtime library exports them to the programs that other linkers make. All round to nearest, ties to
// even.
#include <stdint.h>

namespace {

// Rounds once, straight from double, to a format with `exponent_bits` and `fraction_bits`.
template <int exponent_bits, int fraction_bits>
uint16_t narrow(double value)
{
    constexpr int bias = (1 << (exponent_bits - 1)) - 1;
    constexpr uint64_t infinity = ((uint64_t(1) << exponent_bits) - 1) << fraction_bits;
    const uint64_t bits = __builtin_bit_cast(uint64_t, value), fraction = bits & ((uint64_t(1) << 52) - 1);
    const uint16_t sign = bits >> 63 << 15;
    if (value != value) return sign | infinity | 1 << (fraction_bits - 1) | fraction >> (52 - fraction_bits);
    const int exponent = int(bits >> 52 & 0x7FF) - 1023 + bias;
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    const uint64_t significand = fraction | uint64_t(1) << 52, half_unit = uint64_t(1) << (dropped - 1);
    const uint64_t rounded = (significand + half_unit - 1 + (significand >> dropped & 1)) >> dropped;
    // The significand's leading bit adds one to the exponent, and so does a carry out of the rounding.
    const uint64_t result = (uint64_t(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + rounded;
    return sign | (result < infinity ? result : infinity);
}

}  // namespace

extern "C" {

_Float16 __truncdfhf2(double value) { return __builtin_bit_cast(_Float16, narrow<5, 10>(value)); }
_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }

// Both 16-bit types travel in the same register, and naming __bf16 here would make the compiler call these.
_Float16 __truncdfbf2(double value) { return __builtin_bit_cast(_Float16, narrow<8, 7>(value)); }
_Float16 __truncsfbf2(float value) { return __truncdfbf2(value); }

float __extendhfsf2(_Float16 value)
{
    const uint32_t bits = __builtin_bit_cast(uint16_t, value), sign = bits >> 15 << 31, magnitude = bits & 0x7FFF;
    if (magnitude >= 0x7C00) return __builtin_bit_cast(float, sign | 0x7F800000 | magnitude << 13);
    return __builtin_bit_cast(float, sign | magnitude << 13) * 0x1p112f;
}
}
