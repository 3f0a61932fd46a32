// Sets the program up before its own code runs, and reports the signal that ends it.
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "connection.h"

namespace spmd::shim {
namespace {

// The host runtime sends this to learn where main() is before it ends the program.
constexpr int WHERE_ARE_YOU = SIGURG;

// Reports [process, signal, address, return addresses] as 64-bit words: packing would allocate, which a handler must
// not.
void on_signal(int number, siginfo_t* info, void* context)
{
    const uintptr_t at = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
    void* frames[FRAMES];
    const int depth = backtrace(frames, FRAMES);
    const bool has_address = info->si_code > 0 && info->si_code != SI_KERNEL;
    int64_t report[3 + FRAMES] = {getpid(), number, has_address ? int64_t(info->si_addr) : -1};
    for (int i = 0; i < depth; ++i)
        report[3 + i] = uintptr_t(frames[i]) - (uintptr_t(frames[i]) != at) - executable_base;
    // What the program printed last is the best clue to how far it got.
    if (ftrylockfile(stdout) == 0) std::fflush(stdout);
    if (!is_cut_off && send(control_socket, report, (3 + depth) * sizeof(int64_t), MSG_NOSIGNAL) > 0) {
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

// The loader takes the watcher only at a program's start, so the program starts again with it.
void restart_with_watcher(int watcher, char** arguments)
{
    Dl_info own;
    if (has_watcher() || dladdr(reinterpret_cast<void*>(&start_tool), &own) == 0 || !is_program_start(own)) return;
    const char* others = std::getenv("LD_PRELOAD");
    const std::string library = "/proc/self/fd/" + std::to_string(watcher);
    if (others != nullptr && others == library) give_up("this program cannot load the watcher that `check` needs");
    setenv("LD_PRELOAD", (others && *others ? library + ":" + others : library).c_str(), 1);
    fcntl(watcher, F_SETFD, 0);
    execv(realpath("/proc/self/exe", nullptr), arguments);
    give_up("this program cannot start again with the watcher that `check` needs");
}

// For a program that was started during a run, by its script or by another of its programs. It gets what the first
// process inherits (host_runtime/user_process/reception.py). Returns false if that run is over.
bool join_run(const char* name, char** arguments)
{
    sockaddr_un address{AF_UNIX, {}};
    const size_t length = strnlen(name, sizeof address.sun_path - 1);
    std::memcpy(address.sun_path + 1, name, length);
    const HeldStandardDescriptors held;
    const int control = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int received[2] = {-1, -1};  // the memory file, and the watcher if there is one
    char byte;
    iovec data{&byte, 1};
    alignas(cmsghdr) char space[CMSG_SPACE(sizeof received)] = {};
    msghdr message{nullptr, 0, &data, 1, space, sizeof space, 0};
    if (connect(control, reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + length) != 0 ||
        recvmsg(control, &message, MSG_CMSG_CLOEXEC) != 1 || message.msg_controllen == 0) {
        close(control);
        return false;
    }
    const cmsghdr* rights = CMSG_FIRSTHDR(&message);
    std::memcpy(received, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    if (received[1] >= 0) {
        restart_with_watcher(received[1], arguments);
        close(received[1]);
    }
    control_socket = control;
    memory_file = received[0];
    return true;
}

char** program_arguments;

// Before the constructors of the program's globals, which may call the runtime.
__attribute__((constructor(101))) void start(int count, char** arguments)
{
    program_arguments = arguments;
    is_in_python = is_loaded_by_python();
    if (!is_in_python && !join_command()) start_tool(count, arguments);
}

}  // namespace

bool join_command()
{
    if (const char* descriptors = std::getenv("SPMD_ASCEND_DESCRIPTORS")) {
        std::sscanf(descriptors, "%d %d", &control_socket, &memory_file);
        unsetenv("SPMD_ASCEND_DESCRIPTORS");
        fcntl(control_socket, F_SETFD, FD_CLOEXEC);
        fcntl(memory_file, F_SETFD, FD_CLOEXEC);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    } else if (const char* run = std::getenv("SPMD_ASCEND_RUN"); run == nullptr) {
        return false;
    } else if (!join_run(run, program_arguments)) {
        give_up("the run that started this program has ended, or is another user's: unset SPMD_ASCEND_RUN");
    }
    prepare_connections();
    dl_iterate_phdr(
        [](dl_phdr_info* executable, size_t, void*) {
            executable_base = executable->dlpi_addr;
            return 1;
        },
        nullptr);
    map_memory();
    watch_signals();
    prepare_threads();
    std::atexit([] {
        if (!has_connected()) return;
        send_pinned_touches();
        tell_outside();
    });
    return true;
}

}  // namespace spmd::shim
