// The inputs, outputs and attributes of a definition. These classes only record what is said of them.
// host_side/definitions.py works out what that means for a chip.
#pragma once
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/types.h"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class ScalarType : uint32_t { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <typename Number>
    ScalarVar(ScalarType type, Number number)
        : scalar_type(type), spmd_integer(int64_t(number)), spmd_real(double(number))
    {
    }

    ScalarType scalar_type;
    int64_t spmd_integer;
    double spmd_real;
};

class OpParamDef {
public:
    // What is not said stays empty, so that a chip's config changes only what it names.
    struct Said {
        std::string name;
        std::optional<Option> presence;
        std::optional<std::vector<ge::DataType>> types;
        std::optional<std::vector<ge::Format>> formats;
        std::optional<bool> types_combine, formats_combine, is_value_dependent, shape_is_computed, is_made_contiguous;
        std::optional<std::string> form, type_follows, format_follows, shape_follows, converts_like;
        std::optional<ge::DataType> converts_to;
        std::optional<uint32_t> version;
        std::optional<std::vector<ScalarVar>> initial_values;
    } spmd_said;

    explicit OpParamDef(const char* name) { spmd_said.name = name; }

    OpParamDef& ParamType(Option presence) { return say(spmd_said.presence, presence); }
    OpParamDef& DataType(std::vector<ge::DataType> types)
    {
        return say(spmd_said.types, types).say(spmd_said.types_combine, false);
    }
    OpParamDef& DataTypeList(std::vector<ge::DataType> types)
    {
        return DataType(types).say(spmd_said.types_combine, true);
    }
    OpParamDef& Format(std::vector<ge::Format> formats)
    {
        return say(spmd_said.formats, formats).say(spmd_said.formats_combine, false);
    }
    OpParamDef& FormatList(std::vector<ge::Format> formats)
    {
        return Format(formats).say(spmd_said.formats_combine, true);
    }

    OpParamDef& ValueDepend(Option option, DependScope = DependScope::ALL)
    {
        return say(spmd_said.is_value_dependent, option != IGNORE);
    }

    OpParamDef& Version(uint32_t version) { return say(spmd_said.version, version); }
    OpParamDef& Scalar() { return say(spmd_said.form, "scalar"); }
    OpParamDef& ScalarList() { return say(spmd_said.form, "scalar_list"); }
    OpParamDef& To(ge::DataType type) { return say(spmd_said.converts_to, type); }
    OpParamDef& To(const char* input) { return say(spmd_said.converts_like, input); }
    OpParamDef& OutputShapeDependOnCompute() { return say(spmd_said.shape_is_computed, true); }
    OpParamDef& AutoContiguous() { return say(spmd_said.is_made_contiguous, true); }
    OpParamDef& IgnoreContiguous() { return say(spmd_said.is_made_contiguous, false); }

    OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL)
    {
        if (what == FollowType::ALL || what == FollowType::DTYPE) spmd_said.type_follows = input;
        if (what == FollowType::ALL || what == FollowType::FORMAT) spmd_said.format_follows = input;
        if (what == FollowType::ALL || what == FollowType::SHAPE) spmd_said.shape_follows = input;
        return *this;
    }

    OpParamDef& InitValue(const std::vector<ScalarVar>& values) { return say(spmd_said.initial_values, values); }
    OpParamDef& InitValue(const ScalarVar& value) { return InitValue(std::vector<ScalarVar>{value}); }
    OpParamDef& InitValue(uint64_t value) { return InitValue(ScalarVar(ScalarType::UINT64, value)); }

    // These are about graphs, and binaries that are built ahead. None changes a call here.
    OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
    OpParamDef& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
    OpParamDef& Comment(const char*) { return *this; }

private:
    template <typename Field, typename Value>
    OpParamDef& say(Field& field, const Value& value)
    {
        field = value;
        return *this;
    }
};

class OpAttrDef {
public:
    using Value = std::variant<bool, int64_t, float, std::string, std::vector<bool>, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::vector<int64_t>>>;

    // `value` has the attribute's type even if no default is given.
    struct Said {
        std::string name;
        bool is_required = true, has_default = false;
        uint32_t version = 0;
        std::optional<Value> value;
    } spmd_said;

    explicit OpAttrDef(const char* name) { spmd_said.name = name; }

    ge::AscendString GetName() const { return spmd_said.name.c_str(); }
    bool IsRequired() const { return spmd_said.is_required; }

    OpAttrDef& AttrType(Option option)
    {
        spmd_said.is_required = option == REQUIRED;
        return *this;
    }

    OpAttrDef& Bool() { return say(false, false); }
    OpAttrDef& Bool(bool value) { return say(value); }
    OpAttrDef& Int() { return say(int64_t(0), false); }
    OpAttrDef& Int(int64_t value) { return say(value); }
    OpAttrDef& Float() { return say(0.0f, false); }
    OpAttrDef& Float(float value) { return say(value); }
    OpAttrDef& String() { return say(std::string(), false); }
    OpAttrDef& String(const char* value) { return say(std::string(value ? value : "")); }
    OpAttrDef& ListBool() { return say(std::vector<bool>(), false); }
    OpAttrDef& ListBool(std::vector<bool> value) { return say(value); }
    OpAttrDef& ListInt() { return say(std::vector<int64_t>(), false); }
    OpAttrDef& ListInt(std::vector<int64_t> value) { return say(value); }
    OpAttrDef& ListFloat() { return say(std::vector<float>(), false); }
    OpAttrDef& ListFloat(std::vector<float> value) { return say(value); }
    OpAttrDef& ListListInt() { return say(std::vector<std::vector<int64_t>>(), false); }
    OpAttrDef& ListListInt(std::vector<std::vector<int64_t>> value) { return say(value); }

    OpAttrDef& Version(uint32_t version)
    {
        spmd_said.version = version;
        return *this;
    }

    OpAttrDef& Comment(const char*) { return *this; }

private:
    OpAttrDef& say(const Value& value, bool is_default = true);
};

}  // namespace ops

namespace spmd::host {

// A name that is new is added. A deque keeps the references that were given out valid.
template <typename Part>
Part& part_named(std::deque<Part>& parts, const char* name)
{
    for (Part& part : parts) {
        if (part.spmd_said.name == name) return part;
    }
    return parts.emplace_back(name);
}

}  // namespace spmd::host
