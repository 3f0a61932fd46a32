// AscendC::Std, which is a part of the C++ library.
#pragma once
#include <tuple>
#include <utility>

#include "spmd/elements/traits.h"

namespace AscendC::Std {

using std::add_const, std::add_cv, std::add_lvalue_reference, std::add_pointer, std::add_rvalue_reference;
using std::add_const_t, std::add_cv_t, std::add_lvalue_reference_t, std::add_pointer_t, std::add_rvalue_reference_t;
using std::add_volatile, std::add_volatile_t, std::conditional, std::conditional_t, std::decay, std::decay_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::declval, std::enable_if, std::enable_if_t, std::forward, std::move;
using std::get, std::make_tuple, std::tie, std::tuple, std::tuple_element, std::tuple_size, std::tuple_size_v;
using std::index_sequence, std::integer_sequence, std::make_index_sequence, std::make_integer_sequence;
using std::is_array, std::is_base_of, std::is_const, std::is_convertible, std::is_integral, std::is_pointer;
using std::is_array_v, std::is_base_of_v, std::is_const_v, std::is_convertible_v, std::is_integral_v, std::is_pointer_v;
using std::is_reference, std::is_reference_v, std::is_same, std::is_same_v, std::is_void, std::is_void_v;
using std::remove_const, std::remove_cv, std::remove_pointer, std::remove_reference, std::remove_volatile;
using std::remove_const_t, std::remove_cv_t, std::remove_pointer_t, std::remove_reference_t, std::remove_volatile_t;

template <typename T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;

template <typename T, typename U>
using IsSame = is_same<T, U>;

template <size_t value>
using Int = integral_constant<size_t, value>;

template <typename T>
constexpr bool is_floating_point_v = std::is_floating_point_v<T> || spmd::is_float<remove_cv_t<T>>;

template <typename T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};

template <typename T, typename U>
constexpr T max(T a, U b)
{
    static_assert(is_same_v<T, U>, "Std::max takes two values of one type");
    return a > b ? a : b;
}

template <typename T, typename U>
constexpr T min(T a, U b)
{
    static_assert(is_same_v<T, U>, "Std::min takes two values of one type");
    return a < b ? a : b;
}

template <typename T, typename U>
constexpr auto ceil_division(T a, U b)
{
    return (a + b - 1) / b;
}

template <typename T, typename U>
constexpr auto ceil_align(T a, U b)
{
    return ceil_division(a, b) * b;
}

template <typename T>
__aicore__ inline T abs(T value)
{
    static_assert(spmd::is_one_of<T, int8_t, int16_t, int32_t, int64_t, float>,
                  "Std::abs takes signed integers and float");
    return __builtin_elementwise_abs(value);
}

template <typename T>
__aicore__ inline T sqrt(T value)
{
    static_assert(spmd::is_one_of<T, int64_t, float>, "Std::sqrt takes int64_t and float");
    if constexpr (is_same_v<T, float>) return __builtin_sqrtf(value);
    return value < 0 ? 0 : T(__builtin_sqrtl(value));
}

}  // namespace AscendC::Std
