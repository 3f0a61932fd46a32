// The layouts of npu tensors. Only the plain ones are emulated, which all store the elements as torch does.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <vector>

#include "spmd_torch/devices.h"

namespace spmd_torch {

inline void require_plain_format(int64_t format)
{
    const bool is_plain = format == ACL_FORMAT_UNDEFINED || format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW ||
                          format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NCDHW || format == ACL_FORMAT_NCL;
    TORCH_CHECK_NOT_IMPLEMENTED(is_plain, "the aclFormat ", format,
                                " is not emulated: only plain ones, such as ND, are");
}

}  // namespace spmd_torch

namespace at_npu::native {

inline int64_t get_npu_format(const at::Tensor& tensor)
{
    torch_npu::utils::torch_check_npu(tensor);
    return ACL_FORMAT_ND;
}

inline std::vector<int64_t> get_npu_storage_sizes(const at::Tensor& tensor)
{
    torch_npu::utils::torch_check_npu(tensor);
    const auto stored = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
    if (stored == tensor.numel() && tensor.is_contiguous()) return tensor.sizes().vec();
    return {stored};
}

inline at::Tensor npu_format_cast(const at::Tensor& tensor, int64_t format)
{
    spmd_torch::require_plain_format(format);
    return tensor;
}

inline at::Tensor empty_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options, int64_t format,
                                    bool /*keep_format*/ = false)
{
    spmd_torch::require_plain_format(format);
    return at::empty(sizes, options);
}

}  // namespace at_npu::native
