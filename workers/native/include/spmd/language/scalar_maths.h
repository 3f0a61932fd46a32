// The min, max, abs and sqrt that the vendor's compiler gives scalar code and threads with no header.
//
// A pack of parameters makes each the last choice beside the C++ library's and a program's own. They still beat a
// conversion, so a float does not reach C's abs as an int.
#pragma once
#include "spmd/elements/common_rules.h"

namespace spmd {
template <typename... Two>
using Extreme = typename std::enable_if_t<sizeof...(Two) == 2 &&
                                              ((std::is_integral_v<Two> && ...) || (std::is_same_v<Two, float> && ...)),
                                          std::common_type<Two...>>::type;
}

template <typename... Two>
constexpr spmd::Extreme<Two...> min(Two... x)
{
    return spmd::rule::Min::apply<spmd::Extreme<Two...>>(x...);
}

template <typename... Two>
constexpr spmd::Extreme<Two...> max(Two... x)
{
    return spmd::rule::Max::apply<spmd::Extreme<Two...>>(x...);
}

template <typename... One,
          typename = std::enable_if_t<sizeof...(One) == 1 &&
                                      (spmd::is_one_of<decltype(+One()), int, long, long long, float> && ...)>>
SPMD_INSTRUMENTED inline auto abs(One... x)
{
    return __builtin_elementwise_abs(+x...);
}

template <typename... One, typename = std::enable_if_t<sizeof...(One) == 1 && (std::is_same_v<One, float> && ...)>>
SPMD_INSTRUMENTED inline float sqrt(One... x)
{
    return __builtin_sqrtf(x...);
}
