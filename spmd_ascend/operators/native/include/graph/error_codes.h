// What a host side's functions return.
#pragma once
#include <stdint.h>

#include "spmd/host/log.h"

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;

constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_NOT_CHANGED = 1343242304, GRAPH_PARAM_INVALID = 50331649, GRAPH_NULL_PTR = 50331655;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF, PARAM_INVALID = 1343225857;

// spmd/host/prelude.h makes GRAPH_FAILED a call of this.
constexpr graphStatus spmd_noted_failure(const char* file, int line)
{
    if (!__builtin_is_constant_evaluated()) spmd::host::note_failure(file, line);
    return GRAPH_FAILED;
}

}  // namespace ge
