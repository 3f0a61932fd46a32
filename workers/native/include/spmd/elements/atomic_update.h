// The one read-modify-write behind SIMT, scalar and DMA atomics. GM is shared between worker processes, so the
// host's own atomic instructions make it exact across actors.
#pragma once
#include "spmd/elements/common_rules.h"
#include "spmd/instructions/checks.h"
#include "spmd/instructions/cluster.h"

namespace spmd {

using AtomicRules = List<rule::Add, rule::Sub, rule::Max, rule::Min, rule::Exchange, rule::And, rule::Or, rule::Xor,
                         rule::Increment, rule::Decrement>;
using AtomicTypes = List<int32_t, uint32_t, float, int64_t, uint64_t, half, bfloat16_t, half2, bfloat16x2_t, int8_t,
                         uint8_t, int16_t, uint16_t>;

// An exchange takes any type, and needs only its size.
template <typename Rule, typename T>
constexpr uint32_t atomic_code()
{
    using Coded = std::conditional_t<std::is_same_v<Rule, rule::Exchange>, BitsOf<T>, std::remove_cv_t<T>>;
    return index_in<Rule>(AtomicRules{}) << 8 | index_in<Coded>(AtomicTypes{});
}

// Stores update(old) and returns old. On a cluster the engine does that, from `code`, `operand` and `expected`.
template <typename T, typename Update>
SPMD_TAG("atomic")
inline T atomic_update(T* address, Update update, uint32_t code, T operand, Access access = Access::Atomic,
                       uint32_t flags = 0, uint64_t expected = 0)
{
    if (uintptr_t(address) % sizeof(T) != 0) spmd_fault("misaligned-atomic", uintptr_t(address) % sizeof(T), sizeof(T));
    auto* word = reinterpret_cast<BitsOf<T>*>(address);
    BitsOf<T> old, wanted;
    bool changed;
    if (CLUSTER && in_gm(address)) {
        bool changed_there;
        old = spmd_atomic(word, code, bits_as<uint64_t>(operand), expected, &changed_there);
        changed = changed_there;
    } else if (in_gm(address)) {
        old = __atomic_load_n(word, __ATOMIC_SEQ_CST);
        do {
            wanted = bits_as<BitsOf<T>>(T(update(bits_as<T>(old))));
        } while (wanted != old &&
                 !__atomic_compare_exchange_n(word, &old, wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
        changed = wanted != old;
    } else {
        // One core's UB, where threads never switch within this function.
        old = *word;
        *word = wanted = bits_as<BitsOf<T>>(T(update(bits_as<T>(old))));
        changed = wanted != old;
    }
    if (changed) spmd_changed = true;
    if (access == Access::VolatileWrite) flags |= KNOWN_VALUE;
    check_access(address, access, flags | UNCACHED | (changed ? 0u : UNCHANGED), nullptr, bits_as<BitsOf<T>>(operand));
    return bits_as<T>(old);
}

// The tag says whether the order of such updates can change how their result is rounded.
template <typename Rule, typename T>
SPMD_TAG("rounds", int(is_one_of<Rule, rule::Add, rule::Sub> && !std::is_integral_v<T>))
inline T atomic_apply(T* address, T value)
{
    return atomic_update(
        address, [value](T old) { return rule::apply<Rule>(old, value); }, atomic_code<Rule, T>(), value);
}

template <typename T>
inline T atomic_exchange(T* address, T value, Access access = Access::Atomic)
{
    return atomic_update(
        address, [value](T) { return value; }, atomic_code<rule::Exchange, T>(), value, access, EXCHANGE);
}

// Compares bits, as hardware does: a NaN can match, and -0 does not match +0.
template <typename T>
inline T atomic_compare_exchange(T* address, T expected, T value)
{
    return atomic_update(
        address, [=](T old) { return bits_as<BitsOf<T>>(old) == bits_as<BitsOf<T>>(expected) ? value : old; },
        atomic_code<rule::Exchange, T>() | COMPARES, value, Access::Atomic, 0, bits_as<uint64_t>(expected));
}

}  // namespace spmd
