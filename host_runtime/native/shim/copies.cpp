// Copies. Only this process can reach its pageable memory, so it does that part itself.
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "connection.h"

using namespace spmd::shim;

namespace {

enum Transfer { NOTHING, WRITE_TARGET, READ_SOURCE, BOTH_PAGEABLE };

ssize_t write_some(int file, char* bytes, size_t count, off_t at) { return pwrite(file, bytes, count, at); }
ssize_t read_some(int file, char* bytes, size_t count, off_t at) { return pread(file, bytes, count, at); }

struct Rows {
    size_t width, height = 1, target_pitch = 0, source_pitch = 0;
};

aclError copy(const char* name, const std::vector<Word>& words, void* target, const void* source, Rows rows)
{
    const Answer answer = call(name, words);
    const uint64_t transfer = answer.values[0];
    if (transfer == NOTHING) return answer.code;
    char *to = static_cast<char*>(target), *from = static_cast<char*>(const_cast<void*>(source));
    bool done = true;
    for (size_t row = 0; row < rows.height && done; ++row, to += rows.target_pitch, from += rows.source_pitch) {
        if (transfer == WRITE_TARGET) {
            done = transfer_all(write_some, memory_file, from, rows.width, uintptr_t(to) - SPMD_GM_BASE);
        } else if (transfer == READ_SOURCE) {
            done = transfer_all(read_some, memory_file, to, rows.width, uintptr_t(from) - SPMD_GM_BASE);
        } else {
            std::memmove(to, from, rows.width);
        }
    }
    const int error = errno;
    if (!done) return call(std::string(name) + ":transfer_failed", {error, rows.width * rows.height}).code;
    return transfer == WRITE_TARGET ? call(std::string(name) + ":target_written").code : ACL_SUCCESS;
}

}  // namespace

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind)
{
    return copy(__func__, {dst, destMax, src, count, kind}, dst, src, {count});
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream)
{
    return copy(__func__, {dst, destMax, src, count, kind, stream}, dst, src, {count});
}

aclError aclrtMemcpy2d(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                       aclrtMemcpyKind kind)
{
    return copy(__func__, {dst, dpitch, src, spitch, width, height, kind}, dst, src, {width, height, dpitch, spitch});
}

aclError aclrtMemcpy2dAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                            aclrtMemcpyKind kind, aclrtStream stream)
{
    return copy(__func__, {dst, dpitch, src, spitch, width, height, kind, stream}, dst, src,
                {width, height, dpitch, spitch});
}
