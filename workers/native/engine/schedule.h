// The choices of a seeded launch, and its logical time.
//
// Blocks get random priorities, and the first that can go on does. Within a block, a step goes to the scalar unit or to
// a pipe, by odds that are drawn for each block. They are lopsided, as a race often needs one party held back for long.
// Pipes store every instruction, and warps and lanes take their turns in an order that is drawn again at each barrier.
//
// That alone would switch only where something waits. So the compiler puts a switch point before each access
// (spmd_ascend/compiler/instrument/switch_points.py), and holds.h picks a few at which to hold whoever arrives.
// Meanwhile, other cores do not see that core's latest stores (late_stores.h).
//
// Such steps cannot prove a deadlock. So when none is possible, or many have only polled, the launch takes fair passes,
// in which nothing is held or late, and everything runs at once as it does with no seed (progress.h).
#pragma once
#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace spmd {

class Schedule {
public:
    explicit Schedule(uint64_t seed)
        : state(seed),
          longest_turn(1 + below(12)),
          stickiness(1u << below(8)),
          writes_back_early(one_in(4)),
          late_sites(one_in(4)   ? 0
                     : one_in(2) ? UINT64_MAX
                                 : bits())
    {
    }

    // SplitMix64. The standard library's distributions differ between its implementations.
    uint64_t bits()
    {
        uint64_t mixed = state += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        return (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    }

    uint32_t below(uint32_t end) { return (bits() >> 32) * end >> 32; }
    bool one_in(uint32_t count) { return below(count) == 0; }
    uint32_t one_of(std::initializer_list<uint32_t> choices) { return choices.begin()[below(choices.size())]; }

    template <typename T>
    void shuffle(std::vector<T>& items)
    {
        for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
    }

    // The length of a scalar unit's turn is as likely to be of one power of two as of another. Long ones get likelier
    // as the launch goes on, to bound its cost.
    void begin_scalar_turn()
    {
        const uint32_t most_bits = std::min<uint64_t>(longest_turn + (now >> 22), 14);
        turn_end = now + 1 + below(1u << below(most_bits + 1));
    }

    // Threads go on until they wait or are held.
    void begin_pipes_turn() { turn_end = slice_end; }
    void end_turn() { turn_end = now; }
    bool turn_is_over() const { return now >= turn_end; }

    // In logical nanoseconds since the launch began: about one for each switch point that has been passed.
    uint64_t now = 0, turn_end = 0, slice_end = 0;
    uint64_t polls = 0;
    bool fair = false;

private:
    uint64_t state;
    const uint32_t longest_turn;

public:
    const uint32_t stickiness;  // a core of higher priority takes over at one in this many steps
    const bool writes_back_early;
    const uint64_t late_sites;
};

}  // namespace spmd
