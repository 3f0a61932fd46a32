// Device printf and clock. The C library formats the text, and the launch keeps it by block until the slice ends.
#include <algorithm>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "launch.h"

int spmd_printf(const char* format, ...) noexcept
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const int length = std::vsnprintf(nullptr, 0, format, arguments);
    if (length > 0) {
        std::string text(length, '\0');
        std::vsnprintf(text.data(), length + 1, format, again);
        spmd::running.launch->print(text);
    }
    va_end(again);
    va_end(arguments);
    return length;
}

// For a build with ASCENDC_DUMP=0.
int spmd_print_nothing(const char*, ...) noexcept { return 0; }

// The nearest number of a float type with that many significant bits: half, double, or one with the range of float.
static double rounded_to(double value, int significant_bits)
{
    const int least_exponent = significant_bits == 11 ? -14 : significant_bits == 53 ? -1022 : -126;
    const int last_place = std::max(std::ilogb(value), least_exponent) + 1 - significant_bits;
    return std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
}

// For `print` in a Python kernel: the fewest digits that tell the value from the others of its type, as Python has
// them.
spmd::FloatText spmd_float_text(double value, int significant_bits) noexcept
{
    spmd::FloatText result;
    if (!std::isfinite(value) || value == 0) {
        std::snprintf(result.text, sizeof result.text, "%.1f", std::isnan(value) ? std::fabs(value) : value);
        return result;
    }
    int decimals = -1;
    double shortest;
    do {
        std::snprintf(result.text, sizeof result.text, "%.*e", ++decimals, value);
        shortest = std::strtod(result.text, nullptr);
    } while (decimals < 16 && rounded_to(shortest, significant_bits) != value);
    const int exponent = std::atoi(std::strchr(result.text, 'e') + 1);
    if (exponent >= -4 && exponent < 16) {
        std::snprintf(result.text, sizeof result.text, "%.*f", std::max(decimals - exponent, 1), shortest);
    }
    return result;
}

// Nanoseconds, the machine's or logical ones, and not cycles of any chip. A loop that watches them is not stuck.
uint64_t spmd_clock() noexcept
{
    spmd_changed = true;
    return spmd::running.launch->clock();
}
