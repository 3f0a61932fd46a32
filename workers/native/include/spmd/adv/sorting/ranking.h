// The stable sort behind Sort and TopK. It works on the bits of elements, so a program compiles it once for all types.
#pragma once
#include "spmd/adv/call.h"

namespace spmd::adv {

// TopK by merging puts NaN first even when it looks for the smallest. Elsewhere NaN is above every number.
enum class Order : uint8_t { Descending, Ascending, AscendingAfterNan };

// A number that is lower for a value that comes earlier. The two zeros are equal, and so are all NaNs.
template <typename T>
inline uint64_t sort_key(T value, Order order)
{
    constexpr uint64_t SIGN = uint64_t(1) << 63;
    uint64_t rising;
    if constexpr (is_float<T>) {
        if (value != value) return order == Order::Ascending ? UINT64_MAX : 0;
        const uint64_t bits = value == 0 ? 0 : bits_as<uint64_t>(double(float(value)));
        rising = bits & SIGN ? ~bits : bits | SIGN;
    } else {
        rising = std::is_signed_v<T> ? uint64_t(value) ^ SIGN : uint64_t(value);
    }
    return order == Order::Descending ? ~rising : rising;
}

// A value and its index, each with its own origin.
struct RankedEntry {
    uint64_t key, value, index;
    uint32_t place;  // in the source
    uint8_t value_origin, index_origin;

    template <typename T>
    void write_value(Flow& flow, uint32_t operand, T* to) const
    {
        flow.origin = value_origin;
        flow.write(operand, to, bits_as<T>(value));
    }

    template <typename U>
    void write_index(Flow& flow, uint32_t operand, U* to) const
    {
        flow.origin = index_origin;
        flow.write(operand, to, U(index));
    }
};

// A whole UB of entries would not fit on a core's stack. Cores can share these, because an instruction runs to its end
// before another starts.
extern "C" {
inline RankedEntry spmd_ranked_entries[SPMD_UB_BYTES];
}

// A sorted copy of some values and their indices, so results may overwrite sources.
class Ranking {
public:
    using Entry = RankedEntry;

    explicit Ranking(uint32_t count) : count(count) {}

    // The indices are the operand after the values. If they are null, a value's index is its place.
    template <typename T, typename U>
    void read_and_sort(Flow& flow, uint32_t operand, const T* values, const U* indices, Order order)
    {
        for (uint32_t i = 0; i < count; ++i) {
            flow.next();
            const T value = flow.read(operand, values + i);
            entries[i] = {sort_key(value, order), bits_as<uint64_t>(value), i, i, flow.origin, flow.origin};
            if (indices == nullptr) continue;
            flow.next();
            entries[i].index = flow.read(operand + 1, indices + i);
            entries[i].index_origin = flow.origin;
        }
        sort_first(count);
    }

    // Puts the first k as a selection finds them: those before the last one's value in the order of the source, and
    // then those that equal it.
    void unsort_first(uint32_t k)
    {
        for (uint32_t i = 0; i < k; ++i) entries[i].key = entries[i].key == entries[k - 1].key;
        sort_first(k);
    }

    // An undefined value might have been among the first k, so it makes all of those undefined.
    void spread_undefined_to_first(uint32_t k)
    {
        uint8_t origin = 0;
        for (uint32_t i = 0; i < count; ++i) origin = highest(origin, entries[i].value_origin);
        for (uint32_t i = 0; i < k; ++i) {
            entries[i].value_origin = origin;
            entries[i].index_origin = highest(origin, entries[i].index_origin);
        }
    }

    const Entry& operator[](uint32_t rank) const { return entries[rank]; }

private:
    static uint8_t highest(uint8_t a, uint8_t b) { return a > b ? a : b; }

    static bool precedes(const Entry& a, const Entry& b) { return a.key != b.key ? a.key < b.key : a.place < b.place; }

    // Puts an entry at `hole` or below, in a heap whose root is the entry that comes last.
    void sink(Entry entry, uint32_t hole, uint32_t length)
    {
        for (uint32_t child; (child = 2 * hole + 1) < length; hole = child) {
            if (child + 1 < length && precedes(entries[child], entries[child + 1])) ++child;
            if (!precedes(entry, entries[child])) break;
            entries[hole] = entries[child];
        }
        entries[hole] = entry;
    }

    // Heapsort, which is stable here because no two entries have the same place.
    void sort_first(uint32_t length)
    {
        for (uint32_t i = length / 2; i-- > 0;) sink(entries[i], i, length);
        for (uint32_t end = length; end-- > 1;) {
            const Entry displaced = entries[end];
            entries[end] = entries[0];
            sink(displaced, 0, end);
        }
    }

    Entry* const entries = spmd_ranked_entries;
    const uint32_t count;
};

template <typename T>
constexpr bool is_sortable = is_float<T> || (std::is_integral_v<T> && !std::is_same_v<T, bool>);

}  // namespace spmd::adv
