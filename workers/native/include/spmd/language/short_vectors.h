// SIMT's short vector types. Each is aligned to its size, and those of three elements take the room of four.
#pragma once
#include "spmd/elements/traits.h"

#define SPMD_SHORT_VECTORS(name, T)                          \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };       \
    struct alignas(4 * sizeof(T)) name##3 { T x, y, z; };    \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; }; \
    template <typename = void>                               \
    constexpr name##2 make_##name##2(T x, T y)               \
    {                                                        \
        return {x, y};                                       \
    }                                                        \
    template <typename = void>                               \
    constexpr name##3 make_##name##3(T x, T y, T z)          \
    {                                                        \
        return {x, y, z};                                    \
    }                                                        \
    template <typename = void>                               \
    constexpr name##4 make_##name##4(T x, T y, T z, T w)     \
    {                                                        \
        return {x, y, z, w};                                 \
    }

SPMD_SHORT_VECTORS(char, signed char)
SPMD_SHORT_VECTORS(uchar, unsigned char)
SPMD_SHORT_VECTORS(short, short)
SPMD_SHORT_VECTORS(ushort, unsigned short)
SPMD_SHORT_VECTORS(int, int)
SPMD_SHORT_VECTORS(uint, unsigned)
SPMD_SHORT_VECTORS(long, long)
SPMD_SHORT_VECTORS(ulong, unsigned long)
SPMD_SHORT_VECTORS(longlong, long long)
SPMD_SHORT_VECTORS(ulonglong, unsigned long long)
SPMD_SHORT_VECTORS(float, float)
#undef SPMD_SHORT_VECTORS

constexpr half2 make_half2(half x, half y) { return {x, y}; }
constexpr bfloat16x2_t make_bfloat162(bfloat16_t x, bfloat16_t y) { return {x, y}; }

using float8_e4m3x2_t = spmd::Pair<float8_e4m3_t>;
using float8_e5m2x2_t = spmd::Pair<float8_e5m2_t>;
using hifloat8x2_t = spmd::Pair<hifloat8_t>;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
