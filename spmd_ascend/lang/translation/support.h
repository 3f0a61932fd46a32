// What Python's operators do, where those of C++ differ. A kernel's text gets a copy of each function that it needs.
// Blank lines separate them, and each may call those above it.

// Python's a % b, which has the sign of b.
template <typename T>
__callee__ inline T floor_modulo(T a, T b)
{
    const T rest = b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Python's a // b, which rounds down.
template <typename T>
__callee__ inline T floor_divide(T a, T b)
{
    if (b == -1) return -a;
    return a % b != 0 && (a < 0) != (b < 0) ? a / b - 1 : a / b;
}

// C's fmod, which only threads have. Each subtraction is exact.
template <typename T>
__callee__ inline T exact_remainder(T a, T b)
{
    const T size = b < 0 ? -b : b;
    T rest = a < 0 ? -a : a;
    const bool is_finite = rest * 0 == 0;
    if (!is_finite || !(size > 0)) return T(0) / T(0);
    T step = size;
    while (step * 2 <= rest) step *= 2;
    for (; rest >= size; step *= T(0.5f)) {
        if (rest >= step) rest -= step;
    }
    return a < 0 ? -rest : rest;
}

// Python's a % b for floats.
template <typename T>
__callee__ inline T float_modulo(T a, T b)
{
    const T rest = exact_remainder(a, b);
    if (rest == 0) return b < 0 ? -T(0) : T(0);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Python's a // b for floats. The quotient is nearly whole before it is rounded.
template <typename T>
__callee__ inline T float_floor_divide(T a, T b)
{
    if (b == 0) return a / b;
    const T rest = exact_remainder(a, b);
    T quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
    if (quotient == 0) return a / b * 0;  // which has the sign of a / b
    const bool fits_an_integer = quotient > T(-9e18f) && quotient < T(9e18f);
    if (!fits_an_integer) return quotient;
    const T truncated = T(int64_t(quotient));
    const T below = truncated > quotient ? truncated - 1 : truncated;
    return quotient - below > T(0.5f) ? below + 1 : below;
}

// NumPy's a << count, which shifts all bits out if the count is too large.
template <typename T>
__callee__ inline T shift_left(T a, T count)
{
    return uint64_t(count) < 8 * sizeof(T) ? a << count : 0;
}

// NumPy's a >> count, which shifts all bits out if the count is too large.
template <typename T>
__callee__ inline T shift_right(T a, T count)
{
    if (uint64_t(count) < 8 * sizeof(T)) return a >> count;
    return a < 0 ? -1 : 0;
}

// Python's base ** exponent, for an exponent that is an integer.
template <typename T, typename Exponent>
__callee__ inline T whole_power(T base, Exponent exponent)
{
    assert(exponent >= 0);
    T result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) {
        if (exponent % 2 == 1) result *= base;
    }
    return result;
}

// Python's abs.
template <typename T>
__callee__ inline T absolute(T a)
{
    return a <= T(0) ? T(T(0) - a) : a;
}

// Python's min, which keeps the first unless the second is less.
template <typename T>
__callee__ inline T lesser(T a, T b)
{
    return b < a ? b : a;
}

// Python's max, which keeps the first unless the second is greater.
template <typename T>
__callee__ inline T greater(T a, T b)
{
    return b > a ? b : a;
}

// Below, at or above zero as a is to b. No integer type holds all values of both.
template <typename A, typename B>
__callee__ inline int32_t order_of(A a, B b)
{
    if ((a < 0) != (b < 0)) return a < 0 ? -1 : 1;
    return uint64_t(a) < uint64_t(b) ? -1 : uint64_t(a) > uint64_t(b);
}

// The step of a range.
__callee__ inline int64_t range_step(int64_t step)
{
    assert(step != 0);
    return step;
}

// Python's index into a sequence, where -1 is the last element.
__callee__ inline int64_t checked_index(int64_t index, int64_t length)
{
    assert(-length <= index && index < length);
    return index < 0 ? index + length : index;
}
