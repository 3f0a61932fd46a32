#include "holds.h"

#include <algorithm>

namespace spmd {
namespace {

// At a site that is not aimed at, the countdown only keeps the time.
constexpr uint32_t LONGEST_UNAIMED_GAP = 1 << 14;

// How many threads get to each site in step. More would slow programs of many small launches too much.
constexpr uint64_t ARRIVALS_IN_STEP = 8192;

}  // namespace

Holds::Holds(Schedule& schedule, bool has_signals)
    : countdowns(END_OF_BLOCK + 1), schedule(schedule), plan(draw_plan(schedule, has_signals)), sites(END_OF_BLOCK + 1)
{
}

// The odds are tuned on benchmarks/races.py.
Holds::Plan Holds::draw_plan(Schedule& schedule, bool has_signals)
{
    Plan plan{};
    plan.density = 1u << schedule.below(7);
    plan.longest_gap = 1u << (13 + schedule.below(4));
    plan.is_in_step = schedule.one_in(5);
    if (plan.is_in_step) return plan;
    plan.aims_only_at_signals = has_signals && schedule.below(5) < 3;
    plan.aimed_eighths = plan.aims_only_at_signals ? schedule.one_of({4, 6, 8}) : schedule.one_of({1, 2, 4, 4, 8});
    plan.stops_whole_core = schedule.one_in(2);
    plan.bias_to_rare = schedule.one_of({0, 8, 64, 64});
    plan.random_ranks = schedule.one_of({1, 64});
    return plan;
}

bool Holds::draw_aim(uint32_t site)
{
    if (plan.is_in_step) return true;
    return (site < SIGNAL_SITES || !plan.aims_only_at_signals) && schedule.below(8) < plan.aimed_eighths;
}

// Among equal ranks, the later hold counts as higher.
uint64_t Holds::draw_rank(const Site& site)
{
    if (plan.is_in_step) return UINT64_MAX - holds_made;
    const uint32_t magnitude = 63 - __builtin_clzll(site.arrivals);
    return magnitude * plan.bias_to_rare + schedule.below(plan.random_ranks);
}

bool Holds::decide(uint32_t index)
{
    Site& site = sites[index];
    if (site.arrivals == 0) site.is_aimed_at = draw_aim(index);
    site.arrivals += arrivals_counted(index);
    site.gap = countdowns[index] = 0;
    if (std::find(pausing.begin(), pausing.end(), index) != pausing.end()) return true;
    if (site.is_aimed_at && !schedule.fair) {
        const uint64_t rank = draw_rank(site);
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
    if (plan.is_in_step && site.arrivals < ARRIVALS_IN_STEP) {
        site.gap = 0;
    } else if (site.is_aimed_at) {
        site.gap = schedule.below(std::min<uint64_t>(2 * site.arrivals / plan.density + 1, plan.longest_gap));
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
    if (plan.stops_whole_core) schedule.end_turn();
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
