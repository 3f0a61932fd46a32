// The engine's interface to Python (workers/engine.py), and the one way out of a kernel that goes wrong.
//
// A slice starts with sigsetjmp. A fault, whether it comes from a check in the device API or from a signal, records its
// cause and the kernel's call stack, and then jumps back there. Nothing is unwound, so the launch can then only be
// destroyed. The host stops a kernel in the same way, by a signal.
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include <cstdlib>

#include "../cluster/team.h"
#include "fresh_pages.h"
#include "launch.h"

namespace spmd {
namespace {

// The host sends this to stop a kernel and learn where it was.
constexpr int INTERRUPT = SIGURG;

sigjmp_buf way_out;
pthread_t engine_thread;
volatile sig_atomic_t interrupted;
struct sigaction previous_actions[NSIG];

// Filled in without allocating, as a signal handler must.
struct {
    Cause cause;
    Trace trace;
    const char* text;
    uint32_t thread;  // of a failed assert: a thread loop keeps its index where a signal handler cannot find it
} fault;

// Keeps the frames in the kernel's library: those of this stack, then those that issued the running instruction.
// A stored instruction may run on top of the scalar code that released it, whose frames are no part of its calls.
void record_trace(uintptr_t interrupted_at)
{
    void* frames[256];
    const int count = backtrace(frames, 256);
    for (int i = 0; i < count; ++i) {
        const uintptr_t address = uintptr_t(frames[i]);
        if (running.launch->owns_code(address)) {
            fault.trace.add(address == interrupted_at ? address : address - 1);
        } else if (running.issued_at != nullptr && fault.trace.count > 0) {
            break;
        }
    }
    if (running.issued_at == nullptr) return;
    for (int i = 0; i < running.issued_at->count; ++i) fault.trace.add(running.issued_at->addresses[i]);
}

[[noreturn]] void leave(Cause cause, uintptr_t interrupted_at = 0)
{
    // Walking a stack that the kernel has wrecked may fault again.
    if (fault.cause.kind == nullptr) {
        fault.cause = cause;
        record_trace(interrupted_at);
    }
    siglongjmp(way_out, 1);
}

int64_t ub_start() { return running.core == nullptr ? 0 : int64_t(running.core->ub.begin()); }

void on_signal(int number, siginfo_t* info, void* raw_context)
{
    const greg_t* registers = static_cast<ucontext_t*>(raw_context)->uc_mcontext.gregs;
    const uintptr_t at = registers[REG_RIP];
    const bool ours = pthread_equal(pthread_self(), engine_thread) && running.launch != nullptr;
    if (number == INTERRUPT) {
        // Anywhere else a lock may be held. The host keeps trying.
        if (ours && running.launch->owns_code(at)) leave({"interrupted"}, at);
        interrupted = ours;
        return;
    }
    if (!ours) {
        sigaction(number, &previous_actions[number], nullptr);
        if (info->si_code <= 0) raise(number);
        return;
    }
    const int64_t address = int64_t(info->si_addr);
    if (number == SIGSEGV && cluster::enabled && in_gm(info->si_addr) && cluster::request_page(address)) return;
    if (number == SIGSEGV && fresh_pages::open_if_deferred(address)) return;
    if (number == SIGFPE) leave({"division"}, at);
    if (number == SIGILL || number == SIGTRAP) leave({"unreachable"}, number == SIGILL ? at : 0);
    if (info->si_code == SI_KERNEL) leave({"invalid-address"}, at);
    if (std::abs(address - int64_t(registers[REG_RSP])) < int64_t(Stack::GUARD_BYTES)) {
        leave({"stack-overflow", {Stack::BYTES}}, at);
    }
    leave({number == SIGBUS ? "no-worker-memory" : "bad-access", {address, ub_start()}}, at);
}

Record fault_record()
{
    Record record{fault.cause, running.core == nullptr ? -1 : running.core->position.block_index, {}, fault.trace, {}};
    if (running.lane != nullptr) record.threads.push_back(running.core->threads.thread_of(*running.lane));
    if (fault.text != nullptr) record.text = fault.text;
    if (running.in_thread_loop && running.core->position.seeded != nullptr) {
        record.threads.push_back(uint32_t(running.core->seeded.thread));
    } else if (running.in_thread_loop && fault.text != nullptr) {
        record.threads.push_back(fault.thread);
    }
    return record;
}

}  // namespace

void stop_if_interrupted()
{
    if (interrupted) leave({"interrupted"});
}

void fault_at(const char* kind, const void* address) { leave({kind, {int64_t(address), ub_start()}}); }

}  // namespace spmd

void spmd_fault(const char* kind, int64_t a, int64_t b, int64_t c, int64_t d) noexcept
{
    spmd::leave({kind, {a, b, c, d}});
}

void spmd_parameter_fault(const char* kind, const char* name, int64_t a, int64_t b, int64_t c) noexcept
{
    spmd::fault.text = name;
    spmd::fault.thread = spmd::running.core->position.thread.x;
    spmd::leave({kind, {a, b, c}});
}

void spmd_warn(const char* kind, int64_t a, int64_t b, int64_t c) noexcept
{
    spmd::running.launch->warn(__builtin_frame_address(0), {kind, {a, b, c}});
}

void spmd_lend_reserve(int64_t bytes, int64_t in_use, int64_t own) noexcept
{
    using namespace spmd;
    std::optional<Record>& first = running.core->lent_reserve;
    if (!first)
        first = Record{
            {"reserved-ub", {bytes, in_use, own}}, 0, {}, running.launch->trace_from(__builtin_frame_address(0)), {}};
}

void spmd_assert_fail(const char* text, uint32_t thread) noexcept
{
    spmd::fault.text = text;
    spmd::fault.thread = thread;
    spmd::leave({"assert"});
}

extern "C" {

// Call it on the thread that will run kernels, after anything else that installs signal handlers.
void spmd_engine_start()
{
    using namespace spmd;
    engine_thread = pthread_self();
    static char signal_stack[1 << 18];
    const stack_t stack{signal_stack, 0, sizeof signal_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, INTERRUPT}) {
        sigaction(number, &action, &previous_actions[number]);
    }
    void* frame;
    backtrace(&frame, 1);  // loads the unwinder now, which a handler could not
}

void spmd_engine_reset() { spmd::reset_cores(); }

// Stands in for the hook of a module that a program does not have.
void spmd_enter_nothing(const spmd::Position*) {}

spmd::Launch* spmd_launch_create(const char* packed_spec, size_t bytes, spmd::Work entry,
                                 void (*enter_scalar)(const spmd::Position*),
                                 void (*enter_vector)(const spmd::Position*))
{
    using namespace spmd;
    return new Launch(message::unpacked<message::LaunchSpec>({packed_spec, bytes}),
                      {entry, enter_scalar, enter_vector});
}

void spmd_launch_destroy(spmd::Launch* launch) { delete launch; }

// Returns a packed SliceResult, which is valid until the next call.
const char* spmd_launch_run(spmd::Launch* launch, const char* packed_slice, size_t bytes, size_t* answer_bytes)
{
    using namespace spmd;
    static std::string answer;
    const auto slice = message::unpacked<message::Slice>({packed_slice, bytes});
    fault = {};
    running = {};
    interrupted = false;
    if (cluster::enabled) cluster::enter_slice();
    if (sigsetjmp(way_out, 0) == 0) {
        running.launch = launch;
        launch->run(slice);
        running = {};
        answer = message::packed(launch->take_result(nullptr, slice.with_waits));
    } else {
        running.launch = nullptr;
        fresh_pages::unlock();
        const Record record = fault_record();
        running = {};
        answer = message::packed(launch->take_result(&record, false));
    }
    if (cluster::enabled) cluster::leave_slice();
    *answer_bytes = answer.size();
    return answer.data();
}
}
