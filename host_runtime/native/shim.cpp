// Linked into a user's main(): forwards each aclrt call to the Python host runtime (host_runtime/shim_server.py).
//
// A call is [name, [integers], bytes, [return addresses]], and its answer is [code, integer, bytes, output]. Each
// thread has a socket of its own, so one that waits holds up no other. Bulk data goes through the memory file.
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#include "acl/acl.h"
#include "spmd/launch.h"
#include "spmd/msgpack.h"

namespace {

// The host runtime sends this to learn where main() is before it ends the program.
constexpr int WHERE_ARE_YOU = SIGURG;
constexpr int FRAMES = 32;

enum Transfer { NOTHING, WRITE_TARGET, READ_SOURCE, BOTH_PAGEABLE };

int control_socket = -1, memory_file = -1;
uintptr_t executable_base = 0;

[[noreturn]] void give_up(const char* why)
{
    std::fprintf(stderr, "error: %s\n", why);
    _exit(2);
}

bool transfer_all(ssize_t (*move)(int, char*, size_t, off_t), int file, char* bytes, size_t count, off_t offset)
{
    for (size_t done = 0; done < count;) {
        const ssize_t moved = move(file, bytes + done, count - done, offset + done);
        if (moved < 0 && errno == EINTR) continue;
        if (moved <= 0) return false;
        done += moved;
    }
    return true;
}

ssize_t send_some(int socket, char* bytes, size_t count, off_t) { return send(socket, bytes, count, MSG_NOSIGNAL); }
ssize_t receive_some(int socket, char* bytes, size_t count, off_t) { return recv(socket, bytes, count, 0); }
ssize_t write_some(int file, char* bytes, size_t count, off_t at) { return pwrite(file, bytes, count, at); }
ssize_t read_some(int file, char* bytes, size_t count, off_t at) { return pread(file, bytes, count, at); }

int open_connection()
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) give_up("cannot open a socket to the runtime");
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) char space[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = space;
    message.msg_controllen = sizeof space;
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &ends[1], sizeof(int));
    if (sendmsg(control_socket, &message, MSG_NOSIGNAL) != 1) give_up("the host runtime has gone");
    close(ends[1]);
    return ends[0];
}

// Plain data, because the destructors of a program's globals still make calls after those of thread-locals have run.
struct ThreadState {
    int connection;
    spmd::LaunchParts configured[16];  // more than one when a launch's argument itself launches
    int configured_count;
    bool launched;
    char text[4096];
};
thread_local ThreadState state;
pthread_key_t closer;

int connection()
{
    if (state.connection == 0) {
        state.connection = open_connection();
        pthread_setspecific(closer, &state);
    }
    return state.connection;
}

struct Answer {
    aclError code;
    uint64_t value;
    std::string text;
};

Answer call(const char* name, const std::vector<uint64_t>& integers = {}, std::string_view bytes = {})
{
    void* frames[FRAMES];
    const int depth = backtrace(frames, FRAMES);
    spmd::Packer request;
    request.packed.resize(sizeof(uint32_t));
    request.array(4).text(name).integers(integers).bytes(bytes).array(depth);
    for (int i = 0; i < depth; ++i) request.integer(uintptr_t(frames[i]) - 1 - executable_base);
    uint32_t length = request.packed.size() - sizeof length;
    std::memcpy(request.packed.data(), &length, sizeof length);

    std::string packed;
    const int socket = connection();
    const bool answered = transfer_all(send_some, socket, request.packed.data(), request.packed.size(), 0) &&
                          transfer_all(receive_some, socket, reinterpret_cast<char*>(&length), sizeof length, 0);
    packed.resize(length);
    if (!answered || !transfer_all(receive_some, socket, packed.data(), length, 0)) {
        give_up("the host runtime has gone");
    }
    spmd::Unpacker fields(packed);
    fields.array();
    Answer answer{aclError(fields.unsigned_integer()), fields.unsigned_integer(), std::string(fields.bytes())};
    const std::string_view output = fields.bytes();
    std::fwrite(output.data(), 1, output.size(), stdout);
    return answer;
}

uint64_t word(const void* pointer) { return uintptr_t(pointer); }
uint64_t word(int64_t number) { return number; }

// The runtime is given `out` too, so that it can refuse a null one.
template <typename T>
aclError call_for(T* out, const char* name, std::initializer_list<uint64_t> integers = {})
{
    std::vector<uint64_t> all{word(out)};
    all.insert(all.end(), integers);
    const Answer answer = call(name, all);
    if (answer.code == ACL_SUCCESS) *out = T(answer.value);
    return answer.code;
}

const char* call_for_text(const char* name)
{
    const Answer answer = call(name);
    if (answer.text.empty()) return nullptr;
    std::snprintf(state.text, sizeof state.text, "%s", answer.text.c_str());
    return state.text;
}

aclError finish_copy(const Answer& answer, void* target, const void* source, size_t count)
{
    char *to = static_cast<char*>(target), *from = static_cast<char*>(const_cast<void*>(source));
    bool done = true;
    if (answer.value == WRITE_TARGET)
        done = transfer_all(write_some, memory_file, from, count, word(to) - SPMD_GM_BASE);
    if (answer.value == READ_SOURCE) done = transfer_all(read_some, memory_file, to, count, word(from) - SPMD_GM_BASE);
    if (answer.value == BOTH_PAGEABLE) std::memmove(to, from, count);
    return done ? answer.code : call("transfer_failed", {word(errno), count}).code;
}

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
    send(control_socket, report, (2 + depth) * sizeof(int64_t), MSG_NOSIGNAL);
    if (number != WHERE_ARE_YOU) raise(number);
}

void map_memory()
{
    // GM is reserved but cannot be touched: on hardware, too, host code cannot reach it.
    char* gm = reinterpret_cast<char*>(SPMD_GM_BASE);
    char* pinned = gm + SPMD_GM_SPAN;
    if (mmap(gm, SPMD_GM_SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != gm ||
        mmap(pinned, SPMD_PINNED_SPAN, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file, SPMD_GM_SPAN) != pinned) {
        give_up("cannot reserve address space for device memory");
    }
    madvise(gm, SPMD_GM_SPAN + SPMD_PINNED_SPAN, MADV_DONTDUMP);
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

// Before the constructors of the program's globals, which may call the runtime.
__attribute__((constructor(101))) void start()
{
    const char* descriptors = std::getenv("SPMD_ASCEND_DESCRIPTORS");
    if (descriptors == nullptr || std::sscanf(descriptors, "%d %d", &control_socket, &memory_file) != 2) {
        give_up("this program runs only under `spmd-ascend run`");
    }
    unsetenv("SPMD_ASCEND_DESCRIPTORS");
    fcntl(control_socket, F_SETFD, FD_CLOEXEC);
    fcntl(memory_file, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_key_create(&closer, [](void*) {
        close(state.connection);
        state.connection = 0;
    });
    pthread_atfork(nullptr, nullptr, [] { state.connection = 0; });
    dl_iterate_phdr(
        [](dl_phdr_info* executable, size_t, void*) {
            executable_base = executable->dlpi_addr;
            return 1;
        },
        nullptr);
    map_memory();
    watch_signals();
}

}  // namespace

void spmd_configure(const spmd::LaunchParts* parts) noexcept
{
    if (state.configured_count == int(std::size(state.configured))) give_up("launches are nested too deeply");
    state.configured[state.configured_count++] = *parts;
    state.launched = false;
}

void spmd_launch(const char* kernel, const void* arguments, size_t bytes) noexcept
{
    std::vector<uint64_t> integers;
    if (state.configured_count > 0) {
        const spmd::LaunchParts& parts = state.configured[state.configured_count - 1];
        integers.push_back(parts.third_is_stream);
        for (uint32_t i = 0; i < parts.count; ++i)
            integers.insert(integers.end(), parts.values[i], parts.values[i] + 3);
    }
    std::string payload(kernel, std::strlen(kernel) + 1);
    call("launch", integers, payload.append(static_cast<const char*>(arguments), bytes));
    state.launched = true;
}

void spmd_launched() noexcept
{
    if (!state.launched) call("launched_host_function");
    state.launched = false;
    --state.configured_count;
}

aclError aclInit(const char*) { return call("aclInit").code; }
aclError aclFinalize() { return call("aclFinalize").code; }
const char* aclGetRecentErrMsg() { return call_for_text("aclGetRecentErrMsg"); }
aclError aclrtGetLastError(aclrtLastErrLevel) { return call("aclrtGetLastError").value; }
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return call("aclrtPeekAtLastError").value; }

aclError aclrtSetDevice(int32_t device) { return call("aclrtSetDevice", {word(device)}).code; }
aclError aclrtResetDevice(int32_t device) { return call("aclrtResetDevice", {word(device)}).code; }
aclError aclrtGetDevice(int32_t* device) { return call_for(device, "aclrtGetDevice"); }
aclError aclrtGetDeviceCount(uint32_t* count) { return call_for(count, "aclrtGetDeviceCount"); }

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value)
{
    return call_for(value, "aclrtGetDeviceInfo", {word(device), word(attribute)});
}

const char* aclrtGetSocName()
{
    static const std::string& name = *new std::string(call("aclrtGetSocName").text);
    return name.c_str();
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device)
{
    return call_for(context, "aclrtCreateContext", {word(device)});
}

aclError aclrtDestroyContext(aclrtContext context) { return call("aclrtDestroyContext", {word(context)}).code; }
aclError aclrtSetCurrentContext(aclrtContext context) { return call("aclrtSetCurrentContext", {word(context)}).code; }
aclError aclrtGetCurrentContext(aclrtContext* context) { return call_for(context, "aclrtGetCurrentContext"); }

aclError aclrtCreateStream(aclrtStream* stream) { return call_for(stream, "aclrtCreateStream"); }
aclError aclrtDestroyStream(aclrtStream stream) { return call("aclrtDestroyStream", {word(stream)}).code; }

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status)
{
    return call_for(status, "aclrtStreamQuery", {word(stream)});
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return call("aclrtSynchronizeStream", {word(stream)}).code; }

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout)
{
    return call("aclrtSynchronizeStreamWithTimeout", {word(stream), word(timeout)}).code;
}

aclError aclrtSynchronizeDevice() { return call("aclrtSynchronizeDevice").code; }

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout)
{
    return call("aclrtSynchronizeDeviceWithTimeout", {word(timeout)}).code;
}

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy)
{
    return call_for(pointer, "aclrtMalloc", {size});
}

aclError aclrtFree(void* pointer) { return call("aclrtFree", {word(pointer)}).code; }
aclError aclrtMallocHost(void** pointer, size_t size) { return call_for(pointer, "aclrtMallocHost", {size}); }
aclError aclrtFreeHost(void* pointer) { return call("aclrtFreeHost", {word(pointer)}).code; }

aclError aclrtMemcpy(void* target, size_t room, const void* source, size_t count, aclrtMemcpyKind kind)
{
    const Answer answer = call("aclrtMemcpy", {word(target), room, word(source), count, word(kind)});
    return finish_copy(answer, target, source, count);
}

aclError aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream)
{
    const Answer answer = call("aclrtMemcpyAsync", {word(target), room, word(source), count, word(kind), word(stream)});
    return finish_copy(answer, target, source, count);
}

aclError aclrtMemset(void* target, size_t room, int32_t value, size_t count)
{
    return call("aclrtMemset", {word(target), room, word(value), count}).code;
}

aclError aclrtMemsetAsync(void* target, size_t room, int32_t value, size_t count, aclrtStream stream)
{
    return call("aclrtMemsetAsync", {word(target), room, word(value), count, word(stream)}).code;
}

aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, static_cast<_Float16>(value)); }
float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(_Float16, value); }
