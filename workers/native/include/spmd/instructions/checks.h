// What device code tells the checker (native/checker). In a build that is not checked, all of it is empty.
#pragma once
#include "spmd/elements/control.h"
#include "spmd/instructions/profile.h"

#ifndef SPMD_CHECKED
#define SPMD_CHECKED 0
#endif

// The origins of undefined values cross calls through these (spmd_ascend/compiler/instrument/access_checks.py). A
// function of the emulator's finds in the second the worst of its arguments, and leaves there that of its result.
extern "C" {
inline uint8_t spmd_argument_origins[256], spmd_result_origin;

// The thread that is in an atomic. Code that scalar units share with threads must not name threadIdx.
inline uint32_t spmd_atomic_thread;
}

namespace spmd {

constexpr bool CHECKED = SPMD_CHECKED;

// Unlike a static variable, it is made anew for each inlined copy. Two branches must not come to share one.
__attribute__((always_inline)) inline SequentialRun* new_streak()
{
    SequentialRun* streak;
    [[clang::nomerge]] asm volatile(
        ".pushsection .bss\n.balign 16\n1: .zero %c1\n.popsection\nlea 1b(%%rip), %0" : "=r"(streak) : "i"(
            sizeof *streak));
    return streak;
}

__attribute__((always_inline)) inline uint8_t check_in_streak(const void* address, const void* base, uint64_t bytes,
                                                              uint32_t flags, uint32_t thread, uint8_t origin)
{
    if (PROFILED || !__builtin_constant_p(bytes) || bytes > 8)
        return spmd_check_access(address, base, bytes, flags, thread, origin);
    SequentialRun* streak = new_streak();
    if (uintptr_t(address) != streak->next || streak->next >= streak->end || thread != streak->thread || origin != 0)
        return spmd_check_element(address, base, bytes << 16 | flags, thread, origin, streak);
    streak->next += bytes;
    streak->thread += streak->thread_step;
    return 0;
}

// For an access that the emulator's own code makes on the program's behalf.
template <typename T>
__attribute__((always_inline)) inline void check_access(const volatile T* address, Access access, uint32_t flags = 0)
{
    if constexpr (CHECKED) {
        const void* start = const_cast<const T*>(address);
        const uint8_t stored = access == Access::Read || access == Access::VolatileRead ? 0 : spmd_result_origin;
        flags |= uint32_t(access);
        spmd_result_origin = __builtin_constant_p(access) && access == Access::Atomic
                                 ? check_in_streak(start, start, sizeof(T), flags, spmd_atomic_thread, stored)
                                 : spmd_check_access(start, start, sizeof(T), flags, spmd_atomic_thread, stored);
    }
}

inline void check_fence(uint32_t thread, bool reaches_other_blocks)
{
    if constexpr (CHECKED) spmd_check_fence(thread, reaches_other_blocks);
}

inline void check_buffer(const void* start, uint64_t bytes, BufferKind kind)
{
    if constexpr (CHECKED) spmd_check_buffer(start, bytes, kind);
}

// A special register, as the V pipe sets it and as the scalar unit reads it.
template <typename T>
inline T& written_special(T& special)
{
    if constexpr (CHECKED) spmd_check_special(&special, true);
    return special;
}

template <typename T>
inline const T& read_special(const T& special)
{
    if constexpr (CHECKED) spmd_check_special(&special, false);
    return special;
}

inline void reset_modes()
{
    const uint64_t before = spmd_modes()->control;
    *spmd_modes() = {};
    if (before != 0) spmd_set_control(before & uint64_t(1) << control::FLOATS_OVERFLOW);
    if constexpr (CHECKED) spmd_check_atomic_mode(false);
}

// Around a call in which other threads or cores run.
struct KeptOrigin {
    const uint8_t origin = CHECKED ? spmd_result_origin : 0;

    ~KeptOrigin()
    {
        if constexpr (CHECKED) spmd_result_origin = origin;
    }
};

}  // namespace spmd

#if SPMD_CHECKED

// Folding the call away for objects on the stack lets the optimiser keep them in registers.
SPMD_HOOK uint8_t spmd_on_access(const void* address, const void* base, uint64_t bytes, uint32_t flags,
                                 uint8_t origin) noexcept
{
    if (__builtin_object_size(address, 0) != size_t(-1)) return 0;
    return spmd::check_in_streak(address, base, bytes, flags, spmd::thread_id(), origin);
}

SPMD_HOOK void spmd_on_use(uint32_t is_address, uint8_t origin) noexcept
{
    if (origin != 0) spmd_check_use(is_address, spmd::thread_id(), origin);
}

SPMD_HOOK void spmd_on_local(const char* address, const char* variable, uint64_t bytes, uint64_t size) noexcept
{
    const uint64_t offset = address - variable;
    if (bytes > size || offset > size - bytes) spmd_fault("past-local", offset, bytes, size);
}

SPMD_HOOK void spmd_on_vector(const void* address, uint64_t bytes) noexcept
{
    if (uintptr_t(address) % bytes != 0) spmd_fault("misaligned-vector", uintptr_t(address) % bytes, bytes);
}

// Keeps the two variables in the module.
SPMD_HOOK void spmd_clear_origins() noexcept { spmd_argument_origins[0] = spmd_result_origin = 0; }

extern "C" void spmd_touch_pinned(const void* address, uint64_t bytes, bool writes) noexcept;
extern "C" void spmd_may_signal() noexcept;

// In host code. The first byte of pinned memory says whether any copy is pending.
SPMD_HOOK void spmd_on_host_access(const void* address, uint64_t bytes, uint32_t writes) noexcept
{
    constexpr uintptr_t PINNED = SPMD_GM_BASE + SPMD_GM_SPAN;
    if (__builtin_object_size(address, 0) == size_t(-1) && uintptr_t(address) - PINNED < SPMD_PINNED_SPAN &&
        *reinterpret_cast<const volatile bool*>(PINNED)) {
        spmd_touch_pinned(address, bytes, writes);
    }
}

#endif
