// The npu device, and errors. All these headers work through c10's interfaces, which `import torch_npu` fills in.
#pragma once

#include <ATen/core/TensorBase.h>
#include <c10/core/Device.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/Exception.h>

#include "acl/acl.h"

extern "C" void spmd_torch_npu_is_linked();

#define C10_NPU_API
#define TORCH_NPU_API

#define NPU_CHECK_ERROR(call, ...) ::spmd_torch::check((call), #call)
#define NPU_CHECK_ERROR_WITHOUT_UCE(call, ...) ::spmd_torch::check((call), #call)

// The vendor's log is off by default.
#define ASCEND_LOGD(...) ((void)0)
#define ASCEND_LOGI(...) ((void)0)
#define ASCEND_LOGW(...) ((void)0)
#define ASCEND_LOGE(...) ((void)0)

// These end a message of TORCH_CHECK with a code for the vendor's support.
#define PTA_ERROR(code) ""
#define OPS_ERROR(code) ""

namespace spmd_torch {

constexpr c10::DeviceType npu = c10::DeviceType::PrivateUse1;

inline const c10::impl::DeviceGuardImplInterface& backend()
{
    spmd_torch_npu_is_linked();
    TORCH_CHECK(c10::impl::hasDeviceGuardImpl(npu), "there is no npu device yet: import torch_npu first");
    return *c10::impl::getDeviceGuardImpl(npu);
}

// A negative index stands for the current device.
inline c10::Device device_at(c10::DeviceIndex index)
{
    return index < 0 ? backend().getDevice() : c10::Device(npu, index);
}

inline void check(aclError code, const char* call)
{
    if (code == ACL_SUCCESS) return;
    const char* reason = aclGetRecentErrMsg();
    TORCH_CHECK(false, call, " failed with error ", code, reason ? ": " : "", reason ? reason : "");
}

}  // namespace spmd_torch

namespace c10_npu {

inline c10::DeviceIndex device_count() noexcept { return spmd_torch::backend().deviceCount(); }
inline c10::DeviceIndex current_device() { return spmd_torch::backend().getDevice().index(); }
inline void set_device(c10::DeviceIndex index) { spmd_torch::backend().setDevice({spmd_torch::npu, index}); }
inline void device_synchronize() { spmd_torch::backend().synchronizeDevice(current_device()); }

inline aclError GetDevice(int32_t* index)
{
    *index = current_device();
    return ACL_SUCCESS;
}

inline aclError SetDevice(c10::DeviceIndex index)
{
    set_device(index);
    return ACL_SUCCESS;
}

inline int ExchangeDevice(int index)
{
    return spmd_torch::backend().exchangeDevice({spmd_torch::npu, static_cast<c10::DeviceIndex>(index)}).index();
}

}  // namespace c10_npu

namespace at_npu::key {

constexpr c10::DeviceType NativeDeviceType = spmd_torch::npu;
constexpr c10::DispatchKey NativeDispatchKey = c10::DispatchKey::PrivateUse1;

}  // namespace at_npu::key

namespace torch_npu::utils {

inline c10::DeviceType get_npu_device_type() { return spmd_torch::npu; }
inline bool is_npu(const c10::Device& device) { return device.is_privateuseone(); }
inline bool is_npu(const c10::TensorOptions& options) { return is_npu(options.device()); }
inline bool is_npu(const at::TensorBase& tensor) { return tensor.defined() && is_npu(tensor.device()); }

inline void torch_check_npu(const at::TensorBase& tensor)
{
    TORCH_CHECK(is_npu(tensor), "expected a tensor on the npu device");
}

}  // namespace torch_npu::utils
