// For host sides, this hides the header of plain programs, so that logged errors reach the report.
#pragma once
#include "spmd/host/log.h"

#define ASC_CPU_LOG_DEBUG(...) ::spmd::host::log(::spmd::host::DEBUG_LEVEL, __FILE__, __LINE__, __VA_ARGS__)
#define ASC_CPU_LOG_INFO(...) ::spmd::host::log(::spmd::host::INFO_LEVEL, __FILE__, __LINE__, __VA_ARGS__)
#define ASC_CPU_LOG_WARNING(...) ::spmd::host::log(::spmd::host::WARNING_LEVEL, __FILE__, __LINE__, __VA_ARGS__)
#define ASC_CPU_LOG_ERROR(...) ::spmd::host::log(::spmd::host::ERROR_LEVEL, __FILE__, __LINE__, __VA_ARGS__)
