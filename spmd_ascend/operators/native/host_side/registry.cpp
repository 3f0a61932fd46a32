// Keeps what the static variables of a host side register, and describes it for host_side/definitions.py.
#include "process.h"
#include "register/op_def_registry.h"
#include "spmd/host/tiling_classes.h"

namespace spmd::host {
namespace {

struct AddedDefinition {
    const char* name;
    ops::OpDef* (*make)(const char*);
    const char* file;
    int line;
};

struct AddedConfig {
    std::string name, chip;
    ops::OpAICoreConfig (*make)();
};

struct Registry {
    std::map<std::string, Implementation> implementations;
    std::vector<AddedDefinition> definitions;
    std::vector<AddedConfig> configs;
    std::deque<TilingClass> tiling_classes;
    std::vector<std::pair<std::string, const TilingClass*>> ties;
};

__attribute__((init_priority(101))) Registry registry;

Packed describe_parameter(const ops::OpParamDef& parameter)
{
    const ops::OpParamDef::Said& said = parameter.spmd_said;
    const auto describe_value = [](const ops::ScalarVar& value) {
        return Packed::tuple({value.scalar_type, value.spmd_integer, value.spmd_real});
    };
    return Packed::map({
        {"name", said.name},
        {"presence", said.presence},
        {"types", said.types},
        {"formats", said.formats},
        {"types_combine", said.types_combine},
        {"formats_combine", said.formats_combine},
        {"is_value_dependent", said.is_value_dependent},
        {"shape_is_computed", said.shape_is_computed},
        {"is_made_contiguous", said.is_made_contiguous},
        {"form", said.form},
        {"version", said.version},
        {"type_follows", said.type_follows},
        {"format_follows", said.format_follows},
        {"shape_follows", said.shape_follows},
        {"converts_like", said.converts_like},
        {"converts_to", said.converts_to},
        {"initial_values", said.initial_values ? Packed::list(*said.initial_values, describe_value) : Packed()},
    });
}

Packed describe_attribute(const ops::OpAttrDef& attribute)
{
    const ops::OpAttrDef::Said& said = attribute.spmd_said;
    return Packed::map({
        {"name", said.name},
        {"is_required", said.is_required},
        {"has_default", said.has_default},
        {"version", said.version},
        {"kind", said.value ? Packed(said.value->index()) : Packed()},
        {"value", said.value ? std::visit([](const auto& value) { return Packed(value); }, *said.value) : Packed()},
    });
}

Packed describe_config(const std::pair<std::string, ops::OpAICoreConfig>& config)
{
    const ops::OpAICoreConfig::Said& said = config.second.spmd_said;
    const auto describe_setting = [](const auto& setting) { return Packed::tuple({setting.first, setting.second}); };
    return Packed::map({
        {"chip", config.first},
        {"inputs", Packed::list(said.inputs, describe_parameter)},
        {"outputs", Packed::list(said.outputs, describe_parameter)},
        {"settings", Packed::list(said.settings, describe_setting)},
    });
}

Packed describe_definition(const AddedDefinition& added)
{
    ops::OpDef& definition = *added.make(added.name);

    // Of two configs for one chip the later counts, so those of AddConfig come last.
    auto configs = definition.AICore().spmd_said.configs;
    for (const AddedConfig& config : registry.configs) {
        if (config.name == added.name) configs.emplace(configs.begin(), config.chip, config.make());
    }
    const Implementation& functions = implementation_of(added.name);
    const auto as_it_is = [](int32_t index) { return index; };
    return Packed::map({
        {"name", added.name},
        {"file", added.file},
        {"line", added.line},
        {"inputs", Packed::list(definition.spmd_said.inputs, describe_parameter)},
        {"outputs", Packed::list(definition.spmd_said.outputs, describe_parameter)},
        {"attributes", Packed::list(definition.spmd_said.attributes, describe_attribute)},
        {"configs", Packed::list(configs, describe_config)},
        {"launches_when_empty", definition.AICore().spmd_said.launches_when_empty},
        {"infers_shapes", functions.infer_shapes != nullptr},
        {"infers_types", functions.infer_types != nullptr},
        {"value_dependent_inputs", Packed::list(functions.value_dependent_inputs, as_it_is)},
        {"outputs_of_computed_shape", Packed::list(functions.outputs_of_computed_shape, as_it_is)},
    });
}

// A class is known to Python by its address.
Packed describe_tiling_class(const TilingClass& described)
{
    const auto describe_field = [](const TilingField& field) {
        return Packed::tuple({field.name, field.type, uintptr_t(field.nested), field.length});
    };
    return Packed::tuple(
        {uintptr_t(&described), described.name, described.file, Packed::list(described.fields, describe_field)});
}

}  // namespace

Packed describe_registrations()
{
    const auto describe_tie = [](const auto& tie) { return Packed::tuple({tie.first, uintptr_t(tie.second)}); };
    return Packed::map({
        {"definitions", Packed::list(registry.definitions, describe_definition)},
        {"tiling_classes", Packed::list(registry.tiling_classes, describe_tiling_class)},
        {"ties", Packed::list(registry.ties, describe_tie)},
    });
}

Implementation& implementation_of(const std::string& name) { return registry.implementations[name]; }

bool add_definition(const char* name, ops::OpDef* (*make)(const char*), const char* file, int line)
{
    registry.definitions.push_back({name, make, file, line});
    return true;
}

bool add_config(const char* name, const char* chip, ops::OpAICoreConfig (*make)())
{
    registry.configs.push_back({name, chip, make});
    return true;
}

TilingClass* add_tiling_class(const char* name, const char* file)
{
    return &registry.tiling_classes.emplace_back(TilingClass{name, file, {}});
}

bool add_tiling_field(TilingClass* owner, const TilingField& field)
{
    owner->fields.push_back(field);
    return true;
}

bool tie_tiling_class(const char* operator_name, const TilingClass* tied)
{
    registry.ties.emplace_back(operator_name, tied);
    return true;
}

}  // namespace spmd::host
