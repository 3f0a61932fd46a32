// The API of the special registers CTRL and AR.
#pragma once
#include "spmd/elements/control.h"
#include "spmd/instructions/instruction.h"
#include "spmd/instructions/modes.h"

namespace spmd::control {

// Bits 6 to 10 are the atomic mode of copies, which Modes keeps apart. Bit 45 only matters to a cube core.
constexpr uint64_t ATOMIC_BITS = 0x1F << 6, OVERFLOW_BIT = uint64_t(1) << FLOATS_OVERFLOW;
constexpr uint64_t WRITABLE = !ARCH_3510 ? OVERFLOW_BIT
                                         : ATOMIC_BITS | uint64_t(1) << 45 | OVERFLOW_BIT |
                                               uint64_t(1) << SMALL_FLOATS_KEEP_NAN | uint64_t(1) << INTEGERS_SATURATE |
                                               uint64_t(1) << CASTS_WRAP | uint64_t(1) << GLOBAL_MODES;

template <int first, int last>
constexpr uint64_t field()
{
    static_assert(0 <= first && first <= last && last < 64,
                  "a field of CTRL is from a lower bit to a higher, within 0 to 63");
    return UINT64_MAX >> ((63 - last + first) & 63) << (first & 63);
}

inline uint64_t read_all()
{
    const Modes& modes = *spmd_modes();
    const uint64_t type = modes.atomic_op == AtomicOp::None ? 0 : uint64_t(modes.atomic_type);
    return get() | type << 6 | uint64_t(modes.copy.atomic_choice) << 9;
}

SPMD_TAG("atomic") inline void write_atomic_bits(uint64_t bits)
{
    const uint8_t type = bits >> 6 & 7, choice = bits >> 9 & 3;
    require_within("CTRL[8:6]", type, 0, uint8_t(AtomicType::Bfloat16));
    require_within("CTRL[10:9]", choice, 0, 2);
    Modes& modes = *spmd_modes();
    modes.copy.atomic_choice = choice;
    modes.atomic_op = type == 0 ? AtomicOp::None : AtomicOp(choice + 1);
    if (type != 0) modes.atomic_type = AtomicType(type);
    if constexpr (CHECKED) spmd_check_atomic_mode(type != 0);
    check_modes_set(CoreMode::Atomic);
}

constexpr ModeSet modes_among(uint64_t bits)
{
    ModeSet modes = 0;
    for (uint32_t mode = 0; mode < 8 * sizeof modes; ++mode) {
        if ((bits & bit_of(CoreMode(mode))) != 0) modes |= mode_set(mode);
    }
    return modes;
}

template <uint64_t mask>
inline void write(uint64_t bits)
{
    const uint64_t all = (read_all() & ~mask) | bits;
    if constexpr ((mask & ATOMIC_BITS) != 0) write_atomic_bits(all);
    if constexpr ((mask & ~ATOMIC_BITS) != 0) set(all & ~ATOMIC_BITS);
    if constexpr ((mask & OVERFLOW_BIT) != 0) spmd_resources()->overflow_reset = false;
    constexpr ModeSet modes = modes_among(mask);
    if constexpr (CHECKED) spmd_check_modes_set(modes);
}

}  // namespace spmd::control

namespace AscendC {

template <int8_t first, int8_t last>
__aicore__ inline void SetCtrlSpr(int64_t value)
{
    constexpr uint64_t field = spmd::control::field<first, last>();
    static_assert(
        (field & ~spmd::control::WRITABLE) == 0,
        "the bits of CTRL that can be set are 48, and on architecture 3510 also 6 to 10, 45, 50, 53, 59 and 60");
    spmd::require_range("control-value", value, 0, field >> first);
    spmd::control::write<field>(uint64_t(value) << first);
}

template <int8_t first, int8_t last>
__aicore__ inline int64_t GetCtrlSpr()
{
    return (spmd::control::read_all() & spmd::control::field<first, last>()) >> first;
}

// To the manual's defaults, in which bit 48 is 0 whatever the profile starts a kernel with.
template <int8_t first, int8_t last>
__aicore__ inline void ResetCtrlSpr()
{
    using namespace spmd::control;
    static_assert(spmd::needs_3510<std::integral_constant<int, first>>, "ResetCtrlSpr needs architecture 3510");
    SetCtrlSpr<first, last>((DEFAULT & ~OVERFLOW_BIT & field<first, last>()) >> first);
    if (first == FLOATS_OVERFLOW) spmd_resources()->overflow_reset = true;
}

enum class SaturationMode : uint8_t { FLOAT, CAST };

template <SaturationMode mode>
__aicore__ inline void SetSaturationFlag(bool saturates)
{
    using namespace spmd::control;
    static_assert(!spmd::needs_3510<std::integral_constant<SaturationMode, mode>>,
                  "SetSaturationFlag is for architecture 2201: use SetCtrlSpr");
    constexpr uint64_t bit = uint64_t(1) << (mode == SaturationMode::FLOAT ? FLOATS_OVERFLOW : CASTS_WRAP);
    spmd::control::write<bit>(saturates ? 0 : bit);
}

template <SaturationMode mode>
__aicore__ inline bool GetSaturationFlag()
{
    using namespace spmd::control;
    static_assert(!spmd::needs_3510<std::integral_constant<SaturationMode, mode>>,
                  "GetSaturationFlag is for architecture 2201: use GetCtrlSpr");
    return !(read_all() >> (mode == SaturationMode::FLOAT ? FLOATS_OVERFLOW : CASTS_WRAP) & 1);
}

// The vendor's compiler makes this wait for the V pipe.
template <SpecialPurposeReg name>
__aicore__ inline int64_t GetSpr()
{
    static_assert(spmd::needs_3510<std::integral_constant<SpecialPurposeReg, name>>, "GetSpr needs architecture 3510");
    if constexpr (spmd::SYNCHRONISES) spmd_wait_mark(spmd::Pipe::S, spmd_mark(spmd::Pipe::V));
    spmd::check_modes_used(spmd::CoreMode::SqueezedBytes);
    return spmd::read_special(spmd_modes()->registers).ar;
}

template <SpecialPurposeReg name>
__aicore__ inline void ClearSpr()
{
    using namespace spmd;
    static_assert(needs_3510<std::integral_constant<SpecialPurposeReg, name>>, "ClearSpr needs architecture 3510");
    check_modes_set(CoreMode::SqueezedBytes);
    issue(Pipe::V, {Operand{Operand::UB, WRITTEN, spmd_ub, 0}},
          [] { written_special(spmd_modes()->registers).clear_ar(); });
}

}  // namespace AscendC
