#include "connection.h"

#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "spmd/abi/msgpack.h"

namespace spmd::shim {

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

namespace {

ssize_t send_some(int socket, char* bytes, size_t count, off_t) { return send(socket, bytes, count, MSG_NOSIGNAL); }
ssize_t receive_some(int socket, char* bytes, size_t count, off_t) { return recv(socket, bytes, count, 0); }

[[noreturn]] void lose_runtime()
{
    const bool was_closed = errno == EBADF || errno == ENOTSOCK;
    give_up(was_closed ? "the program has closed a descriptor that it did not open, and which the runtime needs"
                       : "the host runtime has gone");
}

void open_socket_pair(int (&ends)[2])
{
    const HeldStandardDescriptors held;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        give_up(errno == EMFILE ? "there are too few file descriptors to reach the runtime: raise `ulimit -n`"
                                : "cannot open a socket to the runtime");
    }
}

// A life line stays open until the process ends, and so tells the host runtime of that.
int open_connection(bool is_life_line)
{
    if (control_socket < 0)
        give_up("this program loads its kernels itself: start it with `spmd-ascend run PROGRAM LIBRARY`");
    int ends[2];
    open_socket_pair(ends);
    char byte = is_life_line;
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
    if (sendmsg(control_socket, &message, MSG_NOSIGNAL) != 1) lose_runtime();
    close(ends[1]);
    return ends[0];
}

void pack(Packer& out, const Word& word)
{
    if (word.kind == Word::LIST) {
        out.array(word.items.size());
        for (const Word& item : word.items) pack(out, item);
    } else if (word.kind == Word::BYTES) {
        out.bytes(word.content);
    } else if (word.kind == Word::SIGNED) {
        out.integer(word.bits);
    } else {
        out.unsigned_integer(word.bits);
    }
}

std::string ask_over(int socket, std::string& request)
{
    uint32_t length = request.size();
    request.insert(0, reinterpret_cast<char*>(&length), sizeof length);
    errno = 0;
    const bool answered = transfer_all(send_some, socket, request.data(), request.size(), 0) &&
                          transfer_all(receive_some, socket, reinterpret_cast<char*>(&length), sizeof length, 0);
    std::string packed(length, '\0');
    if (!answered || !transfer_all(receive_some, socket, packed.data(), length, 0)) lose_runtime();
    return packed;
}

// Python is asked directly, and has no socket.
Answer ask(int socket, const std::string& name, const std::vector<Word>& words, const std::vector<int64_t>& state)
{
    const InsideShim inside;
    void* frames[FRAMES];
    const int depth = backtrace(frames, FRAMES);
    Packer request;
    request.array(4).text(name).array(words.size());
    for (const Word& word : words) pack(request, word);
    request.array(depth);
    for (int i = 0; i < depth; ++i) request.integer(uintptr_t(frames[i]) - 1 - executable_base);
    request.integers(state);

    const std::string packed = is_in_python ? ask_python(name, request.packed) : ask_over(socket, request.packed);
    Unpacker fields(packed);
    fields.array();
    Answer answer{aclError(fields.unsigned_integer()), {}, {}};
    for (size_t i = 0, count = fields.array(); i < count; ++i) answer.values[i] = fields.unsigned_integer();
    answer.text = fields.bytes();
    const std::string_view output = fields.bytes();
    std::fwrite(output.data(), 1, output.size(), stdout);
    note_time(fields.unsigned_integer());
    return answer;
}

std::atomic<bool> has_begun_to_connect, is_connected;
int life_line = -1;

void connect_process()
{
    static std::mutex mutex;
    has_begun_to_connect = true;
    const std::lock_guard lock(mutex);
    if (is_connected) return;
    life_line = open_connection(true);
    const Answer answer = ask(life_line, ":start", {text(std::getenv("ASCEND_RT_VISIBLE_DEVICES"))}, {});
    if (answer.code != ACL_SUCCESS) give_up("this program's kernels cannot be built for the run that has started it");
    follows_threads = answer.values[0] != 0;
    is_connected = true;
}

// Plain data, because the destructors of a program's globals still make calls after those of thread-locals have run.
thread_local int own_connection;
pthread_key_t closer;

int connection()
{
    if (own_connection == 0) {
        connect_process();
        own_connection = open_connection(false);
        pthread_setspecific(closer, &own_connection);
    }
    return own_connection;
}

// As on hardware, a child may start a runtime of its own, but cannot go on with its parent's.
void after_fork()
{
    own_connection = 0;
    forget_other_threads();
    if (!has_begun_to_connect) return;
    close(std::exchange(life_line, -1));
    is_cut_off = true;
    mmap(reinterpret_cast<char*>(PINNED_BASE), PINNED_SPAN, PROT_READ | PROT_WRITE,
         MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, memory_file, GM_SPAN);
}

Answer refuse_in_child()
{
    static std::atomic<bool> has_said;
    if (!has_said.exchange(true)) std::fputs("error: a forked child cannot use its parent's runtime\n", stderr);
    return {ACL_ERROR_RT_CONTEXT_NULL, {}, {}};
}

}  // namespace

HeldStandardDescriptors::HeldStandardDescriptors()
{
    do stand_ins.push_back(open("/", O_PATH | O_CLOEXEC));
    while (stand_ins.back() >= 0 && stand_ins.back() <= STDERR_FILENO);
}

HeldStandardDescriptors::~HeldStandardDescriptors()
{
    for (const int stand_in : stand_ins) close(stand_in);
}

void prepare_connections()
{
    pthread_key_create(&closer, [](void*) {
        close(own_connection);
        own_connection = 0;
    });
    pthread_atfork(nullptr, nullptr, after_fork);
}

bool has_connected() { return is_connected && !is_cut_off; }

Answer call(const std::string& name, const std::vector<Word>& words)
{
    if (is_cut_off) return refuse_in_child();
    send_pinned_touches();
    Answer answer = exchange(name, words);
    while (uint32_t(answer.code) == UPCALL) {
        const auto [function, stream, state, argument] = answer.values;
        reinterpret_cast<aclrtStreamStateCallback>(function)(aclrtStream(stream), aclrtStreamState(state),
                                                             reinterpret_cast<void*>(argument));
        answer = ask(connection(), ":upcall_returned", {}, {});
    }
    update_watcher();
    return answer;
}

Answer exchange(const std::string& name, const std::vector<Word>& words)
{
    if (is_cut_off) return refuse_in_child();
    const InsideShim inside;
    if (is_in_python && connect_to_python()) return ask(-1, name, words, {});
    return ask(connection(), name, words, take_thread_state());
}

aclError call_for_text(const char* name, const std::vector<Word>& words, char* result, size_t room)
{
    if (result == nullptr) return call(std::string(name) + ":null_result").code;
    const Answer answer = call(name, words);
    if (answer.code == ACL_SUCCESS) std::snprintf(result, room, "%s", answer.text.c_str());
    return answer.code;
}

}  // namespace spmd::shim
