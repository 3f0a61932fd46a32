// Reads what host_side/requests.py writes.
#include "process.h"
#include "register/op_impl_registry.h"

namespace spmd::host {

enum AttributeForm { PLAIN_BYTES, LIST, LIST_OF_LISTS };

Call::Call(Request& request)
{
    node.spmd_type = request.bytes();
    read_tensors(request, node.spmd_inputs);
    read_tensors(request, node.spmd_outputs);
    std::vector<const void*>& attributes = node.spmd_attributes.spmd_values;
    for (int64_t left = request.number(); left > 0; --left) attributes.push_back(read_attribute(request));
    for (const void* value : implementation_of(node.spmd_type).private_attributes) attributes.push_back(value);
}

static gert::Stride contiguous_stride(const gert::Shape& shape)
{
    gert::Stride stride;
    stride.SetDimNum(shape.GetDimNum());
    uint64_t step = 1;
    for (size_t axis = shape.GetDimNum(); axis-- > 0; step *= shape[axis]) stride[axis] = step;
    return stride;
}

void Call::read_tensors(Request& request, Tensors& tensors)
{
    for (int64_t parameters = request.number(); parameters > 0; --parameters) {
        const size_t count = request.number();
        tensors.parameters.emplace_back(tensors.tensors.size(), count);
        for (size_t instance = 0; instance < count; ++instance) {
            const auto type = ge::DataType(request.number());
            const auto format = ge::Format(request.number());
            gert::StorageShape shape;
            for (int64_t axes = request.number(); axes > 0; --axes)
                shape.MutableOriginShape().AppendDim(request.number());
            shape.MutableStorageShape() = shape.GetOriginShape();

            // A tensor on the device has an address that nothing can read. One on the host has its values instead.
            void* const on_device = reinterpret_cast<void*>(request.number());
            tensors.tensors.emplace_back(shape, gert::StorageFormat(format, format, {}),
                                         on_device ? gert::kOnDeviceHbm : gert::kOnHost, type,
                                         on_device ? on_device : keep(request.bytes()));
            tensors.strides.push_back(contiguous_stride(shape.GetStorageShape()));
        }
    }
}

const void* Call::read_attribute(Request& request)
{
    const int64_t form = request.number();
    if (form == PLAIN_BYTES) return keep(request.bytes());
    if (form == LIST) return read_list(request);
    std::vector<const gert::ContinuousVector*> rows(request.number());
    for (auto& row : rows) row = read_list(request);
    return &lists_of_lists.emplace_back(rows);
}

const gert::ContinuousVector* Call::read_list(Request& request)
{
    const size_t count = request.number();
    return &lists.emplace_back(keep(request.bytes()), count);
}

// The copy is aligned for any number, and is followed by zeros, which end a string.
void* Call::keep(std::string_view bytes)
{
    return memcpy(kept.emplace_back(bytes.size() / sizeof(uint64_t) + 1).data(), bytes.data(), bytes.size());
}

}  // namespace spmd::host
