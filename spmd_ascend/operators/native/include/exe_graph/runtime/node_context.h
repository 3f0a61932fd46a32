// What all contexts tell about a call.
//
// There are two kinds of index. An IR index counts the parameters of the definition. A plain index counts the call's
// tensors, so it passes over an optional parameter that is absent, and counts each tensor of a dynamic one.
// An index that names no tensor gives a null pointer.
#pragma once
#include <string>
#include <vector>

#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/tensor.h"

namespace gert {

// Which of the call's tensors a parameter has.
class AnchorInstanceInfo {
public:
    AnchorInstanceInfo(size_t start, size_t count) : start(start), count(count) {}

    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }

private:
    size_t start, count;
};

}  // namespace gert

namespace spmd::host {

template <typename List>
auto* element_or_null(List& list, size_t index)
{
    return index < list.size() ? &list[index] : nullptr;
}

// The inputs of a call, or its outputs.
struct Tensors {
    std::vector<gert::AnchorInstanceInfo> parameters;
    std::vector<gert::Tensor> tensors;
    std::vector<gert::Stride> strides;

    // The plain index, or one that names no tensor.
    size_t index_of(size_t ir_index, size_t instance = 0) const
    {
        const gert::AnchorInstanceInfo* parameter = element_or_null(parameters, ir_index);
        return parameter && instance < parameter->GetInstanceNum() ? parameter->GetInstanceStart() + instance
                                                                   : SIZE_MAX;
    }

    const gert::Tensor* tensor(size_t index) const { return element_or_null(tensors, index); }
    const gert::Stride* stride(size_t index) const { return element_or_null(strides, index); }
    const gert::StorageShape* shape(size_t index) const { return tensor(index) ? &tensors[index].GetShape() : nullptr; }
};

}  // namespace spmd::host

// Defines the three getters that take an IR index, from the one that takes a plain index.
#define SPMD_INPUT_GETTERS(What)                                                                      \
    auto GetDynamicInput##What(size_t ir_index, size_t instance) const                                \
    {                                                                                                 \
        return GetInput##What(GetComputeNodeInfo()->spmd_inputs.index_of(ir_index, instance));        \
    }                                                                                                 \
    auto GetRequiredInput##What(size_t ir_index) const { return GetDynamicInput##What(ir_index, 0); } \
    auto GetOptionalInput##What(size_t ir_index) const { return GetDynamicInput##What(ir_index, 0); }

namespace gert {

class ComputeNodeInfo {
public:
    std::string spmd_type;
    spmd::host::Tensors spmd_inputs, spmd_outputs;
    RuntimeAttrs spmd_attributes;

    const char* GetNodeType() const { return spmd_type.c_str(); }
    const char* GetNodeName() const { return spmd_type.c_str(); }
    size_t GetIrInputsNum() const { return spmd_inputs.parameters.size(); }
    size_t GetIrOutputsNum() const { return spmd_outputs.parameters.size(); }
    size_t GetInputsNum() const { return spmd_inputs.tensors.size(); }
    size_t GetOutputsNum() const { return spmd_outputs.tensors.size(); }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return spmd_inputs.tensor(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return spmd_outputs.tensor(index); }
    const RuntimeAttrs* GetAttrs() const { return &spmd_attributes; }

    const AnchorInstanceInfo* GetInputInstanceInfo(size_t ir_index) const
    {
        return spmd::host::element_or_null(spmd_inputs.parameters, ir_index);
    }

    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t ir_index) const
    {
        return spmd::host::element_or_null(spmd_outputs.parameters, ir_index);
    }
};

class ExtendedKernelContext {
public:
    explicit ExtendedKernelContext(ComputeNodeInfo& node) : node(&node) {}

    const ComputeNodeInfo* GetComputeNodeInfo() const { return node; }
    const char* GetNodeType() const { return node->GetNodeType(); }
    const char* GetNodeName() const { return node->GetNodeName(); }
    size_t GetComputeNodeInputNum() const { return node->GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return node->GetOutputsNum(); }
    const RuntimeAttrs* GetAttrs() const { return node->GetAttrs(); }
    auto GetIrInputInstanceInfo(size_t ir_index) const { return node->GetInputInstanceInfo(ir_index); }
    auto GetIrOutputInstanceInfo(size_t ir_index) const { return node->GetOutputInstanceInfo(ir_index); }

    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return node->GetOutputTdInfo(index); }
    const CompileTimeTensorDesc* GetInputDesc(size_t index) const { return node->GetInputTdInfo(index); }
    SPMD_INPUT_GETTERS(Desc)

    const Tensor* GetInputTensor(size_t index) const { return node->spmd_inputs.tensor(index); }
    SPMD_INPUT_GETTERS(Tensor)

protected:
    ComputeNodeInfo* node;
};

}  // namespace gert
