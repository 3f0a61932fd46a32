// The mode in which stores to GM accumulate.
#pragma once
#include "spmd/instruction.h"

namespace spmd {

template <typename T>
inline void set_atomic_type()
{
    static_assert(is_float<T> || is_one_of<T, int8_t, int16_t, int32_t>,
                  "DMA atomics take int8_t, int16_t, int32_t, half, bfloat16_t or float");
    spmd_modes()->atomic_type = std::is_same_v<T, float>        ? AtomicType::Float
                                : std::is_same_v<T, half>       ? AtomicType::Half
                                : std::is_same_v<T, bfloat16_t> ? AtomicType::Bfloat16
                                : std::is_same_v<T, int32_t>    ? AtomicType::Int32
                                : std::is_same_v<T, int16_t>    ? AtomicType::Int16
                                                                : AtomicType::Int8;
}

template <typename T>
SPMD_TAG("atomic")
inline void set_atomic(AtomicOp op)
{
    set_atomic_type<T>();
    spmd_modes()->atomic_op = op;
    spmd_modes()->copy.atomic_choice = uint8_t(op) - 1;
    if constexpr (CHECKED) spmd_check_atomic_mode(true);
}

}  // namespace spmd

namespace AscendC {

template <typename T>
__aicore__ inline void SetAtomicAdd()
{
    spmd::set_atomic<T>(spmd::AtomicOp::Add);
}

template <typename T>
__aicore__ inline void SetAtomicMax()
{
    spmd::set_atomic<T>(spmd::AtomicOp::Max);
}

template <typename T>
__aicore__ inline void SetAtomicMin()
{
    spmd::set_atomic<T>(spmd::AtomicOp::Min);
}

template <typename T>
__aicore__ inline void SetAtomicType()
{
    spmd::set_atomic_type<T>();
}

__aicore__ inline void DisableDmaAtomic()
{
    spmd_modes()->atomic_op = spmd::AtomicOp::None;
    if constexpr (spmd::CHECKED) spmd_check_atomic_mode(false);
}
__aicore__ inline void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC
