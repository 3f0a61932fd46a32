// How registers reach UB: the checks on an address, and what the checker is told.
#pragma once
#include "spmd/reg/lanes.h"

namespace AscendC::Reg {

enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };

template <typename T>
__simd_callee__ inline AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0)
{
    return {int32_t(index0 * stride0 * sizeof(T))};
}

template <typename T, typename... Inner>
__simd_callee__ inline AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1, uint32_t stride1,
                                             Inner... inner)
{
    static_assert(sizeof...(Inner) <= 4, "an AddrReg follows at most four loops");
    return {int32_t(index0 * stride0 * sizeof(T) + CreateAddrReg<T>(index1, stride1, inner...).bytes)};
}

}  // namespace AscendC::Reg

namespace spmd::reg {

// A bit for each VfAccess that it stands for.
constexpr uint32_t kinds_of(AscendC::Reg::MemType type)
{
    using AscendC::Reg::MemType;
    if (type == MemType::VEC_ALL) return kinds_of(MemType::VEC_STORE) | kinds_of(MemType::VEC_LOAD);
    if (type == MemType::SCALAR_ALL) return kinds_of(MemType::SCALAR_STORE) | kinds_of(MemType::SCALAR_LOAD);
    return 1 << int(type);
}

// A VF's accesses run in program order here, unless a seed lets them overtake each other.
__attribute__((always_inline)) inline bool may_overtake() { return spmd_is_seeded_build() && spmd_seeded->overtakes; }

inline void barrier(AscendC::Reg::MemType from, AscendC::Reg::MemType to)
{
    if constexpr (CHECKED) spmd_check_vf_barrier(kinds_of(from), kinds_of(to));
    if (may_overtake()) spmd_seeded_vf_barrier(kinds_of(from), kinds_of(to));
}

inline bool may_overtake_at(const void* address, uint64_t bytes)
{
    const uintptr_t offset = uintptr_t(address) - uintptr_t(spmd_ub);
    return may_overtake() && offset < SPMD_UB_BYTES && bytes <= SPMD_UB_BYTES - offset;
}

}  // namespace spmd::reg

// Under a seed, spmd_ascend/compiler/instrument/pipe_order.py puts these around a VF's scalar accesses.
SPMD_HOOK const void* spmd_source_in_vf(const void* address, uint64_t bytes) noexcept
{
    return spmd::reg::may_overtake_at(address, bytes) ? spmd_seeded_vf_load(address, bytes, nullptr) : address;
}

SPMD_HOOK void spmd_before_store_in_vf(void* address, uint64_t bytes) noexcept
{
    if (spmd::reg::may_overtake_at(address, bytes)) spmd_seeded_vf_store(address, bytes, nullptr, nullptr);
}

SPMD_HOOK void spmd_after_store_in_vf(void* address, uint64_t bytes) noexcept
{
    if (spmd::reg::may_overtake_at(address, bytes)) spmd_seeded_vf_stored();
}

namespace AscendC::Reg {

template <MemType from, MemType to>
__simd_callee__ inline void LocalMemBar()
{
    constexpr auto is_scalar = [](MemType type) { return int(type) / 2 == 1 || type == MemType::SCALAR_ALL; };
    constexpr auto is_load = [](MemType type) { return type == MemType::VEC_LOAD || type == MemType::SCALAR_LOAD; };
    static_assert((from >= MemType::VEC_ALL) == (to >= MemType::VEC_ALL) && !(is_scalar(from) && is_scalar(to)) &&
                      !(is_load(from) && is_load(to)),
                  "LocalMemBar does not take this pair of MemType");
    spmd::reg::barrier(from, to);
}

}  // namespace AscendC::Reg

namespace spmd::reg {

using AscendC::Reg::PostLiteral;

template <PostLiteral post>
constexpr void require_update()
{
    static_assert(post == PostLiteral::POST_MODE_UPDATE, "this form takes only PostLiteral::POST_MODE_UPDATE");
}

// The 64-bit types move as pairs of 32 bits.
template <typename T>
constexpr uint32_t unit_of = sizeof(T) < 4 ? sizeof(T) : 4;

template <typename T>
inline T* advanced(T* address, int64_t bytes)
{
    return reinterpret_cast<T*>(uintptr_t(address) + bytes);
}

inline uintptr_t ub_offset(const void* address) { return uintptr_t(address) - uintptr_t(spmd_ub); }

inline void require_ub(const void* address, uint32_t bytes, uint32_t alignment)
{
    const uintptr_t offset = ub_offset(address);
    if (offset >= SPMD_UB_BYTES) spmd_fault("not-ub", int64_t(address), int64_t(spmd_ub));
    if (offset % alignment != 0) {
        if (alignment == UB_ALIGNMENT) spmd_fault("misaligned-ub", offset, offset % UB_ALIGNMENT);
        spmd_fault("misaligned-register", offset, alignment);
    }
    if (offset + bytes > SPMD_UB_BYTES) spmd_fault("past-ub", offset, bytes, SPMD_UB_BYTES);
}

inline RegisterOperands with_base_of_argument(RegisterOperands operands)
{
    operands.base = base_of_argument(operands.base);
    return operands;
}

template <typename W, uint32_t count>
inline Lanes<W, count> read_ub(const void* from, uint32_t alignment, RegisterOperands operands = {})
{
    Lanes<W, count> lanes;
    require_ub(from, sizeof lanes.bits, alignment);
    const void* source = may_overtake() ? spmd_seeded_vf_load(from, sizeof lanes.bits, operands.variable) : from;
    __builtin_memcpy(lanes.bits, source, sizeof lanes.bits);
    if constexpr (CHECKED)
        spmd_check_register(from, sizeof lanes.bits, lanes.origin_bytes(), nullptr, sizeof(W),
                            with_base_of_argument(operands));
    return lanes;
}

inline void write_bytes(void* to, const void* bits, uint8_t* origins, uint32_t bytes, uint32_t element,
                        RegisterOperands operands)
{
    if (may_overtake()) spmd_seeded_vf_store(to, bytes, nullptr, operands.variable);
    __builtin_memcpy(to, bits, bytes);
    if (may_overtake()) spmd_seeded_vf_stored();
    if constexpr (CHECKED) {
        uint8_t all[2 * VL + UB_ALIGNMENT];
        __builtin_memset(all, 1, bytes);
        spmd_check_register(to, bytes, origins, all, element, with_base_of_argument(operands));
    }
}

template <typename W, uint32_t count>
inline void write_ub(void* to, uint32_t alignment, const Lanes<W, count>& lanes, RegisterOperands operands)
{
    require_ub(to, sizeof lanes.bits, alignment);
    write_bytes(to, lanes.bits, lanes.origin_bytes(), sizeof lanes.bits, sizeof(W), operands);
}

// Bytes that are masked off are written back as they were: nothing else runs on the core meanwhile. They may lie past
// the end of UB.
__attribute__((noinline)) inline void write_some(char* __restrict to, const char* bits, const char* on, uint32_t bytes)
{
    if (ub_offset(to) + bytes > SPMD_UB_BYTES) {
        while (bytes > 0 && on[bytes - 1] == 0) --bytes;
        require_ub(to, bytes, 1);
    }
    for (uint32_t i = 0; i < bytes; ++i) to[i] = (bits[i] & on[i]) | (to[i] & ~on[i]);
}

template <uint32_t count, typename Values, typename Flags>
inline void write_ub(void* to, uint32_t alignment, Values lane_at, Flags flag_at, RegisterOperands operands)
{
    using W = decltype(lane_at(0).bits);
    require_ub(to, 0, alignment);
    const auto lanes =
        build<count, Code::Straight>([&](uint32_t i) { return computed(lane_at(i).bits, lane_at(i), flag_at(i)); });
    alignas(32) W on[count];
    W all_on = -1;
#pragma clang loop vectorize_width(count) interleave_count(1) unroll(disable)
    for (uint32_t i = 0; i < count; ++i) all_on &= on[i] = -W(flag_at(i).bits);
    if (may_overtake()) spmd_seeded_vf_store(to, sizeof on, on, operands.variable);
    if (all_on != 0 && ub_offset(to) + sizeof on <= SPMD_UB_BYTES) {
        __builtin_memcpy(to, lanes.bits, sizeof on);
    } else {
        alignas(32) char copies[2][sizeof on];  // so that only this path needs the values in memory
        __builtin_memcpy(copies[0], lanes.bits, sizeof on);
        __builtin_memcpy(copies[1], on, sizeof on);
        write_some(static_cast<char*>(to), copies[0], copies[1], sizeof on);
    }
    if (may_overtake()) spmd_seeded_vf_stored();
    if constexpr (CHECKED) {
        spmd_check_register(to, sizeof on, lanes.origin_bytes(), reinterpret_cast<uint8_t*>(on), sizeof(W),
                            with_base_of_argument(operands));
    }
}

template <typename R>
inline bool is_block_on(const MaskReg& mask, uint32_t block)
{
    uint8_t on = 0;
    for (uint32_t i = 0; i < R::LANES / BLOCKS; ++i) on |= flag_of<R::LANES>(mask, block * R::LANES / BLOCKS + i).bits;
    return on;
}

}  // namespace spmd::reg
