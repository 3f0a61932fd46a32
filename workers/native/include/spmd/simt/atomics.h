// SIMT atomics on GM and UB. Each returns the value that it found.
#pragma once
#include "spmd/c_api/scalar_twins.h"
#include "spmd/elements/atomic_update.h"
#include "spmd/simt/seeded_cache.h"

namespace spmd {

template <typename T>
constexpr bool atomic_integer = is_one_of<T, int32_t, uint32_t, int64_t, uint64_t>;
template <typename T>
constexpr bool atomic_word = atomic_integer<T> || is_one_of<T, float, half2, bfloat16x2_t>;
template <typename T>
constexpr bool atomic_number = atomic_word<T> || is_one_of<T, half, bfloat16_t>;

template <bool takes, typename T>
inline T* simt_atomic_address(T* address)
{
    static_assert(takes, "the manual does not list this type for this atomic");
    const KeptOrigin kept;
    if constexpr (PROFILED) {
        spmd_profile_atomic(const_cast<const std::remove_cv_t<T>*>(address), sizeof(T));
    } else {
        spmd_atomic_turn();
    }
    if constexpr (CHECKED) spmd_atomic_thread = thread_id();
    if (spmd_is_seeded_build()) spmd_drop_cached(const_cast<const std::remove_cv_t<T>*>(address), sizeof(T));
    if (!in_gm(address)) {
        if (uintptr_t(address) - uintptr_t(spmd_ub) >= SPMD_UB_BYTES) {
            spmd_fault("bad-access", int64_t(address), int64_t(spmd_ub));
        }
        if (sizeof(T) == 8) spmd_fault("wide-atomic-in-ub");
    }
    return address;
}

}  // namespace spmd

template <typename T>
__simt_callee__ inline T asc_atomic_add(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_add<T>);
    return spmd::atomic_apply<spmd::rule::Add>(spmd::simt_atomic_address<spmd::atomic_number<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_sub(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_sub<T>);
    return spmd::atomic_apply<spmd::rule::Sub>(spmd::simt_atomic_address<spmd::atomic_word<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_max(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_max<T>);
    return spmd::atomic_apply<spmd::rule::Max>(spmd::simt_atomic_address<spmd::atomic_number<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_min(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_min<T>);
    return spmd::atomic_apply<spmd::rule::Min>(spmd::simt_atomic_address<spmd::atomic_number<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_exch(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_exch<T>);
    return spmd::atomic_exchange(spmd::simt_atomic_address<spmd::atomic_word<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_cas(T* address, spmd::Element<T> expected, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_cas<T>);
    return spmd::atomic_compare_exchange(spmd::simt_atomic_address<spmd::atomic_word<T>>(address), expected, value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_and(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_and<T>);
    return spmd::atomic_apply<spmd::rule::And>(spmd::simt_atomic_address<spmd::atomic_integer<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_or(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_or<T>);
    return spmd::atomic_apply<spmd::rule::Or>(spmd::simt_atomic_address<spmd::atomic_integer<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_xor(T* address, spmd::Element<T> value)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_xor<T>);
    return spmd::atomic_apply<spmd::rule::Xor>(spmd::simt_atomic_address<spmd::atomic_integer<T>>(address), value);
}

template <typename T>
__simt_callee__ inline T asc_atomic_inc(T* address, spmd::Element<T> limit)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_inc<T>);
    return spmd::atomic_apply<spmd::rule::Increment>(
        spmd::simt_atomic_address<spmd::is_one_of<T, uint32_t, uint64_t>>(address), limit);
}

template <typename T>
__simt_callee__ inline T asc_atomic_dec(T* address, spmd::Element<T> limit)
{
    if constexpr (spmd::scalar_unit::has_atomics<T>) SPMD_SCALAR_TWIN(asc_atomic_dec<T>);
    return spmd::atomic_apply<spmd::rule::Decrement>(
        spmd::simt_atomic_address<spmd::is_one_of<T, uint32_t, uint64_t>>(address), limit);
}
