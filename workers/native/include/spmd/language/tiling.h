// What an operator project's kernel takes from its framework. The default struct is the one that the kernel registers,
// or else the one that compile(tiling=...) declares.
//
// With the vendor's toolkit these macros come from a generated file, so a unit test brings its own, and those count.
#pragma once
#include "spmd/language/builtins.h"

#ifndef REGISTER_TILING_DEFAULT
#define REGISTER_TILING_DEFAULT(type) using compile_with_tiling_or_REGISTER_TILING_DEFAULT [[maybe_unused]] = type
#endif

// This tells the framework how much to allocate, and the kernel names the struct again when it reads it.
#ifndef REGISTER_TILING_FOR_TILINGKEY
#define REGISTER_TILING_FOR_TILINGKEY(condition, type) static_assert(sizeof(type) > 0)
#endif

#ifndef GET_TILING_DATA_WITH_STRUCT
#define GET_TILING_DATA_WITH_STRUCT(type, name, tiling) \
    type name;                                          \
    __builtin_memcpy(static_cast<void*>(&name), (tiling), sizeof name)
#endif

#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, tiling) \
    GET_TILING_DATA_WITH_STRUCT(compile_with_tiling_or_REGISTER_TILING_DEFAULT, name, tiling)
#endif

#ifndef GET_TILING_DATA_MEMBER
#define GET_TILING_DATA_MEMBER(type, member, name, tiling) \
    GET_TILING_DATA_WITH_STRUCT(decltype(type::member), name, (const char*)(tiling) + __builtin_offsetof(type, member))
#endif

#ifndef REGISTER_NONE_TILING
#define REGISTER_NONE_TILING static_assert(true)
#endif

#ifndef __tiling_data_ptr__
#define __tiling_data_ptr__
#endif
#ifndef GET_TILING_DATA_PTR_WITH_STRUCT
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, tiling) type* name = (type*)(tiling)
#endif

#ifndef COPY_TILING_WITH_STRUCT
#define COPY_TILING_WITH_STRUCT(type, source, name)                    \
    GET_TILING_DATA_WITH_STRUCT(type, spmd_copy_of_##name, &(source)); \
    type* name = &spmd_copy_of_##name
#endif

#ifndef COPY_TILING_WITH_ARRAY
#define COPY_TILING_WITH_ARRAY(type, count, source, name)                                            \
    type spmd_copy_of_##name[count];                                                                 \
    __builtin_memcpy(static_cast<void*>(spmd_copy_of_##name), (source), sizeof spmd_copy_of_##name); \
    auto* name = &spmd_copy_of_##name
#endif

// The framework builds a kernel once for each key, so some test this in #if. Those must be given it as a define.
#ifndef TILING_KEY_VAR
#define TILING_KEY_VAR (::spmd_tiling_key())
#endif
#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == uint64_t(key))
#endif
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))
#define KERNEL_TASK_TYPE(key, type) KERNEL_TASK_TYPE_DEFAULT(type)

namespace AscendC {

// A kernel that calls SetSysWorkspace has got the whole workspace, which begins with the system's part. For any other,
// that part has been set aside already. So it has in an operator's launch, whatever the kernel calls.
__aicore__ SPMD_GIVES_BASE inline GM_ADDR GetUserWorkspace(GM_ADDR workspace)
{
    if (uint8_t* const given = spmd_resources()->user_workspace) {
        return spmd::with_base(given, workspace == given ? spmd::base_of(workspace) : nullptr);
    }
    uint8_t* const whole = spmd_resources()->system_workspace;
    if (whole == nullptr || workspace != whole) return spmd::with_base(workspace, spmd::base_of(workspace));
    uint8_t* const own = whole + spmd::SYSTEM_WORKSPACE_BYTES;
    return spmd::with_base(own, spmd::CHECKED ? spmd_check_user_workspace(own, whole) : nullptr);
}

__aicore__ inline void SetSysWorkspace(GM_ADDR workspace) { spmd_resources()->system_workspace = workspace; }
__aicore__ inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }

}  // namespace AscendC

__aicore__ inline GM_ADDR GetSysWorkSpacePtr()
{
    uint8_t* const given = spmd_resources()->user_workspace;
    return given ? given - spmd::SYSTEM_WORKSPACE_BYTES : spmd_resources()->system_workspace;
}

namespace AscendC {
using ::GetSysWorkSpacePtr;
}
