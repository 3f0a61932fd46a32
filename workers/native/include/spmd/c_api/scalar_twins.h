// The calls of the C API that have the name and the parameters of one of the SIMT API. The SIMT function names its twin
// here, and spmd_ascend/compiler/rules/shared_names.py gives scalar code the twin.
#pragma once
#include "spmd/elements/atomic_update.h"

extern "C" void spmd_scalar_twin(void (*)()) noexcept;
#define SPMD_SCALAR_TWIN(...) spmd_scalar_twin(reinterpret_cast<void (*)()>(&spmd::scalar_unit::__VA_ARGS__))

namespace spmd::scalar_unit {

template <typename T>
constexpr bool has_atomics = is_one_of<T, int32_t, uint32_t, int64_t, uint64_t, float>;

template <typename T>
inline T* gm_address(T* address)
{
    if (!in_gm(address)) spmd_fault("not-gm", int64_t(address), int64_t(spmd_ub));
    return address;
}

template <typename T>
inline T* atomic_address(T* address)
{
    static_assert(needs_3510<T>, "atomics in scalar code or threads need architecture 3510");
    return gm_address(address);
}

// A twin is compiled with its SIMT function, which is the one that refuses a float in a bitwise operation.
#define SPMD_SCALAR_ATOMIC(name, Rule)                                                                        \
    template <typename T>                                                                                     \
    __aicore__ SPMD_TAG("orders-blocks") inline T name(T* address, T value)                                   \
    {                                                                                                         \
        if constexpr (rule::Rule::takes<T>) value = atomic_apply<rule::Rule>(atomic_address(address), value); \
        return value;                                                                                         \
    }
SPMD_SCALAR_ATOMIC(asc_atomic_add, Add)
SPMD_SCALAR_ATOMIC(asc_atomic_sub, Sub)
SPMD_SCALAR_ATOMIC(asc_atomic_max, Max)
SPMD_SCALAR_ATOMIC(asc_atomic_min, Min)
SPMD_SCALAR_ATOMIC(asc_atomic_and, And)
SPMD_SCALAR_ATOMIC(asc_atomic_or, Or)
SPMD_SCALAR_ATOMIC(asc_atomic_xor, Xor)
SPMD_SCALAR_ATOMIC(asc_atomic_inc, Increment)
SPMD_SCALAR_ATOMIC(asc_atomic_dec, Decrement)
#undef SPMD_SCALAR_ATOMIC

template <typename T>
__aicore__ SPMD_TAG("orders-blocks") inline T asc_atomic_exch(T* address, T value)
{
    return atomic_exchange(atomic_address(address), value);
}

template <typename T>
__aicore__ SPMD_TAG("orders-blocks") inline T asc_atomic_cas(T* address, T expected, T value)
{
    return atomic_compare_exchange(atomic_address(address), expected, value);
}

__aicore__ inline void asc_dcci_single(const volatile void* gm)
{
    spmd_cache_clean_line(const_cast<const void*>(gm_address(gm)));
}

__aicore__ inline void builtin_dcci(const void* gm, int is_entire, int)
{
    if (is_entire) return spmd_cache_clean_all();
    spmd_cache_clean_line(gm);
}

}  // namespace spmd::scalar_unit
