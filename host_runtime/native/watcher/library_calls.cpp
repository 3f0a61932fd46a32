// The functions of the C library that take a buffer. Each reports all of it, and then uses the second mapping.
//
// So a system call never fails with EFAULT on a watched page, and a long copy is not single-stepped.
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "internals.h"

namespace spmd::watcher {
namespace {

// Reports a buffer as written, or as read if it is const. Returns the address that the real function must use.
template <typename Byte>
Byte* use(Byte* buffer, size_t bytes)
{
    if (!is_watched(uintptr_t(buffer))) return buffer;
    note_buffer(uintptr_t(buffer), bytes, !std::is_const_v<Byte>);
    return reinterpret_cast<Byte*>(uintptr_t(buffer) + distance_to_open);
}

// The same for a list of buffers. It allocates only if one of them is pinned.
template <typename Byte>
class Buffers {
public:
    Buffers(const iovec* given, size_t count) : given(given)
    {
        const auto is_pinned = [](const iovec& buffer) { return is_watched(uintptr_t(buffer.iov_base)); };
        if (given == nullptr || count > IOV_MAX || std::none_of(given, given + count, is_pinned)) return;
        moved.assign(given, given + count);
        for (iovec& buffer : moved) buffer.iov_base = const_cast<void*>(use<Byte>(buffer.iov_base, buffer.iov_len));
    }

    operator iovec*() { return moved.empty() ? const_cast<iovec*>(given) : moved.data(); }

private:
    const iovec* given;
    std::vector<iovec> moved;
};

using Sources = Buffers<const void>;
using Destinations = Buffers<void>;

}  // namespace
}  // namespace spmd::watcher

using namespace spmd::watcher;

// `arguments` are those of the real function. The names with _chk are what _FORTIFY_SOURCE calls.
#define SPMD_WRAP(Result, name, parameters, arguments) \
    extern "C" Result name parameters { return SPMD_REAL(name) arguments; }

// These return their destination, which must be the address that the program gave.
#define SPMD_WRAP_FILL(name, parameters, arguments) \
    extern "C" void* name parameters noexcept       \
    {                                               \
        SPMD_REAL(name) arguments;                  \
        return to;                                  \
    }

// clang-format off
SPMD_WRAP_FILL(memcpy, (void* to, const void* from, size_t n), (use(to, n), use(from, n), n))
SPMD_WRAP_FILL(memmove, (void* to, const void* from, size_t n), (use(to, n), use(from, n), n))
SPMD_WRAP_FILL(memset, (void* to, int byte, size_t n), (use(to, n), byte, n))
SPMD_WRAP_FILL(__memcpy_chk, (void* to, const void* from, size_t n, size_t room), (use(to, n), use(from, n), n, room))
SPMD_WRAP_FILL(__memmove_chk, (void* to, const void* from, size_t n, size_t room), (use(to, n), use(from, n), n, room))
SPMD_WRAP_FILL(__memset_chk, (void* to, int byte, size_t n, size_t room), (use(to, n), byte, n, room))
SPMD_WRAP(int, memcmp, (const void* a, const void* b, size_t n) noexcept, (use(a, n), use(b, n), n))
SPMD_WRAP(int, bcmp, (const void* a, const void* b, size_t n) noexcept, (use(a, n), use(b, n), n))
SPMD_WRAP(int, __memcmpeq, (const void* a, const void* b, size_t n) noexcept, (use(a, n), use(b, n), n))

SPMD_WRAP(size_t, fread, (void* to, size_t size, size_t n, FILE* file), (use(to, size * n), size, n, file))
SPMD_WRAP(size_t, __fread_chk, (void* to, size_t room, size_t size, size_t n, FILE* file),
          (use(to, size * n), room, size, n, file))
SPMD_WRAP(size_t, fwrite, (const void* from, size_t size, size_t n, FILE* file), (use(from, size * n), size, n, file))
SPMD_WRAP(size_t, fread_unlocked, (void* to, size_t size, size_t n, FILE* file), (use(to, size * n), size, n, file))
SPMD_WRAP(size_t, __fread_unlocked_chk, (void* to, size_t room, size_t size, size_t n, FILE* file),
          (use(to, size * n), room, size, n, file))
SPMD_WRAP(size_t, fwrite_unlocked, (const void* from, size_t size, size_t n, FILE* file),
          (use(from, size * n), size, n, file))

SPMD_WRAP(ssize_t, read, (int fd, void* to, size_t n), (fd, use(to, n), n))
SPMD_WRAP(ssize_t, __read_chk, (int fd, void* to, size_t n, size_t room), (fd, use(to, n), n, room))
SPMD_WRAP(ssize_t, write, (int fd, const void* from, size_t n), (fd, use(from, n), n))
SPMD_WRAP(ssize_t, readv, (int fd, const iovec* to, int n), (fd, Destinations(to, n), n))
SPMD_WRAP(ssize_t, writev, (int fd, const iovec* from, int n), (fd, Sources(from, n), n))
SPMD_WRAP(ssize_t, pread, (int fd, void* to, size_t n, off_t at), (fd, use(to, n), n, at))
SPMD_WRAP(ssize_t, __pread_chk, (int fd, void* to, size_t n, off_t at, size_t room), (fd, use(to, n), n, at, room))
SPMD_WRAP(ssize_t, pwrite, (int fd, const void* from, size_t n, off_t at), (fd, use(from, n), n, at))
SPMD_WRAP(ssize_t, preadv, (int fd, const iovec* to, int n, off_t at), (fd, Destinations(to, n), n, at))
SPMD_WRAP(ssize_t, pwritev, (int fd, const iovec* from, int n, off_t at), (fd, Sources(from, n), n, at))
SPMD_WRAP(ssize_t, preadv2, (int fd, const iovec* to, int n, off_t at, int flags),
          (fd, Destinations(to, n), n, at, flags))
SPMD_WRAP(ssize_t, pwritev2, (int fd, const iovec* from, int n, off_t at, int flags),
          (fd, Sources(from, n), n, at, flags))
SPMD_WRAP(ssize_t, pread64, (int fd, void* to, size_t n, off_t at), (fd, use(to, n), n, at))
SPMD_WRAP(ssize_t, __pread64_chk, (int fd, void* to, size_t n, off_t at, size_t room), (fd, use(to, n), n, at, room))
SPMD_WRAP(ssize_t, pwrite64, (int fd, const void* from, size_t n, off_t at), (fd, use(from, n), n, at))
SPMD_WRAP(ssize_t, preadv64, (int fd, const iovec* to, int n, off_t at), (fd, Destinations(to, n), n, at))
SPMD_WRAP(ssize_t, pwritev64, (int fd, const iovec* from, int n, off_t at), (fd, Sources(from, n), n, at))
SPMD_WRAP(ssize_t, preadv64v2, (int fd, const iovec* to, int n, off_t at, int flags),
          (fd, Destinations(to, n), n, at, flags))
SPMD_WRAP(ssize_t, pwritev64v2, (int fd, const iovec* from, int n, off_t at, int flags),
          (fd, Sources(from, n), n, at, flags))
SPMD_WRAP(ssize_t, getrandom, (void* to, size_t n, unsigned flags), (use(to, n), n, flags))

SPMD_WRAP(ssize_t, recv, (int fd, void* to, size_t n, int flags), (fd, use(to, n), n, flags))
SPMD_WRAP(ssize_t, __recv_chk, (int fd, void* to, size_t n, size_t room, int flags), (fd, use(to, n), n, room, flags))
SPMD_WRAP(ssize_t, recvfrom, (int fd, void* to, size_t n, int flags, sockaddr* peer, socklen_t* size),
          (fd, use(to, n), n, flags, peer, size))
SPMD_WRAP(ssize_t, __recvfrom_chk, (int fd, void* to, size_t n, size_t room, int flags, sockaddr* peer, socklen_t* size),
          (fd, use(to, n), n, room, flags, peer, size))
SPMD_WRAP(ssize_t, send, (int fd, const void* from, size_t n, int flags), (fd, use(from, n), n, flags))
SPMD_WRAP(ssize_t, sendto, (int fd, const void* from, size_t n, int flags, const sockaddr* peer, socklen_t size),
          (fd, use(from, n), n, flags, peer, size))
// clang-format on

extern "C" ssize_t sendmsg(int fd, const msghdr* given, int flags)
{
    msghdr message = *given;
    Sources buffers(given->msg_iov, given->msg_iovlen);
    message.msg_iov = buffers;
    return SPMD_REAL(sendmsg)(fd, &message, flags);
}

extern "C" ssize_t recvmsg(int fd, msghdr* message, int flags)
{
    Destinations buffers(message->msg_iov, message->msg_iovlen);
    iovec* const given = std::exchange(message->msg_iov, buffers);
    const ssize_t received = SPMD_REAL(recvmsg)(fd, message, flags);
    message->msg_iov = given;
    return received;
}
