// Lets an instruction that faults on a watched page run as a single step.
//
// That takes SIGSEGV and SIGTRAP, so the program can neither block nor take them. The handlers that it sets for them,
// and the shim's own, get every signal that is not the watcher's.
#include <link.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "internals.h"

namespace spmd::watcher {
namespace {

constexpr greg_t TRAP_FLAG = 0x100;
constexpr greg_t FAULT_OF_WRITE = 0x2, FAULT_OF_FETCH = 0x10;

std::atomic<bool> has_taken_over;
struct sigaction program_actions[NSIG];
uintptr_t c_library_start, c_library_bytes;

// For the step that this thread is taking. A gather has the most: 16 elements, each across two pages.
[[gnu::tls_model("initial-exec")]] thread_local struct {
    uintptr_t pages[32];
    size_t count;
} opened;

bool is_taken(int number) { return has_taken_over && (number == SIGSEGV || number == SIGTRAP); }

void pass_on(int number, siginfo_t* info, void* context)
{
    const struct sigaction action = program_actions[number];
    if (action.sa_flags & SA_RESETHAND) program_actions[number] = {};
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        SPMD_REAL(sigaction)(number, &action, nullptr);
        raise(number);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else {
        action.sa_handler(number);
    }
}

void on_fault(int number, siginfo_t* info, void* context)
{
    greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const uintptr_t address = uintptr_t(info->si_addr), instruction = registers[REG_RIP];
    if (info->si_code > 0 && note_device_fault(instruction, address)) return;
    if (info->si_code != SEGV_ACCERR || !is_watched(address) || registers[REG_ERR] & FAULT_OF_FETCH) {
        return pass_on(number, info, context);
    }
    const int program_errno = errno;
    const bool writes = registers[REG_ERR] & FAULT_OF_WRITE;
    // strlen and its kin read whole vectors, past the bytes that they use.
    const bool may_read_too_far = !writes && instruction - c_library_start < c_library_bytes;
    if (may_read_too_far || !note_instruction(instruction, address, writes)) {
        const uintptr_t page = address / PAGE * PAGE;
        open_page(page);
        uintptr_t* const end = opened.pages + opened.count;
        if (std::find(opened.pages, end, page) == end) opened.pages[opened.count++] = page;
        registers[REG_EFL] |= TRAP_FLAG;
    }
    errno = program_errno;
}

void on_step(int number, siginfo_t* info, void* context)
{
    if (info->si_code != TRAP_TRACE) return pass_on(number, info, context);
    while (opened.count > 0) close_page(opened.pages[--opened.count]);
    static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

int find_c_library(dl_phdr_info* library, size_t, void*)
{
    const uintptr_t inside = uintptr_t(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
    for (int i = 0; i < library->dlpi_phnum; ++i) {
        const auto& segment = library->dlpi_phdr[i];
        const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
        if (segment.p_type == PT_LOAD && inside - start < segment.p_memsz) {
            c_library_start = start;
            c_library_bytes = segment.p_memsz;
        }
    }
    return 0;
}

// Returns whether the signal had another handler.
bool take(int number, void (*handler)(int, siginfo_t*, void*))
{
    struct sigaction action = {}, previous;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    action.sa_sigaction = handler;
    SPMD_REAL(sigaction)(number, &action, &previous);
    if (previous.sa_sigaction == handler) return false;
    program_actions[number] = previous;
    return true;
}

const sigset_t* without_ours(const sigset_t* given, sigset_t& copy)
{
    if (given == nullptr) return nullptr;
    copy = *given;
    sigdelset(&copy, SIGSEGV);
    sigdelset(&copy, SIGTRAP);
    return &copy;
}

}  // namespace

void take_over_signals()
{
    dl_iterate_phdr(find_c_library, nullptr);
    take(SIGSEGV, on_fault);
    take(SIGTRAP, on_step);
    has_taken_over = true;
}

// Python's faulthandler replaces the handler and the signals' stack at any time, and that stack is too small to run
// Python on. Its handler also passes a signal back to the one that it replaced, so it gets only one.
void keep_signals_from_python()
{
    static char room[1 << 20];
    if (take(SIGSEGV, on_fault)) {
        program_actions[SIGSEGV].sa_flags |= SA_RESETHAND;
        take(SIGTRAP, on_step);
        const stack_t stack{room, 0, sizeof room};
        if (syscall(SYS_gettid) == getpid()) sigaltstack(&stack, nullptr);
    }
}

}  // namespace spmd::watcher

using namespace spmd::watcher;

extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* previous) noexcept
{
    if (!is_taken(number)) return SPMD_REAL(sigaction)(number, action, previous);
    const struct sigaction before = program_actions[number];
    if (action != nullptr) program_actions[number] = *action;
    if (previous != nullptr) *previous = before;
    return 0;
}

sighandler_t signal(int number, sighandler_t handler) noexcept
{
    if (!is_taken(number)) return SPMD_REAL(signal)(number, handler);
    struct sigaction action = {}, previous;
    action.sa_handler = handler;
    sigaction(number, &action, &previous);
    return previous.sa_handler;
}

int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept
{
    sigset_t copy;
    return SPMD_REAL(sigprocmask)(how, without_ours(set, copy), previous);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept
{
    sigset_t copy;
    return SPMD_REAL(pthread_sigmask)(how, without_ours(set, copy), previous);
}
}
