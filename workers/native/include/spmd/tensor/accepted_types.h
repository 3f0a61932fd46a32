// How a call on tensors says which element types it takes.
#pragma once
#include "spmd/elements/type_sets.h"

namespace spmd::tensor {

using namespace type_sets;
using AscendC::PrimT;

// An integer type counts by its size and sign, so a tensor of `char` or `long long` is accepted too.
template <typename Given>
constexpr uint32_t type_bit()
{
    using T = PrimT<Given>;
    if constexpr (std::is_same_v<T, bool>) return BOOL;
    if constexpr (std::is_integral_v<T>) return (std::is_unsigned_v<T> ? U8 : S8) << 2 * __builtin_ctz(sizeof(T));
    if constexpr (std::is_same_v<T, AscendC::int4b_t>) return S4;
    return exact_type_bit<T>;
}

template <typename T>
constexpr bool is_in(uint32_t types)
{
    return type_bit<T>() & types;
}

// Architecture 3002 takes the types of 2201, and for a few calls these too.
constexpr uint32_t also_on_3002(uint32_t types) { return ARCH_3002 ? types : NO_TYPE; }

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
