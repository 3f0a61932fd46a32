// The methods of a definition that would be slow to compile in every file.
#include "register/op_def.h"

namespace ops {

using spmd::host::implementation_of;
using spmd::host::part_named;

OpAttrDef& OpAttrDef::say(const Value& value, bool is_default)
{
    spmd_said.value = value;
    spmd_said.has_default = is_default;
    return *this;
}

OpParamDef& OpAICoreConfig::Input(const char* name) { return part_named(spmd_said.inputs, name); }
OpParamDef& OpAICoreConfig::Output(const char* name) { return part_named(spmd_said.outputs, name); }

OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value)
{
    spmd_said.settings[key] = value;
    return *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip, const OpAICoreConfig& config)
{
    spmd_said.configs.emplace_back(chip, config);
    return *this;
}

OpDef::OpDef(const char* name) : type(name), core(name) {}
OpDef::OpDef(const OpDef&) = default;
OpDef::~OpDef() = default;

OpParamDef& OpDef::Input(const char* name) { return part_named(spmd_said.inputs, name); }
OpParamDef& OpDef::Output(const char* name) { return part_named(spmd_said.outputs, name); }
OpAttrDef& OpDef::Attr(const char* name) { return part_named(spmd_said.attributes, name); }

OpDef& OpDef::SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function)
{
    implementation_of(type.GetString()).infer_shapes = function;
    return *this;
}

OpDef& OpDef::SetInferShapeRange(gert::OpImplRegisterV2::InferShapeRangeKernelFunc function)
{
    implementation_of(type.GetString()).infer_ranges = function;
    return *this;
}

OpDef& OpDef::SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc function)
{
    implementation_of(type.GetString()).infer_types = function;
    return *this;
}

}  // namespace ops
