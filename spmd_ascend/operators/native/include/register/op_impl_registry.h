// Registers the functions of an operator apart from its definition, as the vendor's libraries do.
#pragma once
#include <set>
#include <type_traits>

#include "exe_graph/runtime/inference_contexts.h"
#include "exe_graph/runtime/tiling_context.h"

namespace spmd::host {

// What has been registered for one operator.
struct Implementation {
    ge::graphStatus (*infer_shapes)(gert::InferShapeContext*) = nullptr;
    ge::graphStatus (*infer_ranges)(gert::InferShapeRangeContext*) = nullptr;
    ge::graphStatus (*infer_types)(gert::InferDataTypeContext*) = nullptr;
    ge::graphStatus (*tile)(gert::TilingContext*) = nullptr;
    ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
    void* (*new_compile_info)() = nullptr;

    // IR indices.
    std::set<int32_t> value_dependent_inputs, outputs_of_computed_shape;

    // They follow the definition's, and keep their first values.
    std::vector<const void*> private_attributes;
};

Implementation& implementation_of(const std::string& name);

}  // namespace spmd::host

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
public:
    using InferShapeKernelFunc = ge::graphStatus (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = ge::graphStatus (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);
    using TilingKernelFunc = ge::graphStatus (*)(TilingContext*);
    using TilingParseFunc = ge::graphStatus (*)(TilingParseContext*);
    using GenSimplifiedKeyKernelFunc = ge::graphStatus (*)(TilingContext*, char*);
    using CompileInfoCreatorFunc = void* (*)();
    using CompileInfoDeleterFunc = void (*)(void*);

    explicit OpImplRegisterV2(const char* name) : registered(&spmd::host::implementation_of(name)) {}

    OpImplRegisterV2& InferShape(InferShapeKernelFunc function) { return set(registered->infer_shapes, function); }
    OpImplRegisterV2& InferShapeRange(InferShapeRangeKernelFunc function)
    {
        return set(registered->infer_ranges, function);
    }
    OpImplRegisterV2& InferDataType(InferDataTypeKernelFunc function) { return set(registered->infer_types, function); }

    // The second argument asks for room, and all tilings get the same.
    OpImplRegisterV2& Tiling(TilingKernelFunc function, size_t = 0) { return set(registered->tile, function); }

    template <typename CompileInfo>
    OpImplRegisterV2& TilingParse(TilingParseFunc function)
    {
        set(registered->new_compile_info, +[]() -> void* { return new CompileInfo(); });
        return set(registered->parse, function);
    }

    OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t> inputs)
    {
        registered->value_dependent_inputs.insert(inputs);
        return *this;
    }

    OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t> inputs,
                                                 std::initializer_list<TilingPlacement> = {})
    {
        return InputsDataDependency(inputs);
    }

    OpImplRegisterV2& HostInputs(std::initializer_list<int32_t> inputs) { return InputsDataDependency(inputs); }

    OpImplRegisterV2& OutputShapeDependOnCompute(std::initializer_list<int32_t> outputs)
    {
        registered->outputs_of_computed_shape.insert(outputs);
        return *this;
    }

    OpImplRegisterV2& PrivateAttr(const char*, const char* text) { return add_private(strdup(text)); }

    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    OpImplRegisterV2& PrivateAttr(const char*, T value)
    {
        if constexpr (std::is_floating_point_v<T>) return add_private(new float(value));
        return add_private(new int64_t(value));
    }

    template <typename T>
    OpImplRegisterV2& PrivateAttr(const char*, const std::vector<T>& values)
    {
        return add_private(new ContinuousVector((new std::vector<T>(values))->data(), values.size()));
    }

    // Its key chooses among binaries that were built ahead. Here a variant is built for its call.
    OpImplRegisterV2& GenSimplifiedKey(GenSimplifiedKeyKernelFunc) { return *this; }

    OpImplRegisterV2& InferOutDataTypeSameWithFirstInput()
    {
        return InferDataType([](InferDataTypeContext* context) {
            std::fill(context->spmd_types.begin(), context->spmd_types.end(), context->GetInputDataType(0));
            return ge::GRAPH_SUCCESS;
        });
    }

private:
    // The first registration stays, because the project's own files are linked first.
    template <typename Function>
    OpImplRegisterV2& set(Function& place, Function function)
    {
        if (!place) place = function;
        return *this;
    }

    OpImplRegisterV2& add_private(const void* value)
    {
        registered->private_attributes.push_back(value);
        return *this;
    }

    spmd::host::Implementation* registered;
};

using OpImplKernelRegistry = OpImplRegisterV2;

}  // namespace gert

#define SPMD_JOIN_EXPANDED(left, right) left##right
#define SPMD_JOIN(left, right) SPMD_JOIN_EXPANDED(left, right)
#define SPMD_NEW_NAME SPMD_JOIN(spmd_registration_, __COUNTER__)

#define IMPL_OP(name) [[maybe_unused]] static ::gert::OpImplRegisterV2 SPMD_NEW_NAME = ::gert::OpImplRegisterV2(#name)
#define IMPL_OP_INFERSHAPE(name) IMPL_OP(name)
#define IMPL_OP_OPTILING(name) IMPL_OP(name)

// A tiling that a graph would run on the device's CPU runs on the host here, as it does in a single call.
#define DEVICE_IMPL_OP_OPTILING(name) IMPL_OP(name)
