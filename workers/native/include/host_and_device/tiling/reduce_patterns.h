// Which axes a call reduces (R) and which it keeps (A), for the host's queries and for kernels alike.
#pragma once
#include <stdint.h>

namespace AscendC {

enum class ReducePattern : uint32_t {
    AR,
    RA,
    R,
    ARA,
    ARAR,
    ARARA,
    ARARAR,
    ARARARA,
    ARARARAR,
    ARARARARA,
    RAR,
    RARA,
    RARAR,
    RARARA,
    RARARAR,
    RARARARA
};

}  // namespace AscendC
