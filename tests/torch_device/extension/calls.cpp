// An extension with no kernel of its own. It uses torch_npu's C++ names, and calls examples/Lerp as projects' macros
// do: through dlopen, with a workspace whose tensor dies before the launch.
#include <dlfcn.h>
#include <torch/library.h>

#include "aclnn/acl_meta.h"
#include "third_party/acl/inc/acl/acl_rt.h"
#include "torch_npu/csrc/core/npu/NPUEvent.h"
#include "torch_npu/csrc/framework/OpCommand.h"

namespace {

using at_npu::native::OpCommand;
using at_npu::native::OpPreparation;

template <typename Result, typename... Arguments>
Result call(const char* name, Arguments... arguments)
{
    static void* const library = dlopen("libcust_opapi.so", RTLD_LAZY);
    void* function = library ? dlsym(library, name) : nullptr;
    TORCH_CHECK(function, name, " was not found");
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

aclTensor* described(const at::Tensor& tensor)
{
    const int64_t stored = tensor.storage().nbytes() / tensor.itemsize();
    return call<aclTensor*>("aclCreateTensor", tensor.sizes().data(), tensor.dim(), ACL_FLOAT, tensor.strides().data(),
                            tensor.storage_offset(), ACL_FORMAT_ND, &stored, uint64_t{1}, tensor.storage().data());
}

void lerp(const at::Tensor& start, const at::Tensor& end, double weight, const at::Tensor& out)
{
    const c10_npu::OptionalNPUGuard on_its_device(start.device());
    aclTensor* const tensors[] = {described(start), described(end), described(out)};
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    NPU_CHECK_ERROR(
        call<int>("aclnnLerpGetWorkspaceSize", tensors[0], tensors[1], weight, tensors[2], &size, &executor));
    void* workspace = OpPreparation::unsafe_empty_workspace(size).data_ptr();
    const aclrtStream stream = c10_npu::getCurrentNPUStream();
    OpCommand()
        .Name("aclnnLerp")
        .SetCustomHandler([&] { return call<int>("aclnnLerp", workspace, size, executor, stream); })
        .Run();
    for (aclTensor* tensor : tensors) call<int>("aclDestroyTensor", tensor);
}

at::Tensor copy_on_another_stream(const at::Tensor& source, bool waits)
{
    at::Tensor copy = OpPreparation::apply_tensor(source);
    const c10_npu::NPUStream own = c10_npu::getCurrentNPUStream(), other = c10_npu::getNPUStreamFromPool();
    c10_npu::NPUEvent ready, done;
    ready.record();
    {
        const c10_npu::NPUStreamGuard on_the_other(other);
        ready.block(other);
        NPU_CHECK_ERROR(aclrtMemcpyAsync(copy.data_ptr(), copy.nbytes(), source.data_ptr(), source.nbytes(),
                                         ACL_MEMCPY_DEVICE_TO_DEVICE, c10_npu::getCurrentNPUStream()));
        done.record();
    }
    TORCH_CHECK(c10_npu::getCurrentNPUStream() == own, "the guard has not restored the stream");
    if (waits) done.block(own);
    return copy;
}

// As projects read it, past the end of c10's class.
int64_t format_in_storage(const at::Tensor& tensor)
{
    struct Storage : c10::StorageImpl {
        c10::SmallVector<int64_t, 5> sizes[3];
        int64_t offset;
        int32_t words[3];
    };
    return static_cast<Storage*>(tensor.storage().unsafeGetStorageImpl())->words[2];
}

at::Tensor empty_in(const at::Tensor& like, int64_t format)
{
    return OpPreparation::apply_tensor_with_format(like, format);
}

void run_built_in() { OpCommand().Name("Add").Run(); }

}  // namespace

TORCH_LIBRARY(calls, library)
{
    library.def("lerp", lerp);
    library.def("copy_on_another_stream", copy_on_another_stream);
    library.def("format_in_storage", format_in_storage);
    library.def("empty_in", empty_in);
    library.def("run_built_in", run_built_in);
}
