// The order in which a block gets to the sites that access GM.
//
// The host reads from it which accesses come before the store of a flag that another stream polls, and which come after
// such a poll (host_runtime/checks/hand_overs.py). Only each site's first and last turn are kept. A batch of the fast
// path counts at its first access, which is enough because every fence, volatile access and flag ends the batches.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <vector>

namespace spmd::check {

// The different orders that the blocks of a launch have had. Most blocks have the same.
struct BlockOrders {
    static constexpr size_t MOST = 64;

    // For each site: its index, its first and last turn, and the block's time at those. The last four are ranks.
    using Order = std::vector<std::array<uint32_t, 5>>;

    std::set<Order> orders;
    bool is_complete = true;
};

class SiteTurns {
public:
    void start()
    {
        for (const uint32_t site : visited) by_site[site] = {};
        visited.clear();
    }

    void visit(uint32_t site, uint32_t time)
    {
        if (site >= by_site.size()) by_site.resize(site + 1);
        Visits& visits = by_site[site];
        visits.last = {++turns, time};
        if (visits.first.turn != 0) return;
        visits.first = visits.last;
        visited.push_back(site);
    }

    void end(BlockOrders& launch) const
    {
        if (!launch.is_complete) return;
        std::vector<uint64_t> all_turns, all_times;
        for (const uint32_t site : visited) {
            for (const Visit& visit : {by_site[site].first, by_site[site].last}) {
                all_turns.push_back(visit.turn);
                all_times.push_back(visit.time);
            }
        }
        std::sort(all_turns.begin(), all_turns.end());
        std::sort(all_times.begin(), all_times.end());
        BlockOrders::Order order;
        for (const uint32_t site : visited) {
            const auto& [first, last] = by_site[site];
            order.push_back({site, rank(all_turns, first.turn), rank(all_turns, last.turn), rank(all_times, first.time),
                             rank(all_times, last.time)});
        }
        launch.orders.insert(std::move(order));
        launch.is_complete = launch.orders.size() <= BlockOrders::MOST;
    }

private:
    struct Visit {
        uint64_t turn;
        uint32_t time;
    };
    struct Visits {
        Visit first, last;
    };

    static uint32_t rank(const std::vector<uint64_t>& sorted, uint64_t value)
    {
        return std::lower_bound(sorted.begin(), sorted.end(), value) - sorted.begin();
    }

    std::vector<Visits> by_site;
    std::vector<uint32_t> visited;
    uint64_t turns = 0;
};

}  // namespace spmd::check
