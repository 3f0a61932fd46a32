#include "messages.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

namespace spmd::host {

void send(std::string_view bytes)
{
    while (!bytes.empty()) {
        const ssize_t sent = ::send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) _exit(1);
        if (sent > 0) bytes.remove_prefix(sent);
    }
}

static std::string receive(size_t size)
{
    std::string bytes(size, 0);
    for (size_t done = 0; done < size;) {
        const ssize_t received = read(connection, &bytes[done], size - done);
        if (received == 0 || (received < 0 && errno != EINTR)) _exit(0);
        if (received > 0) done += received;
    }
    return bytes;
}

Request::Request() : buffer(receive(sizeof(int64_t))) { buffer += receive(number()); }

int64_t Request::number()
{
    int64_t value;
    memcpy(&value, &buffer[next], sizeof value);
    next += sizeof value;
    return value;
}

std::string_view Request::bytes()
{
    const size_t size = number();
    next += size;
    return std::string_view(buffer).substr(next - size, size);
}

}  // namespace spmd::host
