// What an operator project's kernel takes from its framework. The default struct is the one that the kernel registers,
// or else the one that compile(tiling=...) declares.
#pragma once
#include "spmd/builtins.h"

#define REGISTER_TILING_DEFAULT(type) using compile_with_tiling_or_REGISTER_TILING_DEFAULT [[maybe_unused]] = type

// This tells the framework how much to allocate, and the kernel names the struct again when it reads it.
#define REGISTER_TILING_FOR_TILINGKEY(condition, type) static_assert(sizeof(type) > 0)

#define GET_TILING_DATA_WITH_STRUCT(type, name, tiling) \
    type name;                                          \
    __builtin_memcpy(static_cast<void*>(&name), (tiling), sizeof name)

#define GET_TILING_DATA(name, tiling) \
    GET_TILING_DATA_WITH_STRUCT(compile_with_tiling_or_REGISTER_TILING_DEFAULT, name, tiling)

#define GET_TILING_DATA_MEMBER(type, member, name, tiling) \
    GET_TILING_DATA_WITH_STRUCT(decltype(type::member), name, (const char*)(tiling) + __builtin_offsetof(type, member))

#define TILING_KEY_VAR (::spmd_tiling_key())
#define TILING_KEY_IS(key) (TILING_KEY_VAR == uint64_t(key))

namespace AscendC {

// No emulated call needs a part for the system, so the whole workspace is the user's.
__aicore__ inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace; }

}  // namespace AscendC
