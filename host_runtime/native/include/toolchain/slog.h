// The toolkit's older macros for logging from host code. They ignore the module's id.
#pragma once
#include "utils/log/asc_cpu_log.h"

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3

#define dlog_debug(module, ...) ASC_CPU_LOG_DEBUG(__VA_ARGS__)
#define dlog_info(module, ...) ASC_CPU_LOG_INFO(__VA_ARGS__)
#define dlog_warn(module, ...) ASC_CPU_LOG_WARNING(__VA_ARGS__)
#define dlog_error(module, ...) ASC_CPU_LOG_ERROR(__VA_ARGS__)
