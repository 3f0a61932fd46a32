// Registers an operator's definition, and the configs that other files add to it.
#pragma once
#include "register/op_def.h"

namespace spmd::host {

// The functions are called once all the static variables have their values.
bool add_definition(const char* name, ops::OpDef* (*make)(const char*), const char* file, int line);
bool add_config(const char* name, const char* chip, ops::OpAICoreConfig (*make)());

}  // namespace spmd::host

#define OP_ADD(Name, ...)                                                            \
    [[maybe_unused]] static const bool SPMD_NEW_NAME = ::spmd::host::add_definition( \
        #Name, [](const char* name) -> ::ops::OpDef* { return new Name(name); }, __FILE__, __LINE__);

#define REGISTER_OP_AICORE_CONFIG(Name, chip, ...) \
    [[maybe_unused]] static const bool SPMD_NEW_NAME = ::spmd::host::add_config(#Name, #chip, __VA_ARGS__);
