// An operator's definition. These classes only record what is said of it.
#pragma once
#include <map>

#include "register/op_impl_registry.h"
#include "register/op_parameters.h"

namespace ge {

// A node of a graph. Graphs are not emulated, so a function that takes one may be registered, and is never called.
class Operator;

}  // namespace ge

namespace optiling {

using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
using PARAM_GENERALIZE_FUNC = ge::graphStatus (*)(const ge::Operator&, const ge::AscendString&, ge::AscendString&);

// Registers such a function apart from the definition.
#define FUNC_CHECK_SUPPORTED "check_supported"
struct OpCheckFuncHelper {
    OpCheckFuncHelper(const ge::AscendString&, const ge::AscendString&, OP_CHECK_FUNC) {}
};

}  // namespace optiling

namespace ops {

enum class FormatCheckOption { DEFAULT, STRICT };
enum class CommentSection { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT };

// What differs for one chip.
class OpAICoreConfig {
public:
    struct Said {
        std::deque<OpParamDef> inputs, outputs;
        std::map<std::string, std::string> settings;
    } spmd_said;

    OpAICoreConfig() = default;
    OpAICoreConfig(const char*) {}

    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);

    // These tell the compiler of graphs what it may do.
    OpAICoreConfig& DynamicCompileStaticFlag(bool) { return *this; }
    OpAICoreConfig& DynamicFormatFlag(bool) { return *this; }
    OpAICoreConfig& DynamicRankSupportFlag(bool) { return *this; }
    OpAICoreConfig& DynamicShapeSupportFlag(bool) { return *this; }
    OpAICoreConfig& NeedCheckSupportFlag(bool) { return *this; }
    OpAICoreConfig& PrecisionReduceFlag(bool) { return *this; }
};

class OpAICoreDef {
public:
    struct Said {
        std::vector<std::pair<std::string, OpAICoreConfig>> configs;
        bool launches_when_empty = false;
    } spmd_said;

    explicit OpAICoreDef(const char* name) : registered(&spmd::host::implementation_of(name)) {}

    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = {});
    OpAICoreDef& LaunchWithZeroEleOutputTensors(bool launches) { return set(spmd_said.launches_when_empty, launches); }
    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function)
    {
        return set(registered->tile, function);
    }
    OpAICoreDef& SetTilingParse(gert::OpImplRegisterV2::TilingParseFunc function)
    {
        return set(registered->parse, function);
    }

    OpAICoreDef& SetCompileInfoCreator(gert::OpImplRegisterV2::CompileInfoCreatorFunc function)
    {
        return set(registered->new_compile_info, function);
    }

    // The compile info lasts as long as the process.
    OpAICoreDef& SetCompileInfoDeleter(gert::OpImplRegisterV2::CompileInfoDeleterFunc) { return *this; }

    // Only the compiler of graphs calls these.
    OpAICoreDef& SetCheckSupport(optiling::OP_CHECK_FUNC) { return *this; }
    optiling::OP_CHECK_FUNC GetCheckSupport() const { return nullptr; }
    OpAICoreDef& SetOpSelectFormat(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetOpSupportInfo(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetOpSpecInfo(optiling::OP_CHECK_FUNC) { return *this; }
    OpAICoreDef& SetParamGeneralize(optiling::PARAM_GENERALIZE_FUNC) { return *this; }

private:
    template <typename Value>
    OpAICoreDef& set(Value& place, Value value)
    {
        place = value;
        return *this;
    }

    spmd::host::Implementation* registered;
};

// The operator's form for a CPU, which is not run.
class OpAICPUDef {
public:
    OpAICPUDef& ComputeCost(const char*) { return *this; }
    OpAICPUDef& Engine(const char*) { return *this; }
    OpAICPUDef& ExtendCfgInfo(const char*, const char*) { return *this; }
    OpAICPUDef& FlagAsync(bool) { return *this; }
    OpAICPUDef& FlagPartial(bool) { return *this; }
    OpAICPUDef& FunctionName(const char*) { return *this; }
    OpAICPUDef& KernelSo(const char*) { return *this; }
    OpAICPUDef& OpKernelLib(const char*) { return *this; }
    OpAICPUDef& OpkernelLib(const char*) { return *this; }
    OpAICPUDef& UserDefined(bool) { return *this; }
};

using OpHostCPUDef = OpAICPUDef;

class OpDef {
public:
    struct Said {
        std::deque<OpParamDef> inputs, outputs;
        std::deque<OpAttrDef> attributes;
    } spmd_said;

    explicit OpDef(const char* name);
    OpDef(const OpDef&);
    virtual ~OpDef();

    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return core; }
    OpAICPUDef& AICPU() { return cpu; }
    OpHostCPUDef& HostCPU() { return cpu; }
    ge::AscendString& GetOpType() { return type; }

    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function);
    OpDef& SetInferShapeRange(gert::OpImplRegisterV2::InferShapeRangeKernelFunc function);
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc function);

    OpDef& FormatMatchMode(FormatCheckOption) { return *this; }
    OpDef& EnableFallBack() { return *this; }
    OpDef& Comment(CommentSection, const char*) { return *this; }

private:
    ge::AscendString type;
    OpAICoreDef core;
    OpAICPUDef cpu;
};

}  // namespace ops
