// 4-bit integers and complex numbers, which only the SIMD API has, and how many bytes a tensor's elements take.
#pragma once
#include "spmd/elements/traits.h"

namespace AscendC {

// A tensor packs two in a byte, the first in the low half.
struct int4b_t {
    int4b_t() = default;
    constexpr int4b_t(int value) : spmd_bits(value & 0xF) {}
    constexpr operator int() const { return ((spmd_bits & 0xF) ^ 8) - 8; }
    uint8_t spmd_bits;
};

template <typename T>
struct Complex {
    static_assert(spmd::is_one_of<T, half, float>, "the parts of a complex number are half or float");
    Complex() = default;
    template <typename Real, typename Imaginary = T, typename = std::enable_if_t<!std::is_class_v<Real>>>
    SPMD_INSTRUMENTED constexpr Complex(Real real, Imaginary imag = 0) : real(real), imag(imag)
    {
    }
    T real, imag;
};

}  // namespace AscendC

using AscendC::int4b_t;
using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;

namespace spmd {

// An element, or in a tensor of TensorTrait the one that this names.
template <typename T, typename = void>
struct Primitive : Identity<T> {};

template <typename T>
struct Primitive<T, std::void_t<typename T::LiteType>> : Identity<typename T::LiteType> {};

template <typename T>
constexpr bool is_half_byte = is_one_of<typename Primitive<T>::Type, int4b_t, fp4x2_e2m1_t, fp4x2_e1m2_t>;

template <typename T>
constexpr uint64_t bytes_for(uint64_t elements)
{
    return is_half_byte<T> ? (elements + 1) / 2 : elements * sizeof(typename Primitive<T>::Type);
}

template <typename T>
constexpr uint64_t elements_in(uint64_t bytes)
{
    return is_half_byte<T> ? bytes * 2 : bytes / sizeof(typename Primitive<T>::Type);
}

}  // namespace spmd

namespace AscendC {

template <typename T>
using PrimT = typename spmd::Primitive<T>::Type;

}  // namespace AscendC
