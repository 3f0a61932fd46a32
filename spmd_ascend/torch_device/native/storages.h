// Some extensions cast an npu tensor's storage to their own copy of torch_npu's class, and read its format from that.
// So storages here are as large, and have the format at the same place.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/StorageImpl.h>

namespace spmd::npu {

struct DescribedStorage final : c10::StorageImpl {
    using StorageImpl::StorageImpl;

    static constexpr int32_t kFormatNd = 2;

    // The sizes are asked for only with a format that rearranges elements, and none of those is emulated.
    struct {
        c10::SmallVector<int64_t, 5> sizes, strides, stored_sizes;
        int64_t offset = 0;
        char unused = 0;
        int32_t first_format = kFormatNd, format = kFormatNd;
        caffe2::TypeMeta type = caffe2::TypeMeta::Make<uint8_t>();
    } description;
};

inline c10::intrusive_ptr<c10::StorageImpl> make_storage(c10::StorageImpl::use_byte_size_t in_bytes, c10::SymInt size,
                                                         c10::DataPtr memory, c10::Allocator* allocator,
                                                         bool is_resizable)
{
    if (!memory && allocator) {
        memory = allocator->allocate(size.expect_int());
    }
    return c10::make_intrusive<DescribedStorage>(in_bytes, std::move(size), std::move(memory), allocator, is_resizable);
}

// For a new tensor, whose storage nothing else refers to.
inline at::Tensor with_described_storage(at::Tensor tensor)
{
    c10::StorageImpl& plain = *tensor.storage().unsafeGetStorageImpl();
    auto described = make_storage({}, plain.sym_nbytes(), plain.set_data_ptr({}), plain.allocator(), true);
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(c10::Storage(std::move(described)));
    return tensor;
}

}  // namespace spmd::npu
