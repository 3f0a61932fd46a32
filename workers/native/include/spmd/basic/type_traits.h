// The type traits that programs used before AscendC::Std.
#pragma once
#include "spmd/elements/traits.h"

namespace AscendC {

template <typename T, T constant>
struct IntegralConstant : std::integral_constant<T, constant> {};

using TrueType = IntegralConstant<bool, true>;
using FalseType = IntegralConstant<bool, false>;

template <typename T, typename U>
struct IsSameType : IntegralConstant<bool, std::is_same_v<T, U>> {};

template <bool condition, typename T, typename U>
struct Conditional : std::conditional<condition, T, U> {};

template <typename T, typename... Listed>
constexpr bool SupportType()
{
    return spmd::is_one_of<T, Listed...>;
}

}  // namespace AscendC
