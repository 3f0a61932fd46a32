// Calls Lerp through the two aclnn functions that are generated from its definition.
#include "../check.h"
#include "aclnn_lerp.h"

int main()
{
    constexpr int64_t COUNT = 10000;
    require(aclrtSetDevice(0));
    const DeviceArray<float> start(std::vector<float>(COUNT, 2)), end(std::vector<float>(COUNT, 6)), out(COUNT);
    const auto describe = [&](const DeviceArray<float>& array) {
        return aclCreateTensor(&COUNT, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &COUNT, 1, array.get());
    };
    aclTensor* tensors[] = {describe(start), describe(end), describe(out)};

    uint64_t workspace_bytes = 0;
    aclOpExecutor* executor = nullptr;
    require(aclnnLerpGetWorkspaceSize(tensors[0], tensors[1], 0.25, tensors[2], &workspace_bytes, &executor));
    const DeviceArray<uint8_t> workspace(workspace_bytes + 1);  // an allocation cannot be empty
    require(aclnnLerp(workspace.get(), workspace_bytes, executor, nullptr));
    for (aclTensor* tensor : tensors) require(aclDestroyTensor(tensor));
    return compare(out.read(), std::vector<double>(COUNT, 3));
}
