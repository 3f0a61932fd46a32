// Where a seed switches to other work: it holds a warp, a scalar unit or a pipe until nothing else can go on.
//
// Method. A site is a place in the code, and each launch aims at a random share of them, or of those that follow a
// signal. At such a site it holds the first few that arrive, and then fewer and fewer: the n-th with a chance of about
// `density` / n. So a line that one thread runs once gets a hold as surely as one that millions run, and a large launch
// has few switches. The hold of highest rank is released first. Ranks are random, or go by the time of arrival. Mostly
// they also rise with n, so the holds at rare sites last longest: the rest of the launch goes by on the other cores.
//
// Some launches instead start in step, as a device does. They hold everyone at every site, and release the oldest hold
// first. So all loads of a line come before any of its stores, which loses an update that only two threads share.
//
// Source. Holds are the change points of PCT (Burckhardt et al., ASPLOS 2010), which are drawn by step, and so thin out
// as a program grows. Sen's race-directed testing (PLDI 2008) holds at the sites where an earlier run saw a conflict.
// Here the seed alone draws the sites, so that it needs no earlier run to be repeated.
//
// What it can miss. A race that needs one particular arrival among many thousands at the same site to be held. Sites
// are told apart by a hash, so two may count as one.
#pragma once
#include <optional>
#include <queue>
#include <vector>

#include "schedule.h"
#include "spmd/abi/engine.h"

namespace spmd {

class Core;

// What can be held. The scalar unit is pipe S.
struct Party {
    Core* core;
    Pipe pipe;
    std::optional<uint32_t> warp;  // of the V pipe
};

class Holds {
public:
    // After the compiler's sites come those of the instructions that are issued behind each, and then two more.
    static constexpr uint32_t instruction_after(uint32_t site) { return SWITCH_SITES + site; }
    static constexpr uint32_t END_OF_THREADS = 2 * SWITCH_SITES, END_OF_BLOCK = END_OF_THREADS + 1;

    Holds(Schedule& schedule, bool has_signals);

    // Whether the running party must pause there. Once one lane of a warp has, so do all others that get there.
    bool must_pause(uint32_t site) { return --countdowns[site] < 0 && decide(site); }

    // The same when the countdown has run out.
    bool decide(uint32_t site);

    // How many arrivals that countdown stood for.
    uint32_t arrivals_counted(uint32_t site) const { return sites[site].gap + 1; }

    bool is_pausing() const { return !pausing.empty(); }

    // Call it once the party has paused. Returns false if it is not held, and has only come to the end of its turn.
    bool settle(Party party);

    bool empty() const { return held.empty(); }
    uint64_t made() const { return holds_made; }
    Party release_next();

    bool stops_whole_core() const { return plan.stops_whole_core; }

    std::vector<int32_t> countdowns;

private:
    // What is drawn once for the launch.
    struct Plan {
        bool is_in_step, aims_only_at_signals, stops_whole_core;
        uint32_t aimed_eighths, density, longest_gap, bias_to_rare, random_ranks;
    };

    struct Site {
        uint64_t arrivals = 0;
        uint32_t gap = 0;
        bool is_aimed_at = false;
    };

    struct Hold {
        uint64_t rank, serial;
        Party party;

        bool operator<(const Hold& other) const
        {
            return std::pair(rank, serial) < std::pair(other.rank, other.serial);
        }
    };

    static Plan draw_plan(Schedule& schedule, bool has_signals);
    bool draw_aim(uint32_t site);
    uint64_t draw_rank(const Site& site);
    void restart_countdown(uint32_t site);

    Schedule& schedule;
    const Plan plan;
    std::vector<Site> sites;
    std::vector<uint32_t> pausing;  // the sites at which lanes of the running warp have paused
    std::optional<uint64_t> pending_rank;
    std::priority_queue<Hold> held;
    uint64_t holds_made = 0;
};

}  // namespace spmd
