// Loads and stores with cache hints, and the spaces that addresses are in. With no seed, a thread's reads are never
// stale here, so a hint matters only to the checker and the profiler.
#pragma once
#include "spmd/c_api/scalar_twins.h"
#include "spmd/simt/seeded_cache.h"

namespace spmd {

template <typename T>
SPMD_GIVES_BASE inline T* hinted(T* address)
{
    if (!in_gm(address)) spmd_fault("not-gm", int64_t(address), int64_t(spmd_ub));
    return with_base(address, base_of_argument(address));
}

// Drops that line from the DCache, or with a null pointer all lines.
inline void drop_cached(const volatile void* gm)
{
    if constexpr (CHECKED) spmd_check_refresh(const_cast<const void*>(gm), thread_id());
    if (!spmd_is_seeded_build()) return;
    if (gm == nullptr) return spmd_seeded->cached.drop_all();
    for (int side = -1; side <= 1; ++side) {
        spmd_drop_cached(reinterpret_cast<const void*>(intptr_t(gm) + side * intptr_t(CachedLines::LINE_BYTES)), 1);
    }
}

}  // namespace spmd

template <typename T>
__simt_callee__ SPMD_INSTRUMENTED inline std::remove_cv_t<T> asc_ldca(T* address)
{
    return *spmd::hinted(address);
}

// It does not go through the core's cache, so like a volatile read it can poll a flag.
template <typename T>
__simt_callee__ SPMD_INSTRUMENTED SPMD_TAG("passes-cache") inline std::remove_cv_t<T> asc_ldcg(T* address)
{
    if constexpr (std::is_class_v<T>) {
        // A struct has no volatile copy. To the cache, it is as if its line was dropped before and after.
        spmd::drop_cached(spmd::hinted(address));
        const std::remove_cv_t<T> value = *address;
        spmd::drop_cached(address);
        return value;
    } else {
        return *static_cast<volatile T*>(spmd::hinted(address));
    }
}

template <typename T>
__simt_callee__ SPMD_INSTRUMENTED SPMD_TAG("passes-cache") inline void asc_stcg(T* address, spmd::Element<T> value)
{
    *spmd::hinted(address) = value;
    spmd::drop_cached(address);
}

template <typename T>
__simt_callee__ SPMD_INSTRUMENTED inline void asc_stwt(T* address, spmd::Element<T> value)
{
    *spmd::hinted(address) = value;
}

// spmd_ascend/compiler/passes/polling.py makes the reads of a loop with one of these volatile.
__simt_callee__ SPMD_TAG("refreshes-cache") inline void asc_dcci_single(const volatile void* gm)
{
    SPMD_SCALAR_TWIN(asc_dcci_single);
    spmd::drop_cached(spmd::hinted(gm));
}

__simt_callee__ SPMD_TAG("refreshes-cache") inline void asc_dcci_entire(const volatile void* gm)
{
    spmd::hinted(gm);
    spmd::drop_cached(nullptr);
}

__simt_callee__ inline void asc_nop() {}

__simt_callee__ inline unsigned __isGlobal(const void* pointer) { return spmd::in_gm(pointer); }
__simt_callee__ inline unsigned __isUbuf(const void* pointer)
{
    return uintptr_t(pointer) - uintptr_t(spmd_ub) < SPMD_UB_BYTES;
}

__simt_callee__ inline unsigned __isLocal(const void* pointer)
{
    const uintptr_t lowest = uintptr_t(__builtin_frame_address(0)) - spmd::STACK_BYTES;
    return uintptr_t(pointer) - lowest < 2 * spmd::STACK_BYTES && !__isUbuf(pointer);
}

__simt_callee__ inline size_t __cvta_generic_to_global(const void* pointer) { return size_t(pointer); }
__simt_callee__ inline void* __cvta_global_to_generic(size_t address) { return reinterpret_cast<void*>(address); }
__simt_callee__ inline size_t __cvta_generic_to_ubuf(const void* pointer) { return size_t(pointer) - size_t(spmd_ub); }
__simt_callee__ inline void* __cvta_ubuf_to_generic(size_t address) { return spmd_ub + address; }

// A local address is a pointer's low 32 bits. The rest follow from where the stack is.
__simt_callee__ inline size_t __cvta_generic_to_local(const void* pointer) { return uint32_t(size_t(pointer)); }

__simt_callee__ inline void* __cvta_local_to_generic(size_t address)
{
    const size_t frame = size_t(__builtin_frame_address(0));
    return reinterpret_cast<void*>(frame + int32_t(address - frame));
}
