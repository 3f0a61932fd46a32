// SIMT's integer functions.
#pragma once
#include "spmd/language/scalar_maths.h"

// Templates, so that a host function of the same name can be declared beside them.
#define SPMD_EXTREMES(prefix, T)                   \
    template <typename = void>                     \
    __simt_callee__ inline T prefix##min(T a, T b) \
    {                                              \
        return min(a, b);                          \
    }                                              \
    template <typename = void>                     \
    __simt_callee__ inline T prefix##max(T a, T b) \
    {                                              \
        return max(a, b);                          \
    }
SPMD_EXTREMES(u, unsigned)
SPMD_EXTREMES(ll, long long)
SPMD_EXTREMES(ull, unsigned long long)
#undef SPMD_EXTREMES

// The manual declares each of these for one signedness. A 32-bit or 64-bit integer of the other has the same bits.
namespace spmd {
template <typename T>
using Word = std::enable_if_t<std::is_integral_v<T>, std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;
}

template <typename T, typename Word = spmd::Word<T>>
__simt_callee__ inline std::make_unsigned_t<decltype(+T())> __brev(T x)
{
    return __builtin_elementwise_bitreverse(Word(x));
}

template <typename T, typename Word = spmd::Word<T>>
__simt_callee__ inline int __clz(T x)
{
    return __builtin_clzg(Word(x), int(8 * sizeof(Word)));
}

template <typename T, typename Word = spmd::Word<T>>
__simt_callee__ inline int __ffs(T x)
{
    return __builtin_ctzg(Word(x), -1) + 1;
}

template <typename T, typename Word = spmd::Word<T>>
__simt_callee__ inline int __popc(T x)
{
    return __builtin_popcountg(Word(x));
}

__simt_callee__ inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selectors)
{
    const uint64_t bytes = uint64_t(y) << 32 | x;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
    return result;
}

__simt_callee__ inline int __hadd(int x, int y) { return (int64_t(x) + y) >> 1; }
__simt_callee__ inline int __rhadd(int x, int y) { return (int64_t(x) + y + 1) >> 1; }
__simt_callee__ inline unsigned __uhadd(unsigned x, unsigned y) { return (uint64_t(x) + y) >> 1; }
__simt_callee__ inline unsigned __urhadd(unsigned x, unsigned y) { return (uint64_t(x) + y + 1) >> 1; }

__simt_callee__ inline unsigned __sad(int x, int y, unsigned z) { return unsigned(max(x, y)) - min(x, y) + z; }
__simt_callee__ inline unsigned __usad(unsigned x, unsigned y, unsigned z) { return max(x, y) - min(x, y) + z; }

__simt_callee__ inline int __mul24(int x, int y)
{
    return int64_t(int(unsigned(x) << 8)) * int(unsigned(y) << 8) >> 16;
}
__simt_callee__ inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xFFFFFF) * (y & 0xFFFFFF); }
__simt_callee__ inline int __mulhi(int x, int y) { return int64_t(x) * y >> 32; }
__simt_callee__ inline unsigned __umulhi(unsigned x, unsigned y) { return uint64_t(x) * y >> 32; }
__simt_callee__ inline long long __mul64hi(long long x, long long y) { return __int128(x) * y >> 64; }
__simt_callee__ inline long long __mul_i32toi64(int x, int y) { return int64_t(x) * y; }
__simt_callee__ inline unsigned long long __mul_i32toi64(unsigned x, unsigned y) { return uint64_t(x) * y; }

__simt_callee__ inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y)
{
    return static_cast<unsigned __int128>(x) * y >> 64;
}
