// What device code tells the checker (workers/native/checker). In a build that is not checked, all of it is empty.
#pragma once
#include "spmd/elements/control.h"
#include "spmd/instructions/profile.h"

#ifndef SPMD_CHECKED
#define SPMD_CHECKED 0
#endif

// Shadows cross calls through these (spmd_ascend/compiler/instrument/shadows). A function of the emulator's finds the
// highest origin of its arguments in spmd_result_origin, and leaves the origin of its result there. It also finds the
// pointers among its arguments, in order, each with its base. Between calls those are null.
extern "C" {
inline uint8_t spmd_result_origin;
inline uint8_t spmd_absent_origin;  // for a shuffle, that of what it reads from a lane that is absent
inline const void *spmd_argument_pointers[spmd::MAX_POINTER_ARGUMENTS],
    *spmd_argument_bases[spmd::MAX_POINTER_ARGUMENTS];

// The planes of a result that is an address or a small struct.
inline uint64_t spmd_result_words[2], spmd_result_sizes[2];
inline const void* spmd_result_bases[2];

// The thread that is in an atomic. Code that scalar units share with threads must not name threadIdx.
inline uint32_t spmd_atomic_thread;
}

namespace spmd {

constexpr bool CHECKED = SPMD_CHECKED;

// The base of the pointer that the running call of the API was given, if it takes only one.
inline const void* base_of_argument(const volatile void* otherwise)
{
    return CHECKED && spmd_argument_bases[0] != nullptr ? spmd_argument_bases[0] : const_cast<const void*>(otherwise);
}

// The base of one of the pointers that it was given. Any other pointer is its own.
inline const void* base_of(const volatile void* pointer)
{
    if constexpr (CHECKED) {
        for (uint32_t i = 0; i < MAX_POINTER_ARGUMENTS; ++i) {
            if (spmd_argument_pointers[i] == pointer && spmd_argument_bases[i] != nullptr)
                return spmd_argument_bases[i];
        }
    }
    return const_cast<const void*>(pointer);
}

// A function of the API that returns an address has this tag, and passes its result through with_base().
#define SPMD_GIVES_BASE SPMD_TAG("gives-base")

template <typename Address>
inline Address with_base(Address address, const void* base)
{
    if constexpr (CHECKED) spmd_result_bases[0] = base;
    return address;
}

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
                                                            uint32_t flags, uint32_t thread, uint8_t origin,
                                                            uint64_t value)
{
    if (PROFILED || !__builtin_constant_p(bytes) || bytes > 8 || __builtin_popcountll(bytes) != 1 ||
        (flags & (WHOLE_OBJECT | EXCHANGE)) != 0)
        return spmd_check_access(address, base, bytes, flags, thread, origin, value);
    AccessBatch* batch = spmd_new_batch();
    const uint64_t entry = access_entry(uintptr_t(address), thread);
    if (origin == 0) [[likely]] {
        if (entry == batch->next && entry != batch->end) {
            batch->next = entry + batch->step;
            if (flags & KNOWN_VALUE) batch->stored.add(address, value);
            return 0;
        }
        if (log_takes(*batch, address, base, bytes)) [[likely]] {
            *batch->free_entry++ = entry;
            if (flags & KNOWN_VALUE) batch->stored.add(address, value);
            return 0;
        }
    }
    if (flags & KNOWN_VALUE) batch->value = value;
    return spmd_check_element(address, uintptr_t(base), bytes << 16 | flags, thread, origin, batch);
}

// For an access that the emulator's own code makes on the program's behalf.
template <typename T>
__attribute__((always_inline)) inline void check_access(const volatile T* address, Access access, uint32_t flags = 0,
                                                        const void* base = nullptr, uint64_t value = 0)
{
    if constexpr (CHECKED) {
        const void* start = const_cast<const T*>(address);
        const uint8_t stored = access == Access::Read || access == Access::VolatileRead ? 0 : spmd_result_origin;
        flags |= uint32_t(access);
        if (base == nullptr) base = base_of_argument(start);
        spmd_result_origin = __builtin_constant_p(access) && access == Access::Atomic
                                 ? check_element(start, base, sizeof(T), flags, spmd_atomic_thread, stored, value)
                                 : spmd_check_access(start, base, sizeof(T), flags, spmd_atomic_thread, stored, value);
    }
}

// The same for a store of a value.
template <typename T>
__attribute__((always_inline)) inline void check_store(const volatile T* address, const T& value, const void* base)
{
    uint64_t bits = 0;
    constexpr bool fits = sizeof value <= sizeof bits;
    if constexpr (fits) __builtin_memcpy(&bits, &value, sizeof value);
    check_access(address, Access::Write, fits ? uint32_t(KNOWN_VALUE) : 0, base, bits);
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

// Keeps the origin and the base that a call of the API was given, across a call in which other threads or cores run.
struct KeptOrigin {
    const uint8_t origin = CHECKED ? spmd_result_origin : 0;
    const void* const base = base_of_argument(nullptr);

    ~KeptOrigin()
    {
        if constexpr (CHECKED) {
            spmd_result_origin = origin;
            spmd_argument_bases[0] = base;
        }
    }
};

}  // namespace spmd

#if SPMD_CHECKED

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
