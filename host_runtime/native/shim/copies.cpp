// Copies. Only this process can reach its pageable memory, so it does that part itself.
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "connection.h"

using namespace spmd::shim;
using spmd::Transfer;

namespace {

ssize_t write_some(int file, char* bytes, size_t count, off_t at) { return pwrite(file, bytes, count, at); }
ssize_t read_some(int file, char* bytes, size_t count, off_t at) { return pread(file, bytes, count, at); }

struct Rows {
    size_t width, height = 1, target_pitch = 0, source_pitch = 0;
};

// Copies between pageable memory and the memory file. If `writes`, the file is the target.
aclError move_rows(const std::string& name, bool writes, char* pageable, off_t offset, Rows rows)
{
    const size_t own_pitch = writes ? rows.source_pitch : rows.target_pitch;
    const size_t file_pitch = writes ? rows.target_pitch : rows.source_pitch;
    const int file = memory_file_of_last_call();
    for (size_t row = 0; row < rows.height; ++row, pageable += own_pitch, offset += file_pitch) {
        if (transfer_all(writes ? write_some : read_some, file, pageable, rows.width, offset)) continue;
        const int error = errno;
        return call(name + ":transfer_failed", {error, rows.width * rows.height}).code;
    }
    return ACL_SUCCESS;
}

// Mapped memory lies in the memory file in parts. A cluster's GM is not there, and passes through a buffer in parts.
aclError move_in_parts(const std::string& name, bool writes, char* pageable, const void* gm, Rows rows)
{
    Answer part =
        call(name + ":first_part", {gm, writes, rows.width, rows.height, rows.target_pitch, rows.source_pitch});
    for (; part.code == ACL_SUCCESS && part.values[2] != 0; part = call(name + ":next_part")) {
        const auto [start, offset, width, height] = part.values;
        const Rows packed{width, height, writes ? width : rows.target_pitch, writes ? rows.source_pitch : width};
        if (const aclError code = move_rows(name, writes, pageable + start, offset, packed)) return code;
    }
    return part.code;
}

aclError copy(const std::string& name, const std::vector<Word>& words, void* target, const void* source, Rows rows)
{
    const Answer answer = call(name, words);
    const auto transfer = Transfer(answer.values[0]);
    if (transfer == Transfer::Nothing) return answer.code;
    char *to = static_cast<char*>(target), *from = static_cast<char*>(const_cast<void*>(source));
    if (transfer == Transfer::BothPageable) {
        for (size_t row = 0; row < rows.height; ++row) {
            std::memmove(to + row * rows.target_pitch, from + row * rows.source_pitch, rows.width);
        }
        return ACL_SUCCESS;
    }
    const bool writes = transfer == Transfer::WriteTarget || transfer == Transfer::WriteInParts;
    char *pageable = writes ? from : to, *shared = writes ? to : from;
    const bool is_in_parts = transfer == Transfer::WriteInParts || transfer == Transfer::ReadInParts;
    const aclError code = is_in_parts ? move_in_parts(name, writes, pageable, shared, rows)
                                      : move_rows(name, writes, pageable, uintptr_t(shared) - spmd::GM_BASE, rows);
    return writes && code == ACL_SUCCESS ? call(name + ":target_written").code : code;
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
