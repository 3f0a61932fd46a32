#include "simt.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "launch.h"

const spmd::Frame* spmd_frame = nullptr;

namespace spmd {
namespace {

const Stack& lane_stack()
{
    static const Stack* stack = nullptr;
    if (stack == nullptr) stack = new Stack;
    return *stack;
}

template <typename Visit>
void for_each_lane(uint32_t mask, Visit visit)
{
    for (; mask != 0; mask &= mask - 1) visit(__builtin_ctz(mask));
}

int compare(const std::vector<uint64_t>& a, const std::vector<uint64_t>& b)
{
    for (size_t i = 0, end = std::min(a.size(), b.size()); i < end; ++i) {
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
    }
    return int(a.size()) - int(b.size());
}

__attribute__((always_inline)) inline void record_place(Lane& lane)
{
    size_t length = 0;
    for (const Frame* frame = spmd_frame; frame != nullptr; frame = frame->caller) length += frame->length;
    if (length != lane.place.size()) lane.place.resize(length);
    uint64_t *place = lane.place.data() + length, site = 0;
    for (const Frame* frame = spmd_frame; frame != nullptr; frame = frame->caller) {
        const uint64_t* words = frame->words;
        place -= frame->length;
        for (size_t i = 0; i < frame->length; ++i) place[i] = words[i];
        site = site * 0x9E3779B97F4A7C15 + words[frame->length - 1] + 1;
    }
    lane.site = site;
}

void restore_stack(const Lane& lane) { std::memcpy(lane.context.sp, lane.stack.data(), lane.stack.size()); }

void save_stack(Lane& lane, const Stack& stack) { lane.stack.assign(lane.context.sp, stack.end()); }

}  // namespace

void ThreadBlock::start(Work thread, const void* arguments, dim3 threads)
{
    this->thread = thread;
    this->arguments = arguments;
    count = threads.x * threads.y * threads.z;
    if (lanes.size() < count) lanes.resize(count);
    Lane* lane = lanes.data();
    for (unsigned z = 0; z < threads.z; ++z) {
        for (unsigned y = 0; y < threads.y; ++y) {
            for (unsigned x = 0; x < threads.x; ++x, ++lane) {
                lane->parked_at = ParkedAt::Start;
                lane->index = {x, y, z};
                lane->activity = {};
                lane->place.clear();
            }
        }
    }
    warps.resize((count + WARP_SIZE - 1) / WARP_SIZE);
    for (uint32_t warp = 0; warp < warps.size(); ++warp) warps[warp] = {Warp::Ready, all_lanes(warp), all_lanes(warp)};
}

uint32_t ThreadBlock::all_lanes(uint32_t warp) const
{
    return uint32_t((uint64_t(1) << std::min(WARP_SIZE, count - warp * WARP_SIZE)) - 1);
}

void ThreadBlock::lane_main()
{
    ThreadBlock& block = running.core->threads;
    spmd_frame = nullptr;
    block.thread(block.arguments);
    running.lane->parked_at = ParkedAt::Exit;
    switch_context(&running.lane->context, &block.scheduler);
    __builtin_unreachable();
}

inline void ThreadBlock::park(ParkedAt parked_at, uint64_t value)
{
    Lane& lane = *running.lane;
    lane.parked_at = parked_at;
    lane.value = value;
    record_place(lane);
    switch_context(&lane.context, &scheduler);
}

uint32_t ThreadBlock::earliest(uint32_t warp) const
{
    const Lane *first = &lanes[warp * WARP_SIZE], *best = nullptr;
    uint32_t mask = 0;
    for_each_lane(warps[warp].alive, [&](uint32_t lane) {
        const int order = best == nullptr ? -1 : compare(first[lane].place, best->place);
        if (order < 0) {
            best = first + lane;
            mask = 0;
        }
        if (order <= 0) mask |= 1u << lane;
    });
    return mask;
}

void ThreadBlock::run_lanes(uint32_t warp, uint32_t mask)
{
    const Stack& stack = lane_stack();
    Launch& launch = *running.launch;
    Position& position = running.core->position;
    // Nothing says which lane's atomic or store comes first, so a seed permutes them.
    const WarpOrder& order = running.core->seeded.warps;
    for_each_lane(order.turns_of(mask), [&](uint32_t turn) {
        const uint32_t index = turn ^ order.lane_flips;
        Lane& lane = lanes[warp * WARP_SIZE + index];
        if (lane.parked_at == ParkedAt::Start) {
            lane.context = Context::starting(lane_main, stack);
        } else {
            restore_stack(lane);
        }
        position.thread = lane.index;
        launch.code.enter_vector(&position);
        launch.progress.running(lane.activity);
        running.lane = &lane;
        switch_context(&scheduler, &lane.context);
        running.lane = nullptr;
        if (lane.parked_at == ParkedAt::Exit) {
            warps[warp].alive &= ~(1u << index);
            launch.progress.happened();
        } else {
            save_stack(lane, stack);
        }
    });
}

void ThreadBlock::run_warp(uint32_t warp)
{
    const Lane* first = &lanes[warp * WARP_SIZE];
    for (bool moved = false; warps[warp].alive != 0; moved = true) {
        const uint32_t mask = warps[warp].active;
        const ParkedAt parked_at = first[__builtin_ctz(mask)].parked_at;
        if (parked_at == ParkedAt::Barrier) {
            warps[warp].state = mask == all_lanes(warp) ? Warp::AtBarrier : Warp::Split;
            return;
        }
        if (parked_at == ParkedAt::TileBarrier) {
            warps[warp].state = mask == UINT32_MAX ? Warp::AtTileBarrier : Warp::Split;
            if (!release_tile(warp)) return;
        }
        if (parked_at == ParkedAt::Poll && moved) {
            yielded = true;
            ++running.launch->schedule.polls;
            return;
        }
        if (moved && running.launch->turn_is_over()) return;
        if (moved && parked_at == ParkedAt::Exchange && running.launch->profiler) {
            stepped_aside |= uint64_t(1) << warp;  // at each access, as what the DCache holds depends on their order
            return;
        }
        if (parked_at == ParkedAt::Exchange) {
            exchanged.active = mask;
            exchanged.nonzero = 0;
            exchanged.is_reduced = false;
            std::fill_n(exchanged.values, WARP_SIZE, INACTIVE_LANE);
            for_each_lane(mask, [&](uint32_t lane) {
                exchanged.values[lane] = first[lane].value;
                exchanged.nonzero |= uint32_t(first[lane].value != 0) << lane;
            });
        }
        if (parked_at == ParkedAt::LanesBarrier && running.core->checker) order_groups(warp, mask);
        run_lanes(warp, mask);
        warps[warp].active = earliest(warp);
        if (running.launch->holds && running.launch->holds->is_pausing()) {
            running.core->settle_warp(warp);
            return;
        }
    }
    warps[warp].state = Warp::Ended;
}

// Every thread of the block must be at the same barrier. One that has returned never will be.
bool ThreadBlock::barrier_is_complete() const
{
    for (uint32_t warp = 0; warp < warps.size(); ++warp) {
        if (warps[warp].state != Warp::AtBarrier || lanes[warp * WARP_SIZE].site != lanes[0].site) return false;
    }
    return true;
}

void ThreadBlock::release_barrier()
{
    if (running.core->checker) running.core->checker->barrier(count);
    for (uint32_t warp = 0; warp < warps.size(); ++warp) {
        warps[warp].state = Warp::Ready;
        lanes[warp * WARP_SIZE].parked_at = ParkedAt::Converge;  // run_warp looks only at the first active lane
    }
}

bool ThreadBlock::all_ended() const
{
    return std::all_of(warps.begin(), warps.end(), [](const Warp& warp) { return warp.state == Warp::Ended; });
}

bool ThreadBlock::resume()
{
    yielded = false;
    stepped_aside = 0;
    const WarpOrder& order = running.core->seeded.warps;
    while (true) {
        for (uint32_t turn = 0; turn < warps.size(); ++turn) {
            if (running.launch->turn_is_over()) return false;
            const uint32_t warp = order.warp_at(turn, warps.size());
            if (warps[warp].state == Warp::Ready && !order.is_held(warp)) run_warp(warp);
        }
        while (stepped_aside != 0) {
            for (uint64_t rest = std::exchange(stepped_aside, 0); rest != 0; rest &= rest - 1) {
                run_warp(__builtin_ctzll(rest));
            }
        }
        if (std::exchange(tile_was_released, false) && !yielded) continue;
        if (!barrier_is_complete()) return all_ended();
        release_barrier();
        if (running.launch->spec.seeded) running.core->shuffle_warps();
    }
}

void ThreadBlock::describe(std::vector<Record>& waits, int64_t block)
{
    std::map<std::pair<std::string_view, uint64_t>, size_t> record_of;
    for (uint32_t warp = 0; warp < warps.size(); ++warp) {
        const uint32_t active = warps[warp].active;
        for_each_lane(all_lanes(warp), [&](uint32_t index) {
            const Lane& lane = lanes[warp * WARP_SIZE + index];
            const bool ended = lane.parked_at == ParkedAt::Exit;
            const char* kind = ended                                     ? "ended"
                               : !(active >> index & 1)                  ? "held"
                               : lane.parked_at == ParkedAt::Barrier     ? "barrier"
                               : lane.parked_at == ParkedAt::TileBarrier ? "tile-barrier"
                                                                         : "thread-polling";
            const auto [known, is_new] = record_of.try_emplace({kind, ended ? 0 : lane.site}, waits.size());
            if (is_new)
                waits.push_back(
                    {{kind, {lane.parked_at == ParkedAt::TileBarrier ? lane.tile_size : count}}, block, {}, {}, {}});
            if (is_new && !ended) {
                restore_stack(lane);
                waits.back().trace = Trace::walk(lane.context.fp, lane_stack());
            }
            waits[known->second].threads.push_back(thread_of(lane));
        });
    }
}

}  // namespace spmd

const spmd::Exchange* spmd_warp_exchange(uint64_t value) noexcept
{
    spmd::ThreadBlock& block = spmd::running.core->threads;
    block.park(spmd::ParkedAt::Exchange, value);
    return &block.exchange();
}

void spmd_barrier() noexcept { spmd::running.core->threads.park(spmd::ParkedAt::Barrier); }

void spmd_lanes_barrier(uint32_t lanes) noexcept
{
    spmd::running.core->threads.park(spmd::ParkedAt::LanesBarrier, lanes);
}

uint64_t spmd_tile_barrier(uint32_t size, uint64_t value, uint32_t source) noexcept
{
    spmd::Lane& lane = *spmd::running.lane;
    lane.tile_size = size;
    lane.source = source;
    spmd::running.core->threads.park(spmd::ParkedAt::TileBarrier, value);
    return lane.value;
}

// A SIMD VF, or a thread loop that needs no lockstep, has no lane to park.
void spmd_converge() noexcept
{
    if (spmd::running.lane != nullptr) spmd::running.core->threads.park(spmd::ParkedAt::Converge);
}

void spmd_atomic_turn() noexcept
{
    if (spmd::running.lane != nullptr) spmd::running.core->threads.park(spmd::ParkedAt::Converge);
}

void spmd_poll(spmd::Watch* watch, uint64_t iteration, const void* state, size_t bytes) noexcept
{
    // A loop that is not repeating itself may still be waiting, with a limit on its tries.
    constexpr uint64_t ITERATIONS_PER_TURN = 1024;
    using namespace spmd;
    Core& core = *running.core;
    if (running.lane == nullptr && running.in_pipe) return;
    stop_if_interrupted();
    Activity& who = running.lane != nullptr ? running.lane->activity : core.activity;
    const bool idle = running.launch->progress.report(who, *watch, iteration, digest(state, bytes));
    if (!idle && iteration % ITERATIONS_PER_TURN != 0) return;
    if (running.lane != nullptr) {
        core.threads.park(ParkedAt::Poll);
    } else {
        core.yield_scalar();
    }
}
