// The one read-modify-write behind SIMT, scalar and DMA atomics. GM is shared between worker processes, so the
// host's own atomic instructions make it exact across actors.
#pragma once
#include "spmd/checks.h"
#include "spmd/element_rules.h"

namespace spmd {

// Stores update(old) and returns old.
template <typename T, typename Update>
inline T atomic_update(T* address, Update update, Access access = Access::Atomic, uint32_t flags = 0)
{
    if (uintptr_t(address) % sizeof(T) != 0) spmd_fault("misaligned-atomic", uintptr_t(address) % sizeof(T), sizeof(T));
    auto* word = reinterpret_cast<BitsOf<T>*>(address);
    BitsOf<T> old = __atomic_load_n(word, __ATOMIC_SEQ_CST), wanted;
    do {
        wanted = bits_as<BitsOf<T>>(T(update(bits_as<T>(old))));
        if (!in_gm(address)) {
            *word = wanted;  // one core's UB, where threads never switch within this function
            break;
        }
    } while (wanted != old &&
             !__atomic_compare_exchange_n(word, &old, wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    spmd_changed |= wanted != old;
    check_access(address, access, flags | UNCACHED | (wanted == old ? UNCHANGED : 0u));
    return bits_as<T>(old);
}

template <typename Rule, typename T>
inline T atomic_apply(T* address, T value)
{
    return atomic_update(address, [value](T old) { return rule::apply<Rule>(old, value); });
}

template <typename T>
inline T atomic_exchange(T* address, T value, Access access = Access::Atomic)
{
    return atomic_update(address, [value](T) { return value; }, access, EXCHANGE);
}

// Compares bits, as hardware does: a NaN can match, and -0 does not match +0.
template <typename T>
inline T atomic_compare_exchange(T* address, T expected, T value)
{
    return atomic_update(address,
                         [=](T old) { return bits_as<BitsOf<T>>(old) == bits_as<BitsOf<T>>(expected) ? value : old; });
}

}  // namespace spmd
