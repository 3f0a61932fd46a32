// Chooses the tiling struct of a kernel's instance from an ASCENDC_TPL_SEL.
// spmd_ascend/compiler/frontend/tiling_structs.py puts that list, and the kernel's template arguments, at the start of
// the kernel's body.
//
// Every part of the list is an empty object whose type holds its values, because only braces allow its trailing commas.
#pragma once
#include <type_traits>

#include "graph/c_types.h"
#include "spmd/elements/int4_and_complex.h"
#include "spmd/language/tiling.h"

namespace spmd::tiling_structs {

// The names that only a list may use.
struct Names {
    enum : uint64_t { ASCENDC_TPL_UI_RANGE, ASCENDC_TPL_UI_LIST, ASCENDC_TPL_UI_MIX };
};

constexpr uint64_t ANY = UINT64_MAX, UNLISTED_TYPE = ANY - 1;

template <typename T>
constexpr uint64_t TYPE_NUMBER = UNLISTED_TYPE;

#define SPMD_TYPE_NUMBER(name, T) \
    template <>                   \
    inline constexpr uint64_t TYPE_NUMBER<T> = C_DT_##name
SPMD_TYPE_NUMBER(FLOAT, float);
SPMD_TYPE_NUMBER(FLOAT16, half);
SPMD_TYPE_NUMBER(BF16, bfloat16_t);
SPMD_TYPE_NUMBER(DOUBLE, double);
SPMD_TYPE_NUMBER(BOOL, bool);
SPMD_TYPE_NUMBER(INT4, AscendC::int4b_t);
SPMD_TYPE_NUMBER(INT8, int8_t);
SPMD_TYPE_NUMBER(INT16, int16_t);
SPMD_TYPE_NUMBER(INT32, int32_t);
SPMD_TYPE_NUMBER(INT64, int64_t);
SPMD_TYPE_NUMBER(UINT8, uint8_t);
SPMD_TYPE_NUMBER(UINT16, uint16_t);
SPMD_TYPE_NUMBER(UINT32, uint32_t);
SPMD_TYPE_NUMBER(UINT64, uint64_t);
SPMD_TYPE_NUMBER(COMPLEX32, AscendC::Complex<half>);
SPMD_TYPE_NUMBER(COMPLEX64, AscendC::Complex<float>);
SPMD_TYPE_NUMBER(HIFLOAT8, hifloat8_t);
SPMD_TYPE_NUMBER(FLOAT8_E5M2, fp8_e5m2_t);
SPMD_TYPE_NUMBER(FLOAT8_E4M3FN, fp8_e4m3fn_t);
SPMD_TYPE_NUMBER(FLOAT8_E8M0, fp8_e8m0_t);
SPMD_TYPE_NUMBER(FLOAT4_E2M1, fp4x2_e2m1_t);
SPMD_TYPE_NUMBER(FLOAT4_E1M2, fp4x2_e1m2_t);
#undef SPMD_TYPE_NUMBER

// A kernel's template argument, as a list would give it.
template <typename T>
constexpr uint64_t number_of()
{
    return TYPE_NUMBER<T>;
}

template <auto value>
constexpr uint64_t number_of()
{
    return uint64_t(value);
}

// What a selection allows for one template argument. Ranges are a count, and then the first and the last of each.
template <uint64_t mode, uint64_t... values>
struct Allowed {
    static constexpr bool has(uint64_t number)
    {
        constexpr uint64_t all[] = {values...};
        size_t at = 0;
        if (mode != Names::ASCENDC_TPL_UI_LIST) {
            for (at = 1; at < 1 + 2 * all[0]; at += 2) {
                if (all[at] <= number && number <= all[at + 1]) return true;
            }
        }
        for (; at < sizeof...(values); ++at) {
            if (all[at] == number || all[at] == ANY) return true;
        }
        return false;
    }
};

template <uint64_t... values>
using OneOf = Allowed<Names::ASCENDC_TPL_UI_LIST, values...>;

// A part that stands for no template argument.
struct Setting {};

template <typename T>
struct Struct : Setting {};

template <typename... Parts>
struct Selection {
    Selection(Parts...);
};

template <typename... Selected>
struct Selections {
    Selections(Selected...);
};

template <uint64_t... arguments>
struct Instance {
    // The parts of a selection are in the order of the template's parameters.
    template <typename... Parts>
    static constexpr bool is_in()
    {
        constexpr uint64_t numbers[] = {arguments..., 0};
        size_t next = 0;
        const auto allows = [&](auto part) {
            if constexpr (std::is_base_of_v<Setting, decltype(part)>) {
                return true;
            } else {
                return next < sizeof...(arguments) && part.has(numbers[next++]);
            }
        };
        return (allows(Parts{}) && ...);
    }
};

template <typename Default, typename... Parts>
struct StructAmong : Identity<Default> {};

template <typename Default, typename First, typename... Rest>
struct StructAmong<Default, First, Rest...> : StructAmong<Default, Rest...> {};

template <typename Default, typename T, typename... Rest>
struct StructAmong<Default, Struct<T>, Rest...> : Identity<T> {};

// The struct of the first selection that contains the instance, or else the default struct.
template <typename Default, typename Arguments, typename List>
struct Chosen : Identity<Default> {};

template <typename Default, typename Arguments, typename... Parts, typename... Rest>
struct Chosen<Default, Arguments, Selections<Selection<Parts...>, Rest...>>
    : std::conditional_t<Arguments::template is_in<Parts...>(), StructAmong<Default, Parts...>,
                         Chosen<Default, Arguments, Selections<Rest...>>> {};

struct OutsideKernels;

template <typename Default, typename List>
struct Chosen<Default, OutsideKernels, List> : Identity<Default> {
    static_assert(sizeof(Default) == 0,
                  "with ASCENDC_TPL_TILING_STRUCT_SEL, GET_TILING_DATA is emulated only in the body of a __global__ "
                  "function: use GET_TILING_DATA_WITH_STRUCT here");
};

}  // namespace spmd::tiling_structs

// The defaults. A kernel's own declarations of these names hide them.
using spmd_tiling_instance = spmd::tiling_structs::OutsideKernels;
struct spmd_tiling_selections {
    using List = void;
};

#define SPMD_TILING_INSTANCE(...) \
    using spmd_tiling_instance [[maybe_unused]] = ::spmd::tiling_structs::Instance<__VA_ARGS__>
#define SPMD_TILING_SELECTIONS(...)                                             \
    struct spmd_tiling_selections : ::spmd::tiling_structs::Names {             \
        using List = decltype(::spmd::tiling_structs::Selections{__VA_ARGS__}); \
    }

#define SPMD_GET_TILING_DATA_OF_INSTANCE(name, tiling)                                                            \
    typename ::spmd::tiling_structs::Chosen<compile_with_tiling_or_REGISTER_TILING_DEFAULT, spmd_tiling_instance, \
                                            typename spmd_tiling_selections::List>::Type name;                    \
    __builtin_memcpy(static_cast<void*>(&name), (tiling), sizeof name)
