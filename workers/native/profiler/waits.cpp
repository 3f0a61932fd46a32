// Carries logical time through flags, marks and meetings. A set takes a tick, and a wait ends a tick after its set.
//
// The profiler puts an instruction of its own before each set and after each wait. So the engine's order guarantees
// that a wait finds the time of its set, however late the pipes run.
#include "../engine/launch.h"

namespace spmd::profile {
namespace {

// `step` gets the block, once the pipe has caught up with the moment of issue.
template <typename Step>
void on_pipe(Pipe pipe, Step step)
{
    Block& block = current().block();
    running.core->issue(pipe, {}, [&block, pipe, step, issued = block.clock_of(Pipe::S)] {
        block.reach(pipe, issued);
        step(block);
        return true;
    });
}

template <typename Keep>
void before_set(const void* frame, Pipe pipe, Keep keep)
{
    on_pipe(pipe, [pipe, keep, site = current().site(frame, Use::Order)](Block& block) {
        const uint64_t start = block.clock_of(pipe)++;
        current().add(block, {EventKind::Set, pipe, 0, site, start, start + 1, 0, {}});
        keep(block, block.now(pipe));
    });
}

template <typename Find>
void after_wait(const void* frame, Pipe pipe, Find find)
{
    on_pipe(pipe, [pipe, find, site = current().site(frame, Use::Order)](Block& block) {
        const Point set = find(block);
        const uint64_t start = block.clock_of(pipe);
        block.clock_of(pipe) = std::max(start, set.time) + 1;
        current().add(block, {EventKind::Wait, pipe, 0, site, start, block.clock_of(pipe), 0, set});
    });
}

void keep_later(Point& known, Point other) { known = other.time > known.time ? other : known; }

// The scalar unit waits only if there is something to wait for.
void hold_scalar(const void* frame, Point until)
{
    if (until.time > current().block().clock_of(Pipe::S)) after_wait(frame, Pipe::S, [until](Block&) { return until; });
}

void drain(const void* frame)
{
    spmd_drain_pipes();
    Point last;
    for (Pipe pipe : QUEUED_PIPES) keep_later(last, current().block().now(pipe));
    hold_scalar(frame, last);
}

// The mark's token gives its time. An odd token holds the time itself. If the pipe has yet to reach the mark, the token
// is even, and holds the index in `late_marks` at which the time will be.
Mark take_mark(const void* frame, Pipe pipe)
{
    std::vector<Point>& late = current().block().late_marks;
    const size_t index = late.size();
    late.emplace_back();
    before_set(frame, pipe, [index](Block& block, Point point) { block.late_marks[index] = point; });
    Mark mark = spmd_mark(pipe);
    const uint64_t time = late[index].time;
    mark.token = time != 0 ? 2 * time + 1 : 2 * index + 2;
    if (time != 0) late.pop_back();
    return mark;
}

void follow_mark(const void* frame, Pipe pipe, Mark mark)
{
    if (mark.token == 0 || pipe == mark.pipe) return;
    after_wait(frame, pipe, [mark](Block& block) {
        return mark.token % 2 ? Point{mark.token / 2, block.index, mark.pipe} : block.late_marks[mark.token / 2 - 1];
    });
}

void arrive(const void* frame, Pipe pipe, uint32_t flag)
{
    const std::pair meeting(flag, ++current().block().rounds_set[flag]);
    before_set(frame, pipe, [meeting](Block&, Point point) { keep_later(current().meetings[meeting], point); });
}

void depart(const void* frame, Pipe pipe, uint32_t flag)
{
    const std::pair meeting(flag, ++current().block().rounds_awaited[flag]);
    after_wait(frame, pipe, [meeting](Block&) { return current().meetings[meeting]; });
}

uint32_t flag_key(Pipe from, Pipe to, int32_t id)
{
    return (uint32_t(id) * PIPE_COUNT + uint32_t(from)) * PIPE_COUNT + uint32_t(to);
}

}  // namespace

#define FRAME __builtin_frame_address(0)

extern "C" {

void spmd_profile_set_flag(Pipe from, Pipe to, int32_t id) noexcept
{
    before_set(FRAME, from, [key = flag_key(from, to, id)](Block& block, Point at) { block.flags[key].push_back(at); });
    spmd_set_flag(from, to, id);
}

void spmd_profile_wait_flag(Pipe from, Pipe to, int32_t id) noexcept
{
    spmd_wait_flag(from, to, id);
    after_wait(FRAME, to, [key = flag_key(from, to, id)](Block& block) {
        std::deque<Point>& sets = block.flags[key];
        if (sets.empty()) return Point{};
        const Point set = sets.front();
        sets.pop_front();
        return set;
    });
}

Mark spmd_profile_mark(Pipe pipe) noexcept { return take_mark(FRAME, pipe); }

void spmd_profile_wait_mark(Pipe pipe, Mark mark) noexcept
{
    spmd_wait_mark(pipe, {mark.pipe, mark.count, 0});
    follow_mark(FRAME, pipe, mark);
}

void spmd_profile_drain_pipes() noexcept
{
    if (!running.in_pipe && running.lane == nullptr) drain(FRAME);
}

void spmd_profile_lock(Pipe pipe, uint32_t id) noexcept
{
    spmd_lock(pipe, id);
    follow_mark(FRAME, pipe, current().block().mutexes[id]);
}

void spmd_profile_unlock(Pipe pipe, uint32_t id) noexcept
{
    current().block().mutexes[id] = take_mark(FRAME, pipe);
    spmd_unlock(pipe, id);
}

void spmd_profile_auto_sync(const Operand* access, bool synchronises) noexcept
{
    spmd_auto_sync(access, synchronises);
    if (!synchronises) return;
    Point last;
    for (const Recent& recent : current().block().recents) {
        const bool overlaps = uintptr_t(access->start) - recent.start < recent.bytes;
        if (overlaps && (recent.written || access->written)) keep_later(last, recent.done);
    }
    hold_scalar(FRAME, last);
}

void spmd_profile_sync_all(int64_t blocks, Pipe trigger, Pipe waiter) noexcept
{
    if (trigger == Pipe::S) drain(FRAME);
    arrive(FRAME, trigger, SYNC_ALL_FLAG);
    spmd_sync_all(blocks, trigger, waiter);
    depart(FRAME, waiter, SYNC_ALL_FLAG);
}

void spmd_profile_cross_core_set(Pipe pipe, uint32_t id) noexcept
{
    arrive(FRAME, pipe, id);
    spmd_cross_core_set(pipe, id);
}

void spmd_profile_cross_core_wait(Pipe pipe, uint32_t id) noexcept
{
    spmd_cross_core_wait(pipe, id);
    depart(FRAME, pipe, id);
}

void spmd_profile_ib_exchange(int32_t* slot, bool setting, int32_t block, int32_t event) noexcept
{
    drain(FRAME);
    spmd_ib_exchange(slot, setting, block, event);
    after_wait(FRAME, Pipe::S, [slot](Block&) { return current().slots[slot]; });
    current().slots[slot] = current().block().now(Pipe::S);
}

void spmd_profile_stamp(EventKind kind, Pipe pipe, uint32_t id) noexcept
{
    const auto stamp = [kind, id, site = current().site(FRAME, Use::Order)](Block& block, Pipe pipe) {
        current().add(block, {kind, pipe, 0, site, block.clock_of(pipe), block.clock_of(pipe), id, {}});
    };
    if (running.in_pipe || running.lane != nullptr) return stamp(current().block(), Pipe::V);
    on_pipe(pipe, [stamp, pipe](Block& block) { stamp(block, pipe); });
}
}

#undef FRAME

SPMD_STANDS_FOR(, set_flag);
SPMD_STANDS_FOR(, wait_flag);
SPMD_STANDS_FOR(, mark);
SPMD_STANDS_FOR(, wait_mark);
SPMD_STANDS_FOR(, drain_pipes);
SPMD_STANDS_FOR(, lock);
SPMD_STANDS_FOR(, unlock);
SPMD_STANDS_FOR(, auto_sync);
SPMD_STANDS_FOR(, sync_all);
SPMD_STANDS_FOR(, cross_core_set);
SPMD_STANDS_FOR(, cross_core_wait);
SPMD_STANDS_FOR(, ib_exchange);

}  // namespace spmd::profile
