#include "core.h"

#include <cstring>

#include "launch.h"
#include "spmd/elements/control.h"

namespace spmd {
namespace {

// An index of any 32-bit type into an array of floats lands within the guard, not in some other memory.
constexpr size_t UB_GUARD_BYTES = size_t(1) << 34;

// Hardware queues are finite too. This bounds the memory of a scalar unit that runs ahead of a waiting pipe.
constexpr size_t QUEUE_DEPTH = 4096;

}  // namespace

Core::Core(size_t ub_bytes) : ub(ub_bytes, UB_GUARD_BYTES) {}

void Core::start(Launch& launch, uint32_t block)
{
    const LaunchSpec& spec = launch.spec;
    const dim3 grid = spec.grid;
    position = {{0, 0, 0},
                spec.threads,
                {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y},
                grid,
                block,
                launch.block_count(),
                ub.begin(),
                spec.static_offsets.data(),
                modes.control,
                spec.seeded ? &seeded : nullptr};
    resources = {};
    resources.dynamic_start = spec.dynamic_start;
    resources.declared_end = spec.declared_end;
    resources.usable_end = spec.usable_end;
    resources.user_workspace = reinterpret_cast<uint8_t*>(spec.user_workspace);
    lent_reserve.reset();
    activity = {};
    stuck_threads.clear();
    pipes.reset();
    data_barrier = {};
    std::memset(cross_core_rounds, 0, sizeof cross_core_rounds);
    scalar = Scalar::Ready;
    scalar_context = Context::starting(scalar_main, stack);
    thread_state = Threads::None;
    seeded.warps = {};
    seeded.loops_are_paused = false;
    seeded.late.count = 0;
    seeded.overtakes = spec.seeded && !spec.profile && launch.schedule.overtakes;
    seeded.cached.is_on = false;
    if (launch.checker == nullptr) {
        checker.reset();
    } else {
        if (checker == nullptr) checker = std::make_unique<check::Checker>();
        checker->start(*launch.checker, block, ub.begin());
    }
    if (!spec.seeded) return;
    seeded.countdowns = launch.holds->countdowns.data();
    has_reached_end = false;
    last_site = 0;
    std::fill(std::begin(is_held), std::end(is_held), false);
    draw_odds();
    std::fill_n(reinterpret_cast<uint16_t*>(ub.begin()), (spec.per_thread ? spec.declared_end : spec.ub_bytes) / 2,
                POISON);
}

// A pure SIMT kernel is one VF, and nothing else.
void Core::scalar_main()
{
    const LaunchSpec& spec = running.launch->spec;
    const Work entry = running.launch->code.entry;
    if (spec.per_thread) {
        const VfKind kind = spec.lockstep ? VfKind::Polling : VfKind::ThreadLoop;
        spmd_issue_simt(entry, spec.arguments.data(), spec.arguments.size(), &spec.threads, UINT32_MAX, kind);
    } else {
        entry(spec.arguments.data());
    }
    Core& core = *running.core;
    if (core.lent_reserve && core.resources.uses_reserve)
        running.launch->warn(core.lent_reserve->trace, core.lent_reserve->cause);
    core.scalar = Scalar::Ended;
    switch_context(&core.scalar_context, &core.scheduler);
    __builtin_unreachable();
}

void Core::enter()
{
    running.core = this;
    running.launch->code.enter_scalar(&position);
    threads_had_turn = false;
    seeded.late.late_sites = running.launch->defers() ? running.launch->schedule.late_sites : 0;
    if (running.launch->spec.seeded) switch_dcache();
}

bool Core::run_scalar()
{
    if (scalar == Scalar::Polling || (scalar == Scalar::Blocked && scalar_until())) scalar = Scalar::Ready;
    if (scalar != Scalar::Ready) return false;
    running.launch->progress.running(activity);
    switch_context(&scheduler, &scalar_context);
    return true;
}

bool Core::turn()
{
    enter();
    pipes.advance();
    run_scalar();
    if (scalar != Scalar::Ended || !pipes.all_idle()) return false;
    end_block();
    return true;
}

void Core::end_block()
{
    cache.clean_all();
    if (resources.overflow_reset) modes.control &= ~(uint64_t(1) << control::FLOATS_OVERFLOW);
    if (checker) checker->end();
}

void Core::block_scalar(Cause wait, std::function<bool()> until)
{
    stop_if_interrupted();
    scalar = Scalar::Blocked;
    scalar_wait = wait;
    scalar_until = std::move(until);
    running.launch->progress.happened();
    switch_context(&scalar_context, &scheduler);
    running.launch->progress.happened();
}

void Core::yield_scalar()
{
    scalar = Scalar::Polling;
    ++running.launch->schedule.polls;
    scalar_wait = {cache.only_hit() ? "cached-polling" : "scalar-polling"};
    switch_context(&scalar_context, &scheduler);
}

void Core::pause_scalar() { switch_context(&scalar_context, &scheduler); }

bool Core::runs_at_once(Pipe pipe) const { return pipe == Pipe::S || (pipes.idle(pipe) && !running.launch->defers()); }

void Core::store(Pipe pipe, Instruction instruction)
{
    instruction.issued_at = scalar_trace();
    if (!instruction.operands.empty() && !running.launch->spec.per_thread)
        instruction.site = Holds::instruction_after(last_site);
    pipes.store(pipe, std::move(instruction));
    if (pipes.length(pipe) > QUEUE_DEPTH) {
        block_scalar({}, [this, pipe] { return pipes.length(pipe) < QUEUE_DEPTH / 2; });
    }
}

void Core::start_threads(const SimtCall& call, const void* arguments)
{
    position.threads = call.threads;
    if (checker) checker->begin(Pipe::V, call.ticket);
    thread_state = call.kind == VfKind::ThreadLoop ? Threads::InLoops : Threads::OnFibers;
    if (thread_state == Threads::OnFibers) threads.start(call.work, arguments, call.threads);
    if (!running.launch->spec.seeded) return;
    running.launch->schedule.now += position.thread_count();
    shuffle_warps();
}

bool Core::run_loops(Work loops, const void* arguments)
{
    if (!stuck_threads.empty()) return false;
    running.launch->code.enter_vector(&position);
    running.in_pipe = running.in_thread_loop = true;
    loops(arguments);
    running.in_pipe = running.in_thread_loop = false;
    if (checker) checker->end_thread_loop();
    return stuck_threads.empty() && !seeded.loops_are_paused;
}

// The end of a VF publishes its late stores, so a seed may put that off.
bool Core::step_threads(const SimtCall& call, const void* arguments)
{
    if (thread_state == Threads::OnFibers && threads_had_turn) return false;
    if (thread_state == Threads::None) start_threads(call, arguments);
    if (thread_state != Threads::Ended) {
        threads_had_turn = true;
        if (!(thread_state == Threads::InLoops ? run_loops(call.work, arguments) : threads.resume())) return false;
        thread_state = Threads::Ended;
        if (checker) checker->end_threads(position.thread_count());
        if (seeded.late.count > 0 && hold_pipe_at(Holds::END_OF_THREADS, Pipe::V)) return false;
    }
    seeded.late.count = 0;
    thread_state = Threads::None;
    return true;
}

bool Core::polling() const
{
    return scalar == Scalar::Polling || (thread_state == Threads::OnFibers && threads.polling());
}

void Core::describe(std::vector<Record>& waits)
{
    const int64_t block = position.block_index;
    waits.insert(waits.end(), stuck_threads.begin(), stuck_threads.end());
    if (scalar != Scalar::Ended && scalar_wait.kind != nullptr) {
        waits.push_back({scalar_wait, block, {}, Trace::walk(scalar_context.fp, stack), {}});
    }
    pipes.describe(waits, block);
    if (thread_state == Threads::OnFibers) threads.describe(waits, block);
}

}  // namespace spmd

uint64_t spmd_tiling_key() noexcept { return spmd::running.launch->spec.tiling_key; }
spmd::Modes* spmd_modes() noexcept { return &spmd::running.core->modes; }
spmd::Resources* spmd_resources() noexcept { return &spmd::running.core->resources; }

void spmd_set_control(uint64_t bits) noexcept
{
    spmd::Core& core = *spmd::running.core;
    core.modes.control = bits;
    core.issue(spmd::Pipe::V, {}, [&core, bits] {
        core.position.control = bits;
        spmd::running.launch->code.enter_scalar(&core.position);
        return true;
    });
}
