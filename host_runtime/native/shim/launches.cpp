// The host's side of <<<...>>> (spmd/abi/launch.h), and of the launches that need the program's own memory.
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "acl/launch_by_name.h"
#include "connection.h"
#include "spmd/abi/launch.h"
#include "spmd/abi/msgpack.h"

using namespace spmd::shim;

namespace {

struct {
    spmd::LaunchParts configured[16];  // more than one when a launch's argument itself launches
    int configured_count;
    bool launched;
    aclError code;
} thread_local state;

// That of the kernel whose stub is there, or nothing. It may be a handle, so it is read in a way that cannot fault.
std::string key_of_kernel(const void* stub)
{
    struct {
        char key[spmd::KERNEL_KEY_BYTES];
        uint64_t mark;
    } front{};
    const iovec into{&front, sizeof front}, from{reinterpret_cast<void*>(uintptr_t(stub) - sizeof front), sizeof front};
    process_vm_readv(getpid(), &into, 1, &from, 1, 0);
    return front.mark == spmd::KERNEL_MARK ? std::string(front.key, strnlen(front.key, sizeof front.key)) : "";
}

}  // namespace

void spmd_configure(const spmd::LaunchParts* parts) noexcept
{
    if (state.configured_count == int(std::size(state.configured))) give_up("launches are nested too deeply");
    state.configured[state.configured_count++] = *parts;
    state.launched = false;
}

void spmd_launch(const char* kernel, const void* arguments, size_t size) noexcept
{
    std::vector<Word> words{text(kernel), Word(std::string_view(static_cast<const char*>(arguments), size))};
    if (state.configured_count > 0) {
        const spmd::LaunchParts& parts = state.configured[state.configured_count - 1];
        words.push_back(parts.third_is_stream);
        for (uint32_t i = 0; i < parts.count; ++i) words.insert(words.end(), parts.values[i], parts.values[i] + 3);
    }
    state.code = call("launch", words).code;
    state.launched = true;
}

aclError spmd_launch_by_name(const char* kernel, uint32_t blocks, aclrtStream stream,
                             const spmd::NamedArgument* arguments, size_t count)
{
    spmd::Packer out;
    out.array(2).text(kernel).array(count);
    for (const spmd::NamedArgument* argument = arguments; argument < arguments + count; ++argument) {
        uint64_t real;
        std::memcpy(&real, &argument->real, sizeof real);
        const bool is_readable = argument->object != nullptr && !spmd::in_gm(argument->object);
        out.array(3).unsigned_integer(argument->word).unsigned_integer(real);
        out.bytes({static_cast<const char*>(argument->object), is_readable ? argument->bytes : 0});
    }
    return call("launch_by_name", {blocks, stream, Word(out.packed)}).code;
}

uint32_t spmd_launched() noexcept
{
    if (!state.launched) state.code = call("launched_host_function").code;
    state.launched = false;
    --state.configured_count;
    return state.code;
}

aclError aclrtBinaryLoadFromFile(const char* binPath, aclrtBinaryLoadOptions*, aclrtBinHandle* binHandle)
{
    const int file = open(binPath ? binPath : "", O_RDONLY | O_CLOEXEC | O_NONBLOCK), error = errno;
    const aclError code = call_for(__func__, {file, text(binPath), error}, binHandle);
    close(file);
    return code;
}

aclError aclrtGetFuncBySymbol(const void* symbol, aclrtFuncHandle* funcHandle)
{
    return call_for(__func__, {Word(key_of_kernel(symbol))}, funcHandle);
}

aclError aclrtLaunchKernelWithArgsArray(void* func, uint32_t numBlocks, aclrtStream stream, aclrtLaunchKernelCfg* cfg,
                                        void** args)
{
    if (!key_of_kernel(func).empty()) {
        if (const aclError code = aclrtGetFuncBySymbol(func, &func)) return code;
    }
    const Answer sizes = call("aclrtLaunchKernelWithArgsArray:parameter_sizes", {func});
    if (sizes.code != ACL_SUCCESS) return sizes.code;
    std::vector<Word> values;
    for (size_t i = 0; args != nullptr && i < sizes.text.size() / sizeof(uint64_t); ++i) {
        uint64_t size;
        std::memcpy(&size, sizes.text.data() + i * sizeof size, sizeof size);
        values.push_back(bytes(args[i], size));
    }
    return call(__func__, {func, numBlocks, stream, fields(cfg), Word(std::move(values))}).code;
}
