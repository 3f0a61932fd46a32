// The SIMT API of Ascend C, as far as it is emulated. Float maths is the C library's.
#pragma once
#include <math.h>
#include <stdlib.h>

#include "spmd/simt_atomics.h"
#include "spmd/warp.h"

[[noreturn]] __simt_callee__ inline void __trap() { spmd_fault("trap"); }

// Two type parameters make these the last choice beside std::min and a program's own.
template <typename A, typename B, typename = std::enable_if_t<std::is_integral_v<A> && std::is_integral_v<B>>>
constexpr std::common_type_t<A, B> min(A a, B b)
{
    return spmd::rule::Min::apply<std::common_type_t<A, B>>(a, b);
}

template <typename A, typename B, typename = std::enable_if_t<std::is_integral_v<A> && std::is_integral_v<B>>>
constexpr std::common_type_t<A, B> max(A a, B b)
{
    return spmd::rule::Max::apply<std::common_type_t<A, B>>(a, b);
}
