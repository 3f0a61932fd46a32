// Functions that the C library lacks, in double and to well beyond the precision of a float.
#pragma once

namespace spmd {

constexpr double ROOT_OF_PI = 1.7724538509055160273, ROOT_OF_TWO = 1.4142135623730950488;

inline double scaled_erfc(double x)
{
    if (!(x > 25)) return __builtin_exp(x * x) * __builtin_erfc(x);
    const double step = 0.5 / (x * x);
    return (1 - step * (1 - 3 * step * (1 - 5 * step * (1 - 7 * step)))) / (x * ROOT_OF_PI);
}

// Newton's method on log(erfc), which is concave: from a start above the root it cannot overshoot.
inline double inverse_erfc(double y)
{
    if (y > 1) return -inverse_erfc(2 - y);
    double x = __builtin_sqrt(__builtin_fabs(__builtin_log(y)));
    for (double step = x; y > 0 && step > 1e-9 * x;) {
        const double scaled = scaled_erfc(x);
        step = (__builtin_log(y / scaled) + x * x) * scaled * ROOT_OF_PI / 2;
        x -= step;
    }
    return x;
}

inline double inverse_erf(double y)
{
    if (__builtin_fabs(y) < 1e-3) return y * ROOT_OF_PI / 2 * (1 + ROOT_OF_PI * ROOT_OF_PI / 12 * y * y);
    return __builtin_copysign(inverse_erfc(1 - __builtin_fabs(y)), y);
}

// Of the first kind and order 0 or 1, by its power series, whose terms have one sign. Beyond 100 a float overflows.
inline double modified_bessel(int order, double x)
{
    double term = order == 0 ? 1 : x / 2, sum = term;
    if (!(__builtin_fabs(x) < 100)) return term * __builtin_fabs(x) * __builtin_inf();
    for (int k = 1; __builtin_fabs(term) > 1e-17 * __builtin_fabs(sum); ++k) {
        term *= x * x / (4.0 * k * (k + order));
        sum += term;
    }
    return sum;
}

}  // namespace spmd
