// The barriers of cooperative groups.
//
// A group within a warp needs no waiting, as its active lanes run in step. In a tile of several warps, each warp parks
// at the barrier, and the last to come releases them all and hands each thread the value that it asked for.
#include <numeric>

#include "launch.h"

namespace spmd {

// Tells the checker which of the active lanes have met. A member of a group that is not active is not ordered.
void ThreadBlock::order_groups(uint32_t warp, uint32_t mask)
{
    const uint32_t first = warp * WARP_SIZE;
    while (mask != 0) {
        const uint32_t group = (lanes[first + __builtin_ctz(mask)].value | (mask & -mask)) & mask;
        std::vector<uint32_t> members;
        for (uint32_t rest = group; rest != 0; rest &= rest - 1) members.push_back(first + __builtin_ctz(rest));
        running.core->checker->group_barrier(members);
        mask &= ~group;
    }
}

// Lets the warp's tile go on, if all its threads are at the same barrier.
bool ThreadBlock::release_tile(uint32_t warp)
{
    const Lane& own = lanes[warp * WARP_SIZE];
    const uint32_t size = own.tile_size, first = warp * WARP_SIZE / size * size;
    for (uint32_t thread = first; thread < first + size; thread += WARP_SIZE) {
        if (thread >= count || warps[thread / WARP_SIZE].state != Warp::AtTileBarrier ||
            lanes[thread].site != own.site) {
            return false;
        }
    }
    std::vector<uint32_t> members(size);
    std::iota(members.begin(), members.end(), first);
    std::vector<uint64_t> values;
    for (uint32_t thread : members) values.push_back(lanes[thread].value);
    values.push_back(std::accumulate(values.begin(), values.end(), uint64_t(0)));
    for (uint32_t thread : members) {
        lanes[thread].value = values[lanes[thread].source];
        lanes[thread].parked_at = ParkedAt::Converge;
        warps[thread / WARP_SIZE].state = Warp::Ready;
    }
    if (running.core->checker) running.core->checker->group_barrier(members);
    tile_was_released = true;
    return true;
}

}  // namespace spmd
