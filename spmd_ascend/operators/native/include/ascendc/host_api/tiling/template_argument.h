// Packs a kernel's template arguments into a tiling key. For host sides, this hides the kernel's header.
//
// The parameters take their bits in the order of their declaration, from bit 0 up. An integer is packed as its index
// among the declared values. A bool, a type, a format and a kernel type are packed as they are.
#pragma once
#include <stdint.h>

#include <vector>

#include "graph/c_types.h"

namespace spmd::host {

// Any integer or enumerator.
struct KeyNumber {
    template <typename T>
    KeyNumber(T number) : value(uint64_t(number))
    {
    }

    uint64_t value;
};

// If it `is_indexed`, `declared` starts with ASCENDC_TPL_UI_RANGE or its kin.
struct KeyParameter {
    const char* name;
    KeyNumber bits;
    bool is_indexed;
    std::vector<KeyNumber> declared;
};

// Among the declared values, it stands for whatever type or format one of the operator's tensors has.
constexpr uint64_t ANY_KEY_VALUE = UINT64_MAX;

// If the arguments do not fit the parameters, that is reported when the tiling function has returned.
uint64_t pack_key(const std::vector<KeyParameter>& parameters, const std::vector<KeyNumber>& arguments,
                  const char* file, int line);

}  // namespace spmd::host

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8

#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2

// operators/template_keys.py numbers them alike.
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 2
#define ASCENDC_TPL_MIX_AIC_1_0 3
#define ASCENDC_TPL_MIX_AIC_1_1 4
#define ASCENDC_TPL_MIX_AIC_1_2 5
#define ASCENDC_TPL_AICORE 6
#define ASCENDC_TPL_VECTORCORE 7
#define ASCENDC_TPL_MIX_AICORE 8
#define ASCENDC_TPL_MIX_VECTOR_CORE 9

#define ASCENDC_TPL_INPUT(index) ::spmd::host::ANY_KEY_VALUE
#define ASCENDC_TPL_OUTPUT(index) ::spmd::host::ANY_KEY_VALUE

// clang-format off
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) ::spmd::host::KeyParameter{#name, bits, true, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_DECL(name, ...) ::spmd::host::KeyParameter{#name, 1, false, {__VA_ARGS__}}
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ::spmd::host::KeyParameter{#name, 8, false, {__VA_ARGS__}}
// clang-format on
#define ASCENDC_TPL_DATATYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL

#define ASCENDC_TPL_ARGS_DECL(name, ...) \
    static const std::vector<::spmd::host::KeyParameter> spmd_key_parameters = {__VA_ARGS__}

// Which instances are built matters only to the kernel.
#define ASCENDC_TPL_SEL(...) static_assert(true)

#define GET_TPL_TILING_KEY(...) ::spmd::host::pack_key(spmd_key_parameters, {__VA_ARGS__}, __FILE__, __LINE__)
#define ASCENDC_TPL_SEL_PARAM(context, ...)                       \
    do {                                                          \
        (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__)); \
    } while (0)
