// The process that runs the functions of a host side, one for each request.
//
// Its arguments are the socket, the id of Python's process, the capacity for tiling data, the limit on memory, and the
// four figures of spmd_platform.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <map>

#include "process.h"
#include "register/op_impl_registry.h"

namespace spmd::host {
namespace {

enum Task { INFER_TYPES, INFER_SHAPES, INFER_LARGEST_SHAPES, TILE, DEMANGLE };
enum Argument { SOCKET = 1, PARENT, TILING_CAPACITY, MEMORY_LIMIT, ARCH, CORES, UB_BYTES, GM_BYTES };

char** arguments;

uint64_t argument(Argument which) { return strtoull(arguments[which], nullptr, 10); }

// The kernel's own signal for this would come when the thread that started us ends, though Python goes on.
void* end_with_parent(void*)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    pollfd hang_up = {connection, POLLRDHUP, 0};
    while (poll(&hang_up, 1, 1000) <= 0 && uint64_t(getppid()) == argument(PARENT)) {
    }
    _exit(0);
}

void lower_limit(int resource, rlim_t most)
{
    rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = std::min(limit.rlim_cur, most);
    setrlimit(resource, &limit);
}

// It runs before the user's static variables are made, as those may crash, print or ask about the chip.
__attribute__((constructor(102))) void start(int, char** given)
{
    arguments = given;
    connection = int(argument(SOCKET));
    setvbuf(stdout, nullptr, _IONBF, 0);
    report_endings();

    // Or an endless recursion or loop could take all the machine's memory.
    lower_limit(RLIMIT_STACK, 64 << 20);
    lower_limit(RLIMIT_DATA, argument(MEMORY_LIMIT));

    pthread_t thread;
    pthread_create(&thread, nullptr, end_with_parent, nullptr);
}

// Inaccessible pages follow it, so a write beyond it is a crash at its line.
char* tiling_buffer()
{
    static char* const buffer = [] {
        const size_t capacity = argument(TILING_CAPACITY);
        void* const start = mmap(nullptr, 2 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(start, capacity, PROT_READ | PROT_WRITE);
        return static_cast<char*>(start);
    }();
    return buffer;
}

template <typename Function>
Packed outcome(const char* name, Function function, ge::graphStatus status, const Packed& result)
{
    return Packed::map({
        {"function", name},
        {"address", uintptr_t(function)},
        {"status", status},
        {"errors", take_errors()},
        {"failures", take_failures()},
        {"key_mistake", take_key_mistake()},
        {"result", result},
    });
}

Packed not_registered() { return Packed::map({{"function", {}}}); }

Packed describe_shape(const gert::Shape* shape)
{
    if (!shape || shape->spmd_is_blank()) return {};
    std::vector<int64_t> dims(std::min(shape->GetDimNum(), gert::Shape::kMaxDimNum + 1));
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = shape->GetDim(axis);
    return dims;
}

Packed infer_types(gert::ComputeNodeInfo& node, const Implementation& functions)
{
    if (!functions.infer_types) return not_registered();
    gert::InferDataTypeContext context(node);
    const ge::graphStatus status = functions.infer_types(&context);
    return outcome("type inference", functions.infer_types, status, context.spmd_types);
}

Packed infer_shapes(gert::ComputeNodeInfo& node, const Implementation& functions)
{
    if (!functions.infer_shapes) return not_registered();
    gert::InferShapeContext context(node);
    const ge::graphStatus status = functions.infer_shapes(&context);
    const Packed shapes = Packed::list(context.spmd_shapes, [](const auto& shape) { return describe_shape(&shape); });
    return outcome("shape inference", functions.infer_shapes, status, shapes);
}

Packed infer_largest_shapes(gert::ComputeNodeInfo& node, const Implementation& functions)
{
    if (!functions.infer_ranges) return not_registered();
    gert::InferShapeRangeContext context(node);
    const ge::graphStatus status = functions.infer_ranges(&context);
    std::vector<Packed> shapes;
    for (size_t index = 0; index < node.GetOutputsNum(); ++index) {
        shapes.push_back(describe_shape(context.GetOutputShapeRange(index)->GetMax()));
    }
    return outcome("inference of shape ranges", functions.infer_ranges, status, shapes);
}

Packed describe_tiling(const gert::TilingContext::Settings& set, const gert::TilingData& data)
{
    const char* const bytes = static_cast<const char*>(data.GetData());
    const bool is_all_zeros = bytes[0] == 0 && memcmp(bytes, bytes + 1, data.GetCapacity() - 1) == 0;
    return Packed::map({
        {"blocks", set.blocks},
        {"key", set.key},
        {"size", data.GetDataSize()},
        {"data", Packed::binary(bytes, std::min(data.GetDataSize(), data.GetCapacity()))},
        {"is_written", !is_all_zeros},
        {"workspaces", std::vector<size_t>(set.workspaces, set.workspaces + set.workspace_count)},
        {"ub_bytes", set.ub_bytes},
        {"schedule_mode", set.schedule_mode},
    });
}

Packed tile(gert::ComputeNodeInfo& node, const Implementation& functions)
{
    static fe::PlatFormInfos platform;
    static std::map<std::string, void*> compile_infos;
    if (!functions.tile) return not_registered();

    if (compile_infos.count(node.spmd_type) == 0) {
        void* const compile_info = functions.new_compile_info ? functions.new_compile_info() : nullptr;
        gert::TilingParseContext context(node, platform, compile_info);
        const ge::graphStatus status = functions.parse ? functions.parse(&context) : ge::GRAPH_SUCCESS;
        const Packed parsed = outcome("TilingParse", functions.parse, status, {});
        if (status != ge::GRAPH_SUCCESS) return parsed;
        compile_infos[node.spmd_type] = compile_info;
    }

    const size_t capacity = argument(TILING_CAPACITY);
    gert::TilingData data(memset(tiling_buffer(), 0, capacity), capacity);
    gert::TilingContext context(node, platform, compile_infos[node.spmd_type], data);
    const ge::graphStatus status = functions.tile(&context);
    end_mirrors();
    return outcome("tiling", functions.tile, status, describe_tiling(context.spmd_settings, data));
}

Packed answer(Request& request)
{
    const int64_t task = request.number();
    if (task == DEMANGLE) return Packed::map({{"name", demangled(std::string(request.bytes()).c_str())}});
    Call call(request);
    const Implementation& functions = implementation_of(call.node.spmd_type);
    if (task == INFER_TYPES) return infer_types(call.node, functions);
    if (task == INFER_SHAPES) return infer_shapes(call.node, functions);
    if (task == INFER_LARGEST_SHAPES) return infer_largest_shapes(call.node, functions);
    return tile(call.node, functions);
}

}  // namespace
}  // namespace spmd::host

extern "C" void spmd_platform(uint32_t* arch, uint32_t* cores, uint64_t* ub_bytes, uint64_t* gm_bytes)
{
    using namespace spmd::host;
    *arch = uint32_t(argument(ARCH));
    *cores = uint32_t(argument(CORES));
    *ub_bytes = argument(UB_BYTES);
    *gm_bytes = argument(GM_BYTES);
}

// It first says what is registered, and where the tiling data will lie.
int main()
{
    using namespace spmd::host;
    send(Packed::map({{"registered", describe_registrations()}, {"tiling_buffer", uintptr_t(tiling_buffer())}}).text);
    take_errors();
    take_failures();
    for (;;) {
        Request request;
        send(answer(request).text);
    }
}
