// How a tiling record is declared: from one list of fields, for kernels here and for `optiling` in tiling/records.h.
#pragma once
#include <stdint.h>

#define SPMD_PLAIN_FIELD(Type, name) Type name = 0;

// FIELDS(X) calls X(Type, name) for each field, in the manual's order: programs initialise them by position.
// Programs name a record in `AscendC::tiling`, in `AscendC`, or with no namespace.
#define SPMD_TILING_RECORD(Name, FIELDS) \
    namespace AscendC {                  \
    namespace tiling {                   \
    struct Name {                        \
        FIELDS(SPMD_PLAIN_FIELD)         \
    };                                   \
    }                                    \
    using tiling::Name;                  \
    }                                    \
    using AscendC::tiling::Name;
