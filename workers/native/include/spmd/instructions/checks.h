// What device code tells the checker (workers/native/checker). In a build that is not checked, all of it is empty.
#pragma once
#include "spmd/elements/control.h"
#include "spmd/instructions/profile.h"

#ifndef SPMD_CHECKED
#define SPMD_CHECKED 0
#endif

// The origins of undefined values cross calls through these (spmd_ascend/compiler/instrument/access_checks.py). A
// function of the emulator's finds the highest origin of its arguments in spmd_result_origin, and leaves the origin of
// its result there.
extern "C" {
inline uint8_t spmd_argument_origins[spmd::MAX_ARGUMENTS], spmd_result_origin;

// The thread that is in an atomic. Code that scalar units share with threads must not name threadIdx.
inline uint32_t spmd_atomic_thread;
}

namespace spmd {

constexpr bool CHECKED = SPMD_CHECKED;

// Returns a zeroed batch that belongs to this place in the code. Unlike a static variable, it is made anew for each
// inlined copy. `nomerge` keeps the optimiser from giving two branches the same one.
extern "C" __attribute__((always_inline)) inline AccessBatch* spmd_new_batch()
{
    AccessBatch* batch;
    [[clang::nomerge]] asm volatile(
        ".pushsection .bss\n.balign 16\n1: .zero %c1\n.popsection\nlea 1b(%%rip), %0" : "=r"(batch) : "i"(
            sizeof *batch));
    return batch;
}

// Whether the batch is a log that takes the element. `base` is the pointer that is indexed, or null if unknown.
__attribute__((always_inline)) inline bool log_takes(const AccessBatch& batch, const void* address, const void* base,
                                                     uint64_t bytes)
{
    const uint64_t offset = uintptr_t(address) - batch.start;
    if (offset >= batch.bytes || uintptr_t(address) % bytes != 0) return false;
    if (base != nullptr && uintptr_t(base) - batch.first_base >= batch.base_count) return false;
    if (batch.states != nullptr) {
        uint64_t states = 0, defined = 0;
        __builtin_memcpy(&states, batch.states + offset, bytes);
        __builtin_memcpy(&defined, &batch.defined_states, bytes);
        if (states != defined) return false;
    }
    return batch.free_entry != batch.end_of_entries;
}

// The short path, which is inlined into kernels. An access that its place's batch takes is only counted or logged
// (checker/accesses/fast_path.h). Returns the origin of the value that is loaded.
__attribute__((always_inline)) inline uint8_t check_element(const void* address, const void* base, uint64_t bytes,
                                                            uint32_t flags, uint32_t thread, uint8_t origin)
{
    if (PROFILED || !__builtin_constant_p(bytes) || bytes > 8 || __builtin_popcountll(bytes) != 1 ||
        (flags & (WHOLE_OBJECT | EXCHANGE)) != 0)
        return spmd_check_access(address, base, bytes, flags, thread, origin);
    AccessBatch* batch = spmd_new_batch();
    const uint64_t entry = access_entry(uintptr_t(address), thread);
    if (origin == 0) [[likely]] {
        if (entry == batch->next && entry != batch->end) {
            batch->next = entry + batch->step;
            return 0;
        }
        if (log_takes(*batch, address, base, bytes)) [[likely]] {
            *batch->free_entry++ = entry;
            return 0;
        }
    }
    return spmd_check_element(address, uintptr_t(base), bytes << 16 | flags, thread, origin, batch);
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
                                 ? check_element(start, start, sizeof(T), flags, spmd_atomic_thread, stored)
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

// Keeps spmd_result_origin across a call in which other threads or cores run.
struct KeptOrigin {
    const uint8_t origin = CHECKED ? spmd_result_origin : 0;

    ~KeptOrigin()
    {
        if constexpr (CHECKED) spmd_result_origin = origin;
    }
};

}  // namespace spmd

#if SPMD_CHECKED

// The compiler's passes insert calls of the hooks below.

// Only an object on the stack has a size that the optimiser knows. The call folds away for those, so that they can stay
// in registers.
SPMD_HOOK uint8_t spmd_on_access(const void* address, const void* base, uint64_t bytes, uint32_t flags,
                                 uint8_t origin) noexcept
{
    if (__builtin_object_size(address, 0) != size_t(-1)) return 0;
    return spmd::check_element(address, base, bytes, flags, spmd::thread_id(), origin);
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

// It refers to the two variables for origins, so that they are kept in the module.
SPMD_HOOK void spmd_clear_origins() noexcept { spmd_argument_origins[0] = spmd_result_origin = 0; }

extern "C" void spmd_touch_pinned(const void* address, uint64_t bytes, bool writes) noexcept;

// In host code. It reports only while the checker asks for that.
SPMD_HOOK void spmd_on_host_access(const void* address, uint64_t bytes, uint32_t writes) noexcept
{
    if (__builtin_object_size(address, 0) == size_t(-1) && uintptr_t(address) - spmd::PINNED_BASE < spmd::PINNED_SPAN &&
        reinterpret_cast<const volatile spmd::CheckSignals*>(spmd::CHECK_SIGNALS_BASE)->reports_pinned) {
        spmd_touch_pinned(address, bytes, writes);
    }
}

#endif
