// Device printf and clock. The C library formats the text, and the launch keeps it by block until the slice ends.
#include <cstdarg>
#include <cstdio>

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

// Nanoseconds, the machine's or logical ones, and not cycles of any chip. A loop that watches them is not stuck.
uint64_t spmd_clock() noexcept
{
    spmd_changed = true;
    return spmd::running.launch->clock();
}
