// The mode in which stores to GM accumulate.
#pragma once
#include "spmd/instructions/instruction.h"
#include "spmd/instructions/modes.h"

namespace spmd {

template <typename T>
SPMD_TAG("rounds", int(is_float<T>))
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
    check_modes_set(CoreMode::Atomic);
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
    spmd::set_atomic<T>(spmd::AtomicOp(spmd_modes()->copy.atomic_choice + 1));
}

enum class AtomicDtype { ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 };
enum class AtomicOp { ATOMIC_SUM };

// This register is apart from the mode of copies.
template <AtomicDtype type, AtomicOp>
__aicore__ inline void SetStoreAtomicConfig()
{
    spmd_modes()->copy.store_atomic_type = uint8_t(type);
}

__aicore__ inline void GetStoreAtomicConfig(uint16_t& type, uint16_t& op)
{
    type = spmd_modes()->copy.store_atomic_type;
    op = uint16_t(AtomicOp::ATOMIC_SUM);
}

__aicore__ inline void DisableDmaAtomic()
{
    spmd_modes()->atomic_op = spmd::AtomicOp::None;
    if constexpr (spmd::CHECKED) spmd_check_atomic_mode(false);
    spmd::check_modes_set(spmd::CoreMode::Atomic);
}
__aicore__ inline void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC
