// The host's side of <<<...>>> (spmd/abi/launch.h).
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
} thread_local state;

}  // namespace

void spmd_configure(const spmd::LaunchParts* parts) noexcept
{
    if (state.configured_count == int(std::size(state.configured))) give_up("launches are nested too deeply");
    state.configured[state.configured_count++] = *parts;
    state.launched = false;
}

void spmd_launch(const char* kernel, const void* arguments, size_t bytes) noexcept
{
    std::vector<Word> integers;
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
    return call("launch_by_name", {blocks, stream}, out.packed).code;
}

void spmd_launched() noexcept
{
    if (!state.launched) call("launched_host_function");
    state.launched = false;
    --state.configured_count;
}
