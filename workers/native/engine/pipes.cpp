#include "pipes.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "launch.h"

namespace spmd {

void Pipes::reset()
{
    vector_call = {};
    overtaking = {};
    if (!flags_used) return;
    std::memset(flags, 0, sizeof flags);
    std::fill(std::begin(mutexes), std::end(mutexes), Mutex{});
    flags_used = false;
}

void Pipes::store(Pipe pipe, Instruction instruction)
{
    if (pipe == Pipe::V) {
        overtaking.store(queues[int(pipe)], std::move(instruction), running.launch->schedule);
    } else {
        queues[int(pipe)].push_back(std::move(instruction));
    }
    ++stored;
}

bool Pipes::step(Pipe pipe)
{
    std::deque<Instruction>& queue = queues[int(pipe)];
    if (queue.empty()) return false;
    running.issued_at = &queue.front().issued_at;
    const bool finished = queue.front().step();
    running.issued_at = nullptr;
    if (!finished) return false;
    queue.pop_front();
    ++done[int(pipe)];
    --stored;
    running.launch->progress.happened();
    return true;
}

void Pipes::advance()
{
    for (bool moved = stored > 0 && !running.launch->defers(); moved;) {
        moved = false;
        for (Pipe pipe : QUEUED_PIPES) {
            while (step(pipe)) moved = true;
        }
    }
}

Mark Pipes::last_conflict(Pipe pipe, const Operand& access) const
{
    const auto conflicts = [&](const Operand& operand) {
        return (operand.written || access.written) &&
               uintptr_t(access.start) - uintptr_t(operand.start) < operand.bytes;
    };
    for (size_t count = length(pipe); count > 0; --count) {
        const std::vector<Operand>& operands = queue(pipe)[count - 1].operands;
        if (std::any_of(operands.begin(), operands.end(), conflicts)) return {pipe, done[int(pipe)] + count, 0};
    }
    return {};
}

void Pipes::describe(std::vector<Record>& waits, int64_t block)
{
    for (const std::deque<Instruction>& queue : queues) {
        if (queue.empty() || queue.front().wait.kind == nullptr) continue;
        waits.push_back({queue.front().wait, block, {}, queue.front().issued_at, {}});
    }
    for (uint32_t from = 0; from < PIPE_COUNT; ++from) {
        for (uint32_t to = 0; to < PIPE_COUNT; ++to) {
            for (int id = 0; id < EVENT_IDS; ++id) {
                if (flags[from][to][id].sets > 0) waits.push_back({{"flag-set", {from, to, id}}, block, {}, {}, {}});
            }
        }
    }
}

namespace {

void check_operand(const Operand& operand, uint64_t alignment)
{
    if (operand.bytes == 0) return;
    if (operand.space == Operand::GM) {
        if (!in_gm(operand.start)) fault_at("not-gm", operand.start);
        return;
    }
    const uint64_t offset = uintptr_t(operand.start) - uintptr_t(running.core->position.ub);
    const uint64_t size = running.launch->spec.ub_bytes;
    if (offset >= size) fault_at("not-ub", operand.start);
    if (offset % alignment != 0) spmd_fault("misaligned-ub", offset, offset % alignment);
    if (operand.bytes > size - offset) spmd_fault("past-ub", offset, operand.bytes, size);
}

void check_event(int32_t id)
{
    if (id < 0 || id >= Pipes::EVENT_IDS) spmd_fault("event-id", id, 0, Pipes::EVENT_IDS - 1);
}

Pipes::Mutex& checked_mutex(uint32_t id)
{
    if (id >= Pipes::MUTEX_IDS) spmd_fault("mutex-id", id, 0, Pipes::MUTEX_IDS - 1);
    return running.core->pipes.mutex(id);
}

// A closure that outlives the call which issued it.
class Closure {
public:
    Closure(const void* start, size_t bytes) : units(bytes / sizeof(Unit) + 1)
    {
        std::memcpy(units.data(), start, bytes);
    }
    const void* get() const { return units.data(); }

private:
    struct alignas(64) Unit {
        char bytes[64];
    };
    std::vector<Unit> units;
};

void run_in_pipe(Work work, const void* closure)
{
    running.in_pipe = true;
    work(closure);
    running.in_pipe = false;
}

void run_vector_code(Work work, const void* closure)
{
    if (running.core->seeded.overtakes) access_overtaking.begin_vf();
    running.launch->code.enter_vector(&running.core->position);
    run_in_pipe(work, closure);
}

// What a VF touches is not known until it runs, so element accessors wait for it whatever they touch. They do not
// wait for one that polls, as scalar code may be what serves it.
const Operand ANYTHING{Operand::UB, true, nullptr, UINT64_MAX};

// If a VF is given the address of a scalar variable, the vendor's compiler hands it the value. Here the VF reads the
// variable on the scalar unit's stack, so the scalar unit waits until the VF has run.
void keep_stack_for_vf(const void* closure, size_t bytes)
{
    for (size_t offset = 0; offset + sizeof(void*) <= bytes; offset += sizeof(void*)) {
        const void* word;
        std::memcpy(&word, static_cast<const char*>(closure) + offset, sizeof word);
        if (running.core->is_on_scalar_stack(word)) return spmd_wait_mark(Pipe::S, running.core->pipes.mark(Pipe::V));
    }
}

}  // namespace
}  // namespace spmd

using spmd::running;

void spmd_issue(spmd::Pipe pipe, spmd::Work work, const void* closure, size_t bytes, const spmd::Operand* operands,
                size_t count) noexcept
{
    using namespace spmd;
    for (size_t i = 0; i < count; ++i) check_operand(operands[i], operands[i].alignment);
    const bool is_vf = count == 0;
    const auto run = is_vf ? run_vector_code : run_in_pipe;
    if (!is_vf) running.launch->schedule.now += operands[0].bytes / TICK_BYTES;
    Core& core = *running.core;
    check::Checker* checker = core.checker.get();
    check::Ticket ticket;
    if (checker) ticket = checker->issue(__builtin_frame_address(0), pipe, operands, count);
    ticket.call = core.pipes.vector_call;
    if (checker && is_vf) ticket.freed = checker->freed_buffers(closure, bytes);
    if (core.runs_at_once(pipe)) {
        if (checker) checker->execute(pipe, ticket, operands, count);
        return run(work, closure);
    }
    const auto step = [=, copy = Closure(closure, bytes),
                       own = std::vector(operands, operands + (checker ? count : 0))] {
        if (checker) checker->execute(pipe, ticket, own.data(), own.size());
        run(work, copy.get());
        return true;
    };
    const VectorCall call = core.seeded.overtakes ? core.pipes.vector_call : VectorCall{};
    if (!is_vf) return core.store(pipe, {step, {}, {}, {operands, operands + count}, {}, call});
    core.store(pipe, {step, {}, {}, {ANYTHING}});
    keep_stack_for_vf(closure, bytes);
}

void spmd_begin_vector_call(bool is_synchronised, bool has_barriers) noexcept
{
    spmd::VectorCall& call = running.core->pipes.vector_call;
    call = {call.number + 1, is_synchronised, has_barriers};
}

void spmd_issue_simt(spmd::Work work, const void* closure, size_t bytes, const dim3* size, uint32_t bound,
                     spmd::VfKind kind) noexcept
{
    using namespace spmd;
    const dim3 threads = *size;
    const unsigned __int128 count = static_cast<unsigned __int128>(threads.x) * threads.y * threads.z;
    if (count == 0 || count > bound) spmd_fault("vf-threads", count > INT64_MAX ? INT64_MAX : int64_t(count), bound);
    Core& core = *running.core;
    spmd_changed = true;
    SimtCall call{work, threads, kind, {}};
    if (core.checker) {
        call.ticket = core.checker->issue(__builtin_frame_address(0));
        call.ticket.freed = core.checker->freed_buffers(closure, bytes);
    }
    if (kind == VfKind::ThreadLoop && core.runs_at_once(Pipe::V) && core.step_threads(call, closure)) return;
    const auto step = [&core, call, copy = std::make_shared<Closure>(closure, bytes)] {
        return core.step_threads(call, copy->get());
    };
    std::vector<Operand> touched;
    if (kind != VfKind::Polling) touched.push_back(ANYTHING);
    core.store(Pipe::V, {step, {}, {}, std::move(touched)});
    core.pipes.advance();
    if (kind != VfKind::Polling) keep_stack_for_vf(closure, bytes);
}

void spmd_set_flag(spmd::Pipe from, spmd::Pipe to, int32_t id) noexcept
{
    spmd::check_event(id);
    spmd::Core& core = *running.core;
    if (core.checker) core.checker->flag_issued(__builtin_frame_address(0), from, to, id);
    spmd::Pipes::Flag& flag = core.pipes.flag(from, to, id);
    ++flag.queued;
    core.issue(from, {}, [&core, &flag, from, to, id] {
        const bool is_lost = flag.sets > flag.waiters;
        --flag.queued;
        if (is_lost) {
            ++flag.lost;
        } else {
            ++flag.sets;
        }
        if (core.checker) core.checker->flag_set(from, to, id, is_lost);
        return true;
    });
}

void spmd_wait_flag(spmd::Pipe from, spmd::Pipe to, int32_t id) noexcept
{
    spmd::check_event(id);
    spmd::Pipes::Flag& flag = running.core->pipes.flag(from, to, id);
    // On the NPU a pipe is usually so far behind that the first wait is there in time, and operators rely on that.
    if (flag.lost > 0 && flag.sets + flag.queued <= flag.waiters && !running.launch->spec.seeded) {
        --flag.lost;
        ++flag.sets;
        if (running.core->checker) running.core->checker->flag_restored(from, to, id);
        running.launch->warn(__builtin_frame_address(0), {"flag-set-twice", {id}});
    }
    ++flag.waiters;
    running.core->issue(to, {"flag", {int(from), int(to), id}}, [&flag, from, to, id] {
        if (flag.sets == 0) return false;
        --flag.sets;
        --flag.waiters;
        if (running.core->checker) running.core->checker->flag_taken(from, to, id);
        return true;
    });
}

// The checker needs an instruction for each mark and each wait. A seed has those too, so that it gives the same order
// with and without the checker.
spmd::Mark spmd_mark(spmd::Pipe pipe) noexcept
{
    spmd::Core& core = *running.core;
    if (!core.checker && !running.launch->spec.seeded) return core.pipes.mark(pipe);
    const uint64_t token = core.checker ? core.checker->new_mark() : 1;
    core.issue(pipe, {}, [&core, pipe, token] {
        if (core.checker) core.checker->mark_reached(pipe, token);
        return true;
    });
    return {pipe, core.pipes.mark(pipe).count, token};
}

void spmd_wait_mark(spmd::Pipe pipe, spmd::Mark mark) noexcept
{
    spmd::Core& core = *running.core;
    if (pipe == mark.pipe) core.data_barrier.note_pipe_barrier(mark);
    if (mark.token == 0 && (pipe == mark.pipe || core.pipes.reached(mark))) return;
    core.issue(pipe, {}, [&core, pipe, mark] {
        if (!core.pipes.reached(mark)) return false;
        if (core.checker && mark.token != 0) core.checker->mark_awaited(pipe, mark.token);
        return true;
    });
}

void spmd_drain_pipes() noexcept
{
    if (running.in_pipe || running.lane != nullptr) return;  // a dump in a VF
    running.core->issue(spmd::Pipe::S, {}, [&pipes = running.core->pipes] { return pipes.all_idle(); });
    if (running.core->checker) running.core->checker->acquire_all();
}

// A mutex passes from pipe to pipe in the order in which the scalar unit issued the locks.
void spmd_lock(spmd::Pipe pipe, uint32_t id) noexcept
{
    spmd::Pipes::Mutex& mutex = spmd::checked_mutex(id);
    if (mutex.locked) spmd_fault("mutex-locked", id);
    mutex.locked = true;
    mutex.holder = pipe;
    if (auto& checker = running.core->checker)
        checker->set_pending(__builtin_frame_address(0), {"mutex-left-locked", {id}}, true);
    spmd_wait_mark(pipe, mutex.released);
}

void spmd_unlock(spmd::Pipe pipe, uint32_t id) noexcept
{
    spmd::Pipes::Mutex& mutex = spmd::checked_mutex(id);
    if (!mutex.locked || mutex.holder != pipe) spmd_fault("mutex-not-held", id);
    mutex = {false, pipe, spmd_mark(pipe)};
    if (auto& checker = running.core->checker) checker->set_pending(nullptr, {"mutex-left-locked", {id}}, false);
}

// The vendor's compiler orders a tensor's element accessors after the tensor operations that they depend on.
void spmd_auto_sync(const spmd::Operand* access, bool synchronises) noexcept
{
    using namespace spmd;
    check_operand(*access, 1);
    if (running.core->checker)
        running.core->checker->element_accessor(__builtin_frame_address(0), *access, synchronises);
    Pipes& pipes = running.core->pipes;
    if (!synchronises || pipes.all_idle()) return;
    for (Pipe pipe : QUEUED_PIPES) spmd_wait_mark(Pipe::S, pipes.last_conflict(pipe, *access));
}
