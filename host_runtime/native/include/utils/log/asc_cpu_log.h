// Logging from host code. It goes to standard error, or with ASCEND_SLOG_PRINT_TO_STDOUT=1 to standard output.
#pragma once
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// ASCEND_GLOBAL_LOG_LEVEL is the lowest level that is shown: 0 for debugging, to 3, the default, for errors.
__attribute__((format(printf, 5, 6))) inline void spmd_log(int level, const char* file, int line, const char* function,
                                                           const char* format, ...)
{
    static const char* const NAMES[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    const char *lowest = getenv("ASCEND_GLOBAL_LOG_LEVEL"), *to_output = getenv("ASCEND_SLOG_PRINT_TO_STDOUT");
    if (level < (lowest ? atoi(lowest) : 3)) return;
    FILE* log = to_output && atoi(to_output) == 1 ? stdout : stderr;
    va_list arguments;
    va_start(arguments, format);
    flockfile(log);
    fprintf(log, "[%s] %s:%d %s: ", NAMES[level], file, line, function);
    vfprintf(log, format, arguments);
    fputc('\n', log);
    funlockfile(log);
    va_end(arguments);
}

#define ASC_CPU_LOG_DEBUG(...) spmd_log(0, __FILE__, __LINE__, __func__, __VA_ARGS__)
#define ASC_CPU_LOG_INFO(...) spmd_log(1, __FILE__, __LINE__, __func__, __VA_ARGS__)
#define ASC_CPU_LOG_WARNING(...) spmd_log(2, __FILE__, __LINE__, __func__, __VA_ARGS__)
#define ASC_CPU_LOG_ERROR(...) spmd_log(3, __FILE__, __LINE__, __func__, __VA_ARGS__)
