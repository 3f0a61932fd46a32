// An operator project lists here the template arguments for which its framework is to build the kernel. Python names
// the instance that it launches, so the list is read only for the tiling struct of each
// (spmd/language/tiling_structs.h).
#pragma once
#include "spmd/language/tiling_structs.h"

#define ASCENDC_TPL_ARGS_DECL(...) static_assert(true)
#define ASCENDC_TPL_SEL(...) static_assert(true)

#define ASCENDC_TPL_ARGS_SEL(...) \
    ::spmd::tiling_structs::Selection { __VA_ARGS__ }
#define ASCENDC_TPL_UINT_SEL(name, ...) \
    ::spmd::tiling_structs::Allowed<__VA_ARGS__> {}
#define ASCENDC_TPL_BOOL_SEL(name, ...) \
    ::spmd::tiling_structs::OneOf<__VA_ARGS__> {}
#define ASCENDC_TPL_DTYPE_SEL(name, ...) \
    ::spmd::tiling_structs::OneOf<__VA_ARGS__> {}
#define ASCENDC_TPL_DATATYPE_SEL(name, ...) \
    ::spmd::tiling_structs::OneOf<__VA_ARGS__> {}
#define ASCENDC_TPL_FORMAT_SEL(name, ...) \
    ::spmd::tiling_structs::OneOf<__VA_ARGS__> {}
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) \
    ::spmd::tiling_structs::Struct<__VA_ARGS__> {}

// Only the kernel types of vector cores run, and they all run alike.
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL(name, ...) \
    ::spmd::tiling_structs::OneOf<::spmd::tiling_structs::ANY> {}
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) \
    ::spmd::tiling_structs::Setting {}
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) \
    ::spmd::tiling_structs::Setting {}

// The type or the format that one of the operator's tensors has, which is whatever the instance says.
#define ASCENDC_TPL_INPUT(index) ::spmd::tiling_structs::ANY
#define ASCENDC_TPL_OUTPUT(index) ::spmd::tiling_structs::ANY
