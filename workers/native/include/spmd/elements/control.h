// The bits of the control register that change what vector code computes.
#pragma once
#include "spmd/language/builtins.h"

#ifndef SPMD_SATURATES
#define SPMD_SATURATES 0
#endif

namespace spmd::control {

enum Bit : uint32_t {
    FLOATS_OVERFLOW = 48,
    SMALL_FLOATS_KEEP_NAN = 50,
    INTEGERS_SATURATE = 53,
    CASTS_WRAP = 59,
    GLOBAL_MODES = 60,  // when clear, each conversion says for itself whether it saturates
};

// As a mask, or 0 for a mode that is no bit of this register.
constexpr uint64_t bit_of(CoreMode mode)
{
    switch (mode) {
        case CoreMode::FloatSaturation: return uint64_t(1) << FLOATS_OVERFLOW;
        case CoreMode::NanSaturation: return uint64_t(1) << SMALL_FLOATS_KEEP_NAN;
        case CoreMode::IntegerSaturation: return uint64_t(1) << INTEGERS_SATURATE;
        case CoreMode::CastSaturation: return uint64_t(1) << CASTS_WRAP;
        case CoreMode::GlobalSaturation: return uint64_t(1) << GLOBAL_MODES;
        default: return 0;
    }
}

constexpr uint64_t DEFAULT = uint64_t(1) << GLOBAL_MODES | uint64_t(!SPMD_SATURATES) << FLOATS_OVERFLOW;

// As the V pipe sees it: a change takes effect after the instructions that were issued before it.
inline bool is_set(Bit bit) { return (spmd_control ^ DEFAULT) >> bit & 1; }

inline bool floats_saturate() { return !is_set(FLOATS_OVERFLOW); }
inline bool narrowing_saturates(bool asked) { return is_set(GLOBAL_MODES) ? floats_saturate() : asked; }

// As the scalar unit sees it.
inline uint64_t get() { return spmd_modes()->control ^ DEFAULT; }
inline void set(uint64_t bits) { spmd_set_control(bits ^ DEFAULT); }

}  // namespace spmd::control
