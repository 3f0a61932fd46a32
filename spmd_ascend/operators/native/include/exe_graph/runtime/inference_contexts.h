// What the functions that infer the outputs' shapes and types are given.
#pragma once
#include "exe_graph/runtime/node_context.h"

namespace gert {

class InferShapeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;
    std::vector<Shape> spmd_shapes = std::vector<Shape>(GetComputeNodeOutputNum(), Shape::spmd_blank());

    const Shape* GetInputShape(size_t index) const
    {
        return GetInputTensor(index) ? &GetInputTensor(index)->GetOriginShape() : nullptr;
    }
    SPMD_INPUT_GETTERS(Shape)

    Shape* GetOutputShape(size_t index) { return spmd::host::element_or_null(spmd_shapes, index); }
    const Shape* GetOutputShape(size_t index) const { return spmd::host::element_or_null(spmd_shapes, index); }
};

class InferDataTypeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;
    std::vector<ge::DataType> spmd_types = std::vector<ge::DataType>(GetComputeNodeOutputNum(), ge::DT_UNDEFINED);

    ge::DataType GetInputDataType(size_t index) const
    {
        return GetInputDesc(index) ? GetInputDesc(index)->GetDataType() : ge::DT_UNDEFINED;
    }
    SPMD_INPUT_GETTERS(DataType)

    ge::DataType GetOutputDataType(size_t index) const
    {
        return index < spmd_types.size() ? spmd_types[index] : ge::DT_UNDEFINED;
    }

    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        if (index >= spmd_types.size()) return ge::GRAPH_PARAM_INVALID;
        spmd_types[index] = type;
        return ge::GRAPH_SUCCESS;
    }
};

template <typename T>
class Range {
public:
    Range() = default;
    explicit Range(T* only) : least(only), most(only) {}
    Range(T* least, T* most) : least(least), most(most) {}

    const T* GetMin() const { return least; }
    const T* GetMax() const { return most; }
    T* GetMin() { return least; }
    T* GetMax() { return most; }
    void SetMin(T* value) { least = value; }
    void SetMax(T* value) { most = value; }

    bool operator==(const Range& other) const { return *least == *other.least && *most == *other.most; }

private:
    T *least = nullptr, *most = nullptr;
};

using TensorRange = Range<Tensor>;

// A call's shapes are known, so the range of an input holds one shape.
class InferShapeRangeContext : public ExtendedKernelContext {
public:
    explicit InferShapeRangeContext(ComputeNodeInfo& node)
        : ExtendedKernelContext(node), bounds(2 * node.GetOutputsNum(), Shape::spmd_blank())
    {
        for (Tensor& input : node.spmd_inputs.tensors) {
            input_shapes.emplace_back(&input.MutableOriginShape());
            input_tensors.emplace_back(&input);
        }
        for (size_t index = 0; index < bounds.size(); index += 2)
            outputs.emplace_back(&bounds[index], &bounds[index + 1]);
    }

    const Range<Shape>* GetInputShapeRange(size_t index) const
    {
        return spmd::host::element_or_null(input_shapes, index);
    }
    SPMD_INPUT_GETTERS(ShapeRange)

    const TensorRange* GetInputTensorRange(size_t index) const
    {
        return spmd::host::element_or_null(input_tensors, index);
    }
    SPMD_INPUT_GETTERS(TensorRange)

    Range<Shape>* GetOutputShapeRange(size_t index) { return spmd::host::element_or_null(outputs, index); }

private:
    std::vector<Shape> bounds;
    std::vector<Range<Shape>> input_shapes, outputs;
    std::vector<TensorRange> input_tensors;
};

}  // namespace gert
