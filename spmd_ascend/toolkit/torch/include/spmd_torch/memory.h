// The allocator of npu tensors, and tensors over GM that it does not own.
#pragma once

#include <ATen/ops/from_blob.h>
#include <c10/core/Allocator.h>

#include "spmd_torch/streams.h"

namespace c10_npu::NPUCachingAllocator {

inline c10::Allocator* get() { return c10::GetAllocator(spmd_torch::npu); }

inline void recordStream(const c10::DataPtr& memory, NPUStream stream)
{
    spmd_torch::backend().recordDataPtrOnStream(memory, stream);
}

}  // namespace c10_npu::NPUCachingAllocator

namespace at_npu::native {

// It takes the arguments of at::from_blob, whose options must name the npu device.
using at::from_blob;

}  // namespace at_npu::native
