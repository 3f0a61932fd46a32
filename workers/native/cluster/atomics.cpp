// Atomics on GM, on a cluster. There are three cases.
//
// In a launch on one node, an atomic is the CPU's own, and goes out as the value that it left.
//
// In a launch that is spread, an atomic whose result is unused takes effect on this node at once. It goes out as its
// operand, for every other copy of the page to repeat. Integer operands on one address merge. Floats do not, as
// partial sums would round differently.
//
// One whose result is used goes to the driver, which alone knows the true value (host_runtime/cluster/driver/home.py).
#include "atomics.h"

#include <sched.h>

#include "../engine/launch.h"
#include "changes.h"
#include "spmd/elements/atomic_update.h"

namespace spmd::cluster {
namespace {

template <typename Rule, typename T>
uint64_t apply_to_bits(uint64_t found, uint64_t operand)
{
    return bits_as<uint64_t>(T(rule::apply<Rule>(bits_as<T>(found), bits_as<T>(operand))));
}

template <typename Rule, typename T>
constexpr AtomicRule describe_rule()
{
    AtomicRule described{nullptr, nullptr, sizeof(T)};
    if constexpr (Rule::template takes<T> || is_one_of<Rule, rule::Add, rule::Sub, rule::Max, rule::Min>) {
        described.apply = apply_to_bits<Rule, T>;
        if constexpr (std::is_integral_v<T> && !is_one_of<Rule, rule::Increment, rule::Decrement>) {
            described.merge = apply_to_bits<std::conditional_t<std::is_same_v<Rule, rule::Sub>, rule::Add, Rule>, T>;
        }
    }
    return described;
}

template <typename... Rules, typename... Types>
const AtomicRule& look_up(uint32_t code, List<Rules...>, List<Types...>)
{
    struct Row {
        AtomicRule of_type[sizeof...(Types)];
    };
    static constexpr auto row_of = [](auto rule) { return Row{{describe_rule<decltype(rule), Types>()...}}; };
    static constexpr Row table[] = {row_of(Rules{})...};
    return table[code >> 8 & 0xFF].of_type[code & 0xFF];
}

uint64_t result_of(uint32_t code, uint64_t found, uint64_t operand, uint64_t expected)
{
    return (code & COMPARES) && found != expected ? found : atomic_rule(code).apply(found, operand);
}

template <typename Word>
uint64_t update_word(Word* word, uint32_t code, uint64_t operand, uint64_t expected, bool* changed)
{
    Word found = __atomic_load_n(word, __ATOMIC_SEQ_CST), wanted;
    do {
        wanted = result_of(code, found, operand, expected);
    } while (wanted != found &&
             !__atomic_compare_exchange_n(word, &found, wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    *changed = wanted != found;
    return found;
}

uint64_t update_here(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed)
{
    switch (atomic_rule(code).bytes) {
        case 1: return update_word(static_cast<uint8_t*>(gm), code, operand, expected, changed);
        case 2: return update_word(static_cast<uint16_t*>(gm), code, operand, expected, changed);
        case 4: return update_word(static_cast<uint32_t*>(gm), code, operand, expected, changed);
        default: return update_word(static_cast<uint64_t*>(gm), code, operand, expected, changed);
    }
}

uint64_t update_at_home(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed)
{
    (void)*static_cast<const volatile char*>(gm);  // a wild pointer faults here
    const NodeRequest request{0, 0, uintptr_t(gm), operand, expected, code, atomic_rule(code).bytes};
    const NodeAnswer answer = ask_node(RequestKind::Atomic, request);
    if (!answer.is_granted) spmd_fault("frequent-atomics");
    *changed = result_of(code, answer.found, operand, expected) != answer.found;
    return answer.found;
}

void raise_to(uint32_t& shared, uint32_t value)
{
    uint32_t seen = __atomic_load_n(&shared, __ATOMIC_RELAXED);
    while (seen < value &&
           !__atomic_compare_exchange_n(&shared, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

void note_atomic(uint64_t offset, uint32_t bytes)
{
    note_page(offset / PAGE_BYTES);
    PageNote& note = page_notes()[offset / PAGE_BYTES];
    raise_to(note.atomics_from_end, PAGE_BYTES - offset % PAGE_BYTES);
    raise_to(note.atomics_end, offset % PAGE_BYTES + bytes);
}

struct LogSlot {
    uint32_t is_locked;
    uint32_t logged;  // the length of the log after the last atomic with this hash, or 0
};

// The node's workers share one log, so that it keeps the order of atomics that they have ordered among themselves.
void log_atomic(uint64_t address, uint32_t code, uint64_t operand)
{
    const uint64_t hash = address / 4 + address % 4 * 21911 + address / PAGE_BYTES * 40503;
    LogSlot& slot = reinterpret_cast<LogSlot*>(LOG_SLOTS_BASE)[hash % LOG_SLOTS];
    auto* const log = reinterpret_cast<LoggedAtomic*>(LOG_BASE);
    for (uint32_t tries = 1; __atomic_exchange_n(&slot.is_locked, 1, __ATOMIC_ACQUIRE); ++tries) {
        if (tries % 64 == 0) sched_yield();
    }
    const auto merge = atomic_rule(code).merge;
    LoggedAtomic* earlier = slot.logged != 0 ? &log[slot.logged - 1] : nullptr;
    bool is_full = false;
    if (merge != nullptr && earlier != nullptr && earlier->address == address && earlier->code == code) {
        earlier->operand = merge(earlier->operand, operand);
    } else {
        slot.logged = __atomic_add_fetch(&team().logged_atomics, 1, __ATOMIC_RELAXED);
        log[slot.logged - 1] = {address, operand, code};
        is_full = slot.logged >= MAX_LOGGED;
    }
    __atomic_store_n(&slot.is_locked, 0, __ATOMIC_RELEASE);
    if (is_full) ask_node(RequestKind::FullLog);
}

uint64_t make_atomic(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed, bool needs_result)
{
    const bool is_spread = running.launch->spec.is_spread;
    if (is_spread && needs_result) return update_at_home(gm, code, operand, expected, changed);
    const uint64_t found = update_here(gm, code, operand, expected, changed);
    if (!is_spread && !*changed) return found;
    const uint32_t bytes = atomic_rule(code).bytes;
    note_atomic(uintptr_t(gm) - GM_BASE, bytes);
    if (is_spread) {
        log_atomic(uintptr_t(gm), code, operand);
    } else {
        mark_stored(gm, bytes);
    }
    return found;
}

}  // namespace

const AtomicRule& atomic_rule(uint32_t code) { return look_up(code, AtomicRules{}, AtomicTypes{}); }

}  // namespace spmd::cluster

uint64_t spmd_atomic(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed) noexcept
{
    return spmd::cluster::make_atomic(gm, code, operand, expected, changed, true);
}

// A compare-and-swap depends on what it finds, whether or not the kernel looks at that.
uint64_t spmd_atomic_unused(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed) noexcept
{
    return spmd::cluster::make_atomic(gm, code, operand, expected, changed, code & spmd::COMPARES);
}

void spmd_need_one_node() noexcept
{
    if (spmd::running.launch->spec.is_spread) spmd_fault("needs-one-node");
}

// For the driver: the value that an atomic leaves.
extern "C" uint64_t spmd_result_of_atomic(uint32_t code, uint64_t found, uint64_t operand, uint64_t expected)
{
    return spmd::cluster::result_of(code, found, operand, expected);
}
