#include "holds.h"

#include <algorithm>

namespace spmd {
namespace {

// At a site that is not aimed at, the countdown only keeps the time.
constexpr uint32_t LONGEST_UNAIMED_GAP = 1 << 14;

}  // namespace

Holds::Holds(Schedule& schedule, bool has_signals)
    : countdowns(END_OF_BLOCK + 1),
      stops_whole_core(schedule.one_in(2)),
      schedule(schedule),
      aims_only_at_signals(has_signals && schedule.one_in(2)),
      aimed_eighths(aims_only_at_signals ? schedule.one_of({4, 6, 8}) : schedule.one_of({1, 2, 4, 4, 8})),
      density(1u << schedule.below(7)),
      longest_gap(1u << (13 + schedule.below(4))),
      bias_to_rare(schedule.one_of({0, 8, 64, 64})),
      ranks(schedule.one_of({1, 64})),
      sites(END_OF_BLOCK + 1)
{
}

bool Holds::draw_aim(uint32_t site)
{
    return (site < SIGNAL_SITES || !aims_only_at_signals) && schedule.below(8) < aimed_eighths;
}

bool Holds::decide(uint32_t index)
{
    Site& site = sites[index];
    if (site.arrivals == 0) site.is_aimed_at = draw_aim(index);
    site.arrivals += arrivals_counted(index);
    site.gap = countdowns[index] = 0;
    if (std::find(pausing.begin(), pausing.end(), index) != pausing.end()) return true;
    if (site.is_aimed_at && !schedule.fair) {
        const uint32_t magnitude = 63 - __builtin_clzll(site.arrivals);
        const uint64_t rank = magnitude * bias_to_rare + schedule.below(ranks);
        pending_rank = std::min(rank, pending_rank.value_or(rank));
    } else if (!schedule.turn_is_over()) {
        restart_countdown(index);
        return false;
    }
    pausing.push_back(index);
    return true;
}

void Holds::restart_countdown(uint32_t index)
{
    Site& site = sites[index];
    if (site.is_aimed_at) {
        site.gap = schedule.below(std::min<uint64_t>(2 * site.arrivals / density + 1, longest_gap));
    } else {
        site.gap = std::min<uint64_t>(site.arrivals / 2, LONGEST_UNAIMED_GAP);
    }
    countdowns[index] = site.gap;
}

bool Holds::settle(Party party)
{
    for (uint32_t site : pausing) restart_countdown(site);
    pausing.clear();
    if (!pending_rank) return false;
    held.push({*pending_rank, holds_made++, party});
    if (stops_whole_core) schedule.end_turn();
    pending_rank.reset();
    return true;
}

Party Holds::release_next()
{
    const Party party = held.top().party;
    held.pop();
    return party;
}

}  // namespace spmd
