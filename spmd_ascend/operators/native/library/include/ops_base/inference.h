// The shapes of the outputs of elementwise, broadcasting and reducing operators. Here every input's shape is known.
#pragma once
#include "ops_base/shapes.h"

namespace Ops::Base {

// Every output has the first input's shape.
inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context)
{
    const gert::Shape* input = context->GetInputShape(0);
    OP_CHECK_NULL_WITH_CONTEXT(context, input);
    for (size_t index = 0; index < context->GetComputeNodeOutputNum(); ++index)
        *context->GetOutputShape(index) = *input;
    return ge::GRAPH_SUCCESS;
}

// By NumPy's rule. `result` may be one of the shapes.
inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result)
{
    std::vector<int64_t> dims;
    for (const gert::Shape* shape : shapes) {
        if (shape->GetDimNum() > dims.size()) dims.insert(dims.begin(), shape->GetDimNum() - dims.size(), 1);
        for (size_t axis = 0; axis < shape->GetDimNum(); ++axis) {
            int64_t& dim = dims[dims.size() - shape->GetDimNum() + axis];
            if (dim == 1) dim = shape->GetDim(axis);
            if (shape->GetDim(axis) != 1 && shape->GetDim(axis) != dim) return false;
        }
    }
    result->SetDimNum(0);
    for (int64_t dim : dims) result->AppendDim(dim);
    return true;
}

inline bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result)
{
    return BroadcastShape({first, second}, result);
}

// The first output has the shape to which the first `input_count` inputs broadcast.
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t input_count)
{
    std::vector<const gert::Shape*> inputs;
    for (size_t index = 0; index < input_count; ++index) {
        const gert::Shape* input = context->GetInputShape(index);
        OP_CHECK_NULL_WITH_CONTEXT(context, input);
        inputs.push_back(input);
    }
    OP_CHECK_IF(!BroadcastShape(inputs, context->GetOutputShape(0)),
                OP_LOGE(context, "the shapes %s do not broadcast", ToString(inputs)), return ge::GRAPH_FAILED);
    return ge::GRAPH_SUCCESS;
}

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context)
{
    return InferShape4Broadcast(context, context->GetComputeNodeInputNum());
}

// The second input has the axes, and the first attribute is keep_dims.
inline ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context)
{
    const gert::Tensor* axes = context->GetInputTensor(1);
    OP_CHECK_NULL_WITH_CONTEXT(context, axes);
    const bool* keep_dims = context->GetAttrs()->GetBool(0);
    OP_CHECK_NULL_WITH_CONTEXT(context, keep_dims);
    const auto reduce = [&](const auto* integers) {
        return spmd::host::reduce_shape(*context->GetInputShape(0), integers, axes->GetShapeSize(), *keep_dims,
                                        context->GetOutputShape(0)) == ge::GRAPH_SUCCESS;
    };
    return spmd::host::with_integers(axes, reduce) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

}  // namespace Ops::Base
