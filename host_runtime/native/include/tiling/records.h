// The host's form of each tiling record: a class in `optiling`, with the layout of the kernel's plain struct.
#pragma once
#include "kernel_tiling/kernel_tiling.h"
#include "tiling/tiling_data.h"

// clang-format off
#define SPMD_HOST_TILING_RECORD(Name, FIELDS)                                       \
    namespace optiling {                                                            \
    BEGIN_TILING_DATA_DEF(Name) FIELDS(TILING_DATA_FIELD_DEF) END_TILING_DATA_DEF   \
    }                                                                               \
    namespace spmd::scratch {                                                       \
    using Any##Name = EitherRecord<AscendC::tiling::Name, optiling::Name>;          \
    }
// clang-format on

namespace spmd::scratch {

// A parameter of a tiling function, which takes the record in either form.
template <typename Plain, typename Defined>
class EitherRecord {
public:
    EitherRecord(Plain& tiling) : fields(&tiling) {}
    EitherRecord(Defined& tiling) : fields(&tiling) {}

    Plain get() const
    {
        Plain tiling;
        memcpy(static_cast<void*>(&tiling), fields, sizeof tiling);
        return tiling;
    }

    void set(const Plain& tiling) const { memcpy(fields, &tiling, sizeof tiling); }

private:
    static_assert(sizeof(Plain) == sizeof(Defined), "");
    void* fields;
};

}  // namespace spmd::scratch
