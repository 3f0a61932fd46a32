// The choices of a seeded launch, and its logical time.
//
// Blocks get random priorities, and the first that can go on does. Within a block, a step goes to the scalar unit or to
// a pipe, by odds that are drawn for each block. They are lopsided, as a race often needs one party held back for long.
// Pipes store every instruction, and warps and lanes take their turns in an order that is drawn again at each barrier.
//
// That alone would switch only where something waits. So the compiler puts a switch point before each access
// (spmd_ascend/compiler/instrument/switch_points.py), and holds.h picks a few at which to hold whoever arrives.
// Meanwhile, other cores do not see that core's latest stores (late_stores.h). In half of all launches, work on the V
// pipe may overtake other work (overtaking.h), and in half, threads' loads may be stale (spmd/simt/seeded_cache.h).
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
          overtaking_state(~seed),
          longest_turn(1 + below(12)),
          stickiness(1u << below(8)),
          writes_back_early(one_in(4)),
          late_sites(one_in(4)   ? 0
                     : one_in(2) ? UINT64_MAX
                                 : bits()),
          overtakes(next(overtaking_state) % 2 == 0),
          caches_loads(next(overtaking_state) % 2 == 0)
    {
    }

    uint64_t bits() { return next(state); }
    uint32_t below(uint32_t end) { return (bits() >> 32) * end >> 32; }
    bool one_in(uint32_t count) { return below(count) == 0; }
    uint32_t one_of(std::initializer_list<uint32_t> choices) { return choices.begin()[below(choices.size())]; }

    // For work that may overtake other work. It has numbers of its own, so that it changes none of the other choices.
    bool overtakes_now() { return overtakes && next(overtaking_state) % 4 != 0; }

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
    // SplitMix64. The standard library's distributions differ between its implementations.
    static uint64_t next(uint64_t& generator)
    {
        uint64_t mixed = generator += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        return (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    }

    uint64_t state, overtaking_state;
    const uint32_t longest_turn;

public:
    const uint32_t stickiness;  // a core of higher priority takes over at one in this many steps
    const bool writes_back_early;
    const uint64_t late_sites;
    const bool overtakes, caches_loads;
};

}  // namespace spmd
