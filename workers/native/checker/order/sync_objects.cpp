#include "sync_objects.h"

namespace spmd::check {

void SyncObjects::end()
{
    flags.clear();
    marks = {};
    mark_count = 0;
    std::fill(std::begin(last_barriers), std::end(last_barriers), VectorClock{});
    arrivals.clear();
}

void SyncObjects::flag_issued(const void* frame, Pipe from, Pipe to, int id)
{
    flags[{from, to, id}].site = block.site_at(frame).index;
}

void SyncObjects::flag_set(Pipe from, Pipe to, int id, bool is_lost)
{
    Flag& flag = flags[{from, to, id}];
    if (is_lost) {
        flag.last_lost = order.release(from);
    } else {
        flag.sets.push_back(order.release(from));
    }
}

void SyncObjects::flag_restored(Pipe from, Pipe to, int id)
{
    Flag& flag = flags[{from, to, id}];
    flag.sets.push_back(flag.last_lost);
}

void SyncObjects::flag_taken(Pipe from, Pipe to, int id)
{
    std::deque<VectorClock>& sets = flags[{from, to, id}].sets;
    order.acquire(to, sets.front());
    sets.pop_front();
}

void SyncObjects::mark_reached(Pipe pipe, uint64_t mark) { marks[mark] = {pipe, order.release(pipe)}; }

void SyncObjects::mark_awaited(Pipe pipe, uint64_t mark)
{
    const auto found = marks.extract(mark);
    if (!found) return;
    order.acquire(pipe, found.mapped().clock);
    if (found.mapped().pipe == pipe) last_barriers[int(pipe)] = found.mapped().clock;
}

// The pipe itself may not have got past that barrier yet.
void SyncObjects::barrier_awaited(Pipe pipe, uint64_t mark)
{
    const auto found = marks.find(mark);
    order.acquire(Pipe::S, found != marks.end() ? found->second.clock : last_barriers[int(pipe)]);
}

const Meeting& SyncObjects::arrive(Pipe pipe, uint32_t flag)
{
    const uint32_t round = ++arrivals[flag];
    Meeting& meeting = (*meetings)[{flag, round}];
    order.release(pipe).add_to(meeting.clock, block.index);
    meeting.round = round;
    ++meeting.arrivals;
    return meeting;
}

void SyncObjects::depart(Pipe pipe, uint32_t flag, uint32_t round, int64_t blocks)
{
    Meeting& meeting = (*meetings)[{flag, round}];
    order.acquire(pipe, {{}, meeting.clock});
    if (++meeting.departures == blocks) meetings->erase({flag, round});
}

}  // namespace spmd::check
