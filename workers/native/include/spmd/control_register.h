// The API of the control register.
#pragma once
#include "spmd/control.h"
#include "spmd/instruction.h"

namespace spmd::control {

template <int first, int last>
constexpr uint64_t field()
{
    static_assert(first == last && (first == FLOATS_OVERFLOW ||
                                    (ARCH_3510 && (first == SMALL_FLOATS_KEEP_NAN || first == INTEGERS_SATURATE ||
                                                   first == CASTS_WRAP || first == GLOBAL_MODES))),
                  "the emulated bits of CTRL are 48, and on architecture 3510 also 50, 53, 59 and 60");
    return uint64_t(1) << first;
}

}  // namespace spmd::control

namespace AscendC {

template <int8_t first, int8_t last>
__aicore__ inline void SetCtrlSpr(int64_t value)
{
    constexpr uint64_t field = spmd::control::field<first, last>();
    spmd::require_range("control-value", value, 0, field >> first);
    spmd::control::set((spmd::control::get() & ~field) | uint64_t(value) << first);
}

template <int8_t first, int8_t last>
__aicore__ inline int64_t GetCtrlSpr()
{
    return (spmd::control::get() & spmd::control::field<first, last>()) >> first;
}

template <int8_t first, int8_t last>
__aicore__ inline void ResetCtrlSpr()
{
    SetCtrlSpr<first, last>((spmd::control::DEFAULT & spmd::control::field<first, last>()) >> first);
}

}  // namespace AscendC
