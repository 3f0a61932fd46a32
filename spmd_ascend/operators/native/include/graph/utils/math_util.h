// Arithmetic that returns whether the result did not fit.
#pragma once

namespace ge {

template <typename Left, typename Right, typename Result>
bool MulOverflow(Left left, Right right, Result& result)
{
    return __builtin_mul_overflow(left, right, &result);
}

template <typename Left, typename Right, typename Result>
bool AddOverflow(Left left, Right right, Result& result)
{
    return __builtin_add_overflow(left, right, &result);
}

}  // namespace ge
