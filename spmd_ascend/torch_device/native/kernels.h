// The operators that touch no element. Most are the CPU's own, which only change a tensor's shape.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty_like_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <torch/library.h>

#include "allocators.h"
#include "storages.h"

namespace spmd::npu {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

inline c10::Device device_for(std::optional<c10::Device> device, std::optional<bool> is_pinned)
{
    TORCH_CHECK(!is_pinned.value_or(false), "only tensors on the CPU can be pinned");
    return device.value_or(c10::Device(kNpu));
}

inline at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                        std::optional<c10::Device> device, std::optional<bool> is_pinned,
                        std::optional<at::MemoryFormat> format)
{
    const c10::DeviceGuard on_its_device(device_for(device, is_pinned));
    return with_described_storage(
        at::detail::empty_generic(sizes, &gm_allocator, kKeys, c10::dtype_or_default(dtype), format));
}

inline at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                                std::optional<at::Layout>, std::optional<c10::Device> device,
                                std::optional<bool> is_pinned)
{
    const c10::DeviceGuard on_its_device(device_for(device, is_pinned));
    return with_described_storage(
        at::detail::empty_strided_generic(sizes, strides, &gm_allocator, kKeys, c10::dtype_or_default(dtype)));
}

// Unlike the CPU's, it does not keep a transpose's strides unless it is asked to. Extensions count on that when they
// make a kernel's output.
inline at::Tensor empty_like(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                             std::optional<at::Layout> layout, std::optional<c10::Device> device,
                             std::optional<bool> is_pinned, std::optional<at::MemoryFormat> format)
{
    return at::native::empty_like(self, dtype, layout, device, is_pinned,
                                  format.value_or(at::MemoryFormat::Contiguous));
}

// The CPU's operators would grow a storage with memcpy, so it is grown before they see it.
inline void make_room(const c10::Storage& storage, at::IntArrayRef sizes, at::IntArrayRef strides, size_t item_size,
                      int64_t offset)
{
    at::detail::check_size_nonnegative(sizes);
    TORCH_CHECK(offset >= 0, "a storage's offset cannot be negative, and is ", offset);
    const size_t needed = strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, item_size, offset)
                                          : at::detail::computeStorageNbytes(sizes, strides, item_size, offset);
    if (c10::multiply_integers(sizes) > 0 && needed > storage.nbytes()) {
        resize_storage(storage, needed);
    }
}

inline const at::Tensor& resize(const at::Tensor& self, at::IntArrayRef sizes, std::optional<at::MemoryFormat> format)
{
    if (self.sizes() != sizes) {
        make_room(self.storage(), sizes, {}, self.itemsize(), self.storage_offset());
    }
    return at::native::resize_(self, sizes, format);
}

inline at::Tensor& set_to_part(at::Tensor& self, c10::Storage storage, int64_t offset, at::IntArrayRef sizes,
                               at::IntArrayRef strides)
{
    if (storage.device() == self.device()) {  // if not, the CPU's operator refuses
        make_room(storage, sizes, strides, self.itemsize(), offset);
    }
    return at::native::set_storage_cpu_(self, std::move(storage), offset, sizes, strides);
}

inline at::Tensor& set_to_nothing(at::Tensor& self)
{
    const c10::DeviceGuard on_its_device(self.device());
    return set_to_part(self, c10::Storage(make_storage({}, 0, {}, &gm_allocator, true)), 0, {0}, {});
}

inline void record_stream(at::Tensor& self, c10::Stream stream)
{
    guard.recordDataPtrOnStream(self.storage().data_ptr(), stream);
}

inline void register_kernels()
{
    auto& aten = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
    aten.impl("empty.memory_format", &empty);
    aten.impl("empty_strided", &empty_strided);
    aten.impl("empty_like", &empty_like);
    aten.impl("resize_", &resize);
    aten.impl("set_", &set_to_nothing);
    aten.impl("set_.source_Storage_storage_offset", &set_to_part);
    aten.impl("record_stream", &record_stream);
    aten.impl("set_.source_Storage", &at::native::set_);
    aten.impl("set_.source_Tensor", &at::native::set_tensor_);
    aten.impl("is_set_to", &at::native::is_set_to);
    aten.impl("as_strided", &at::native::as_strided_tensorimpl);
    aten.impl("view", &at::native::view);
    aten.impl("_reshape_alias", &at::native::_reshape_alias);
    aten.impl("unfold", &at::native::unfold);
    aten.impl("view_as_real", &at::native::view_as_real);
    aten.impl("view_as_complex", &at::native::view_as_complex);
}

}  // namespace spmd::npu
