// Sets the program up before its own code runs, and reports the signal that ends it.
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "connection.h"

namespace spmd::shim {
namespace {

// The host runtime sends this to learn where main() is before it ends the program.
constexpr int WHERE_ARE_YOU = SIGURG;

// Reports [signal, address, return addresses] as 64-bit words: packing would allocate, which a handler must not.
void on_signal(int number, siginfo_t* info, void* context)
{
    const uintptr_t at = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
    void* frames[FRAMES];
    const int depth = backtrace(frames, FRAMES);
    int64_t report[2 + FRAMES] = {number,
                                  info->si_code > 0 && info->si_code != SI_KERNEL ? int64_t(info->si_addr) : -1};
    for (int i = 0; i < depth; ++i)
        report[2 + i] = uintptr_t(frames[i]) - (uintptr_t(frames[i]) != at) - executable_base;
    // What the program printed last is the best clue to how far it got.
    if (ftrylockfile(stdout) == 0) std::fflush(stdout);
    if (!is_cut_off && send(control_socket, report, (2 + depth) * sizeof(int64_t), MSG_NOSIGNAL) > 0) {
        char answer;  // comes once the host runtime has seen which libraries are loaded
        recv(control_socket, &answer, 1, 0);
    }
    if (number != WHERE_ARE_YOU) raise(number);
}

void map_memory()
{
    // GM is reserved but cannot be touched: on hardware, too, host code cannot reach it.
    char* gm = reinterpret_cast<char*>(GM_BASE);
    char* pinned = gm + GM_SPAN;
    if (mmap(gm, GM_SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != gm ||
        mmap(pinned, PINNED_SPAN, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file, GM_SPAN) != pinned) {
        give_up("cannot reserve address space for device memory");
    }
    madvise(gm, GM_SPAN + PINNED_SPAN, MADV_DONTDUMP);
}

void watch_signals()
{
    static char signal_stack[1 << 17];
    const stack_t stack{signal_stack, 0, sizeof signal_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, WHERE_ARE_YOU}) {
        sigaction(number, &action, nullptr);
    }
    void* frame;
    backtrace(&frame, 1);  // loads the unwinder now, which a handler could not
}

// Whether the loader alone called the constructor, as it does at a program's start and not under dlopen.
bool is_program_start(const Dl_info& own)
{
    void* frames[FRAMES];
    const int depth = backtrace(frames, FRAMES);
    return std::all_of(frames, frames + depth, [&](void* frame) {
        Dl_info caller;
        return dladdr(frame, &caller) == 0 || caller.dli_fbase == own.dli_fbase ||
               uintptr_t(caller.dli_fbase) == _r_debug.r_ldbase;
    });
}

// A program from `cc` that is run directly replaces itself with `spmd-ascend`, which then runs it again as a child.
// That command is found from this library's path.
void start_tool(int count, char** arguments)
{
    Dl_info own;
    if (dladdr(reinterpret_cast<void*>(&start_tool), &own) == 0 || !is_program_start(own)) return;
    const std::string library = own.dli_fname;
    const std::string tool = library.substr(0, library.rfind('/')) + "/../bin/spmd-ascend";
    std::vector<const char*> words = {tool.c_str(), "--started-as", realpath("/proc/self/exe", nullptr)};
    words.insert(words.end(), arguments, arguments + count);
    words.push_back(nullptr);
    execv(tool.c_str(), const_cast<char**>(words.data()));
    give_up("this program runs only under `spmd-ascend run`");
}

// Before the constructors of the program's globals, which may call the runtime.
__attribute__((constructor(101))) void start(int count, char** arguments)
{
    const char* descriptors = std::getenv("SPMD_ASCEND_DESCRIPTORS");
    if (descriptors == nullptr) return start_tool(count, arguments);
    std::sscanf(descriptors, "%d %d", &control_socket, &memory_file);
    unsetenv("SPMD_ASCEND_DESCRIPTORS");
    fcntl(control_socket, F_SETFD, FD_CLOEXEC);
    fcntl(memory_file, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prepare_connections();
    dl_iterate_phdr(
        [](dl_phdr_info* executable, size_t, void*) {
            executable_base = executable->dlpi_addr;
            return 1;
        },
        nullptr);
    map_memory();
    watch_signals();
    std::atexit([] {
        if (!is_cut_off) send_pinned_touches();
    });
}

}  // namespace
}  // namespace spmd::shim
