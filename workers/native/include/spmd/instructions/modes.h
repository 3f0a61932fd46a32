// The modes that stay on a core: which of them a kernel's start resets, and how calls tell the checker of them.
#pragma once
#include "spmd/abi/state_hooks.h"
#include "spmd/elements/traits.h"
#include "spmd/instructions/checks.h"

namespace spmd {

template <typename... Each>
inline void check_modes_set(Each... modes)
{
    if constexpr (CHECKED) spmd_check_modes_set(mode_set(modes...));
}

template <typename... Each>
inline void check_modes_used(Each... modes)
{
    if constexpr (CHECKED) spmd_check_modes_used(mode_set(modes...));
}

// The bits of the control register that decide what becomes of a result which its type cannot hold.
template <typename Result, typename Source = void, typename...>
constexpr ModeSet saturation_modes()
{
    constexpr bool converts = !std::is_same_v<Result, Source>;
    if constexpr (std::is_void_v<Source> || is_one_of<Result, float, double>) {
        return 0;
    } else if constexpr (std::is_integral_v<Result> && converts) {
        return mode_set(CoreMode::CastSaturation, CoreMode::GlobalSaturation);
    } else if constexpr (std::is_integral_v<Result>) {
        return mode_set(CoreMode::IntegerSaturation);
    } else if constexpr (is_one_of<Result, fp8_e4m3fn_t, fp8_e5m2_t, fp8_e8m0_t, hifloat8_t>) {
        return mode_set(CoreMode::FloatSaturation, CoreMode::NanSaturation, CoreMode::GlobalSaturation);
    } else if constexpr (is_float<Result> && converts) {
        return mode_set(CoreMode::FloatSaturation, CoreMode::GlobalSaturation);
    } else {
        return std::is_same_v<Result, half> ? mode_set(CoreMode::FloatSaturation) : 0;
    }
}

template <typename Result, typename... Sources>
inline void check_saturation_used()
{
    constexpr ModeSet modes = saturation_modes<Result, Sources...>();
    if constexpr (CHECKED && modes != 0) spmd_check_modes_used(modes);
}

// What InitSocState and a new TPipe do. The manual lists it for each chip, and all else stays as it is.
inline void reset_modes()
{
    Modes& modes = *spmd_modes();
    modes.atomic_op = AtomicOp::None;
    modes.vector.mask_counts = false;
    modes.vector.mask[0] = modes.vector.mask[1] = ~uint64_t(0);
    spmd_resources()->is_initialised = true;
    if constexpr (CHECKED) spmd_check_atomic_mode(false);
    check_modes_set(CoreMode::Atomic, CoreMode::Counter, CoreMode::Mask);
    if constexpr (ARCH_3510) {
        constexpr uint64_t KEPT_BITS = uint64_t(1) << control::FLOATS_OVERFLOW, HALF_ONE = 0x3C00;
        modes.vector.deq_scale = HALF_ONE;
        modes.copy.loads = modes.copy.stores = {};
        modes.copy.atomic_choice = modes.copy.store_atomic_type = 0;
        if ((modes.control & ~KEPT_BITS) != 0) spmd_set_control(modes.control & KEPT_BITS);
        check_modes_set(CoreMode::DeqScale, CoreMode::LoadLoops, CoreMode::StoreLoops, CoreMode::NanSaturation,
                        CoreMode::IntegerSaturation, CoreMode::CastSaturation, CoreMode::GlobalSaturation);
    }
}

}  // namespace spmd
