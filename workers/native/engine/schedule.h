// The choices of a seeded launch, and its logical time.
//
// In a seeded build, the scalar unit and every thread may be switched out before each access and each turn of a loop
// (spmd_ascend/compiler/instrument/switch_points.py), and pipes store every instruction. Each step picks a core, and on
// it the scalar unit, a pipe or a warp. The odds are drawn for each launch and block, and are lopsided, as a race often
// needs one party held back for long.
//
// Random steps cannot prove a deadlock. So when none is possible, or many have only polled, the launch takes fair
// passes, in which everything runs at once as it does with no seed (progress.h).
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

namespace spmd {

class Schedule {
public:
    explicit Schedule(uint64_t seed)
        : state(seed),
          longest_turn(1 + below(12)),
          skew(1 + below(4)),
          stickiness(1u << below(6)),
          writes_back_early(one_in(4))
    {
    }

    // SplitMix64. The standard library's distributions differ between its implementations.
    uint32_t below(uint32_t end)
    {
        uint64_t bits = state += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        return (bits >> 32) * end >> 32;
    }

    bool one_in(uint32_t count) { return below(count) == 0; }

    // An index into a list of `count` cores or warps: often the last one again, and seldom one near the end.
    uint32_t pick(uint32_t count, uint32_t last)
    {
        if (last < count && !one_in(stickiness)) return last;
        uint32_t index = below(count);
        for (uint32_t draws = one_in(8) ? 1 : skew; draws > 1; --draws) index = std::min(index, below(count));
        return index;
    }

    template <typename T>
    void shuffle(std::vector<T>& items)
    {
        for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
    }

    // The length of a turn is as likely to be of one power of two as of another. Long ones get likelier as the launch
    // goes on, to bound its cost.
    void begin_turn()
    {
        const uint32_t bits = std::min<uint64_t>(longest_turn + (now >> 22), 14);
        turn_end = now + 1 + below(1u << below(bits + 1));
    }
    bool turn_is_over() const { return now >= turn_end; }

    // In logical nanoseconds since the launch began: one for each point at which it could have switched.
    uint64_t now = 0, turn_end = 0;
    uint64_t polls = 0;
    bool fair = false;

private:
    uint64_t state;
    const uint32_t longest_turn, skew, stickiness;

public:
    const bool writes_back_early;
};

// Moves a core or a warp that is polling to the end of its list, so that the one which it waits for gets picked.
template <typename T>
void demote(std::vector<T>& items, size_t index)
{
    std::rotate(items.begin() + index, items.begin() + index + 1, items.end());
}

}  // namespace spmd
