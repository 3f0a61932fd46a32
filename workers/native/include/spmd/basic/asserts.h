// Assertions that take a message. Each prints it, if it has one, and then fails as the C library's assert does.
#pragma once
#include <assert.h>
#include <stdio.h>

#include "spmd/abi/engine.h"

#define ascendc_assert(condition, ...) \
    ((condition) ? void() : (__VA_OPT__(::printf(__VA_ARGS__), ) spmd_assert_fail(#condition, 0)))

#ifndef NDEBUG
#undef assert
#define assert(condition, ...)    \
    (static_cast<bool>(condition) \
         ? void()                 \
         : (__VA_OPT__(::printf(__VA_ARGS__), ) __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__)))
#endif

// The older ones are left out of a build for the NPU, so their arguments need not even compile there.
#if defined(ASCENDC_DEBUG) || defined(ASCENDC_CPU_DEBUG)
#define KERNEL_LOG(level, format, ...) ::printf("[" #level "] " format "\n" __VA_OPT__(, ) __VA_ARGS__)
#define ASCENDC_ASSERT(condition, ...)       \
    do {                                     \
        if (!(condition)) {                  \
            __VA_ARGS__;                     \
            spmd_assert_fail(#condition, 0); \
        }                                    \
    } while (false)
// Programs put no semicolon after it, and may use it on the host.
#define ASCENDC_REPORT_NOT_SUPPORT(condition, ...)                                                     \
    {                                                                                                  \
        if (!(condition)) __assert_fail("not supported: " #__VA_ARGS__, __FILE__, __LINE__, __func__); \
    }
#define ASCENDC_ASSERT_WARNING(condition, ...) \
    do {                                       \
        if (!(condition)) {                    \
            __VA_ARGS__;                       \
        }                                      \
    } while (false)
#else
#define ASCENDC_REPORT_NOT_SUPPORT(...)
#define ASCENDC_ASSERT_WARNING(...)
#define KERNEL_LOG(...)
#define ASCENDC_ASSERT(...)
#endif

#ifndef ASSERT
#define ASSERT(condition) ASCENDC_ASSERT(condition)
#endif
