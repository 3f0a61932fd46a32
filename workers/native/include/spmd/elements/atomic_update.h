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

// Stores update(old) and returns old. `code` and `operand` say the same to the other workers of a cluster.
template <bool on_cluster = CLUSTER, typename T, typename Update>
SPMD_TAG("atomic")
inline T atomic_update(T* address, Update update, uint32_t code, T operand, Access access = Access::Atomic,
                       uint32_t flags = 0)
{
    if (uintptr_t(address) % sizeof(T) != 0) spmd_fault("misaligned-atomic", uintptr_t(address) % sizeof(T), sizeof(T));
    auto* word = reinterpret_cast<BitsOf<T>*>(address);
    BitsOf<T> old, wanted;
    if (in_gm(address)) {
        old = __atomic_load_n(word, __ATOMIC_SEQ_CST);
        do {
            wanted = bits_as<BitsOf<T>>(T(update(bits_as<T>(old))));
        } while (wanted != old &&
                 !__atomic_compare_exchange_n(word, &old, wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    } else {
        // One core's UB, where threads never switch within this function.
        old = *word;
        *word = wanted = bits_as<BitsOf<T>>(T(update(bits_as<T>(old))));
    }
    if (on_cluster && in_gm(address))
        spmd_atomic_done(address, sizeof(T), code, bits_as<uint64_t>(operand), wanted != old);
    if (wanted != old) spmd_changed = true;
    check_access(address, access, flags | UNCACHED | (wanted == old ? UNCHANGED : 0u));
    return bits_as<T>(CLUSTER && in_gm(address) ? BitsOf<T>(spmd_atomic_result(old)) : old);
}

template <typename Rule, bool on_cluster = CLUSTER, typename T>
inline T atomic_apply(T* address, T value)
{
    return atomic_update<on_cluster>(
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
    if (CLUSTER && in_gm(address)) spmd_need_one_worker();
    return atomic_update(
        address, [=](T old) { return bits_as<BitsOf<T>>(old) == bits_as<BitsOf<T>>(expected) ? value : old; }, 0,
        value);
}

}  // namespace spmd
