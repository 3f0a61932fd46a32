// Questions about shapes, and the reading of inputs whose values are shapes or sizes.
//
// Many operators define a function of one of these names themselves, and also use the namespace. Ours are templates,
// so that theirs is then chosen.
#pragma once
#include "log/log.h"

namespace Ops::Base {

template <class = void>
const gert::Shape& EnsureNotScalar(const gert::Shape& shape)
{
    static const gert::Shape one_element = {1};
    return shape.IsScalar() ? one_element : shape;
}

template <class = void>
bool IsUnknownRank(const gert::Shape& shape)
{
    return shape.GetDimNum() == 1 && shape.GetDim(0) == ge::UNKNOWN_DIM_NUM;
}

template <class = void>
bool IsUnknownShape(const gert::Shape& shape)
{
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        if (shape.GetDim(axis) == ge::UNKNOWN_DIM) return true;
    }
    return false;
}

template <class = void>
void SetUnknownRank(gert::Shape& shape)
{
    shape = {ge::UNKNOWN_DIM_NUM};
}

template <class = void>
void SetUnknownShape(int64_t rank, gert::Shape& shape)
{
    shape.SetDimNum(0);
    for (int64_t axis = 0; axis < rank; ++axis) shape.AppendDim(ge::UNKNOWN_DIM);
}

template <class T>
void GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape)
{
    shape.SetDimNum(tensor->GetShapeSize());
    for (int64_t axis = 0; axis < tensor->GetShapeSize(); ++axis) shape.SetDim(axis, tensor->GetData<T>()[axis]);
}

}  // namespace Ops::Base

namespace spmd::host {

// Calls `read` with a pointer to the tensor's integers. Returns false if it has none that the host can read.
template <class Read>
bool with_integers(const gert::Tensor* tensor, Read read)
{
    if (tensor == nullptr || (tensor->GetShapeSize() > 0 && tensor->GetData<char>() == nullptr)) return false;
    switch (tensor->GetDataType()) {
        case ge::DT_INT32: return read(tensor->GetData<int32_t>());
        case ge::DT_INT64: return read(tensor->GetData<int64_t>());
        case ge::DT_UINT32: return read(tensor->GetData<uint32_t>());
        case ge::DT_UINT64: return read(tensor->GetData<uint64_t>());
        default: return false;
    }
}

template <class T>
ge::graphStatus reduce_shape(const gert::Shape shape, const T* axes, int32_t count, bool keeps_dims,
                             gert::Shape* result)
{
    const int64_t rank = shape.GetDimNum();
    const int64_t limit = std::max<int64_t>(rank, 1);  // a scalar takes the axes of a vector
    std::vector<bool> is_reduced(limit);
    for (int32_t index = 0; index < count; ++index) {
        const int64_t axis = axes[index];
        OP_CHECK_IF(axis < -limit || axis >= limit,
                    OP_LOGE("", "the shape %s has no axis %ld", Ops::Base::ToString(shape), axis),
                    return ge::GRAPH_FAILED);
        is_reduced[(axis + limit) % limit] = true;
    }
    result->SetDimNum(0);
    for (int64_t axis = 0; axis < rank; ++axis) {
        if (!is_reduced[axis] || keeps_dims) result->AppendDim(is_reduced[axis] ? 1 : shape.GetDim(axis));
    }
    return ge::GRAPH_SUCCESS;
}

}  // namespace spmd::host

namespace Ops::Base {

template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return spmd::host::reduce_shape(*shape, axes, count, true, result);
}

template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return spmd::host::reduce_shape(*shape, axes, count, false, result);
}

template <class T>
ge::graphStatus ReduceDims(const gert::Shape* shape, const gert::Tensor* axes, int32_t count, bool keeps_dims,
                           gert::Shape* result)
{
    return spmd::host::reduce_shape(*shape, axes->GetData<T>(), count, keeps_dims, result);
}

template <class Context, class T>
bool GetConstInt(Context* context, int64_t input, T& value)
{
    const gert::Tensor* tensor = context->GetInputTensor(input);
    return spmd::host::with_integers(tensor, [&](const auto* integers) {
        if (tensor->GetShapeSize() < 1) return false;
        value = static_cast<T>(integers[0]);
        return true;
    });
}

template <class Context>
bool GetConstIntToShape(Context* context, int64_t input, gert::Shape& shape)
{
    const gert::Tensor* tensor = context->GetInputTensor(input);
    return spmd::host::with_integers(tensor, [&](const auto* integers) {
        if (size_t(tensor->GetShapeSize()) > gert::Shape::kMaxDimNum) return false;
        GetValueToShape<std::decay_t<decltype(*integers)>>(tensor, shape);
        return true;
    });
}

}  // namespace Ops::Base
