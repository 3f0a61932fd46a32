// The special registers of SIMD VFs.
#pragma once
#include <stdint.h>

namespace AscendC {
enum class SpecialPurposeReg { AR };
}

namespace spmd {

// The V pipe changes these as it runs, so scalar code changes them by an instruction on that pipe.
struct RegisterModes {
    int64_t ar = 0;                                   // the bytes that Squeeze has kept since AR was cleared
    uint32_t squeezed = 0;                            // the last of them, which no StoreUnAlign has taken yet
    uint64_t mask[2] = {~uint64_t(0), ~uint64_t(0)};  // that of SetVectorMask, when the running VF was started

    uint64_t sent_mask[2] = {~uint64_t(0), ~uint64_t(0)};  // the scalar unit's: what `mask` is about to become

    void clear_ar() { ar = squeezed = 0; }
};

}  // namespace spmd
