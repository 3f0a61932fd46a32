// Loads and stores by a register of indices.
#pragma once
#include "spmd/reg/ub_access.h"

namespace spmd::reg {

// Calls `access(lane, address)` for each lane that is on. Indices count in `unit` bytes.
template <uint32_t count, uint32_t mask_lanes = count, typename T, typename Indices, typename Access>
inline void for_each_index(T* base, const Indices& indices, uint32_t unit, const MaskReg& mask, Access access)
{
    static_assert(Indices::LANES >= count, "the index register has fewer elements than the data");
    require_ub(base, 0, 1);
    if (ub_offset(base) % UB_ALIGNMENT != 0) spmd_warn("misaligned-base", ub_offset(base), 0, 0);
    const auto& lanes = lanes_of(indices);
    if constexpr (PROFILED) spmd_profile_begin_indexed();
#pragma clang loop unroll(disable)
    for (uint32_t i = 0; i < count; ++i) {
        if (!flag_of<mask_lanes>(mask, i).bits) continue;
        if (CHECKED && lanes[i].origins != 0) spmd_check_use(true, 0, any_origin(lanes[i].origins));
        access(i, advanced(base, uint64_t(lanes[i].bits) * unit));
    }
    if constexpr (PROFILED) spmd_profile_end_indexed(count);
}

template <typename T>
constexpr uint32_t indices_for = sizeof(T) <= 2   ? U16
                                 : sizeof(T) == 4 ? U32
                                                  : U32 | U64;

}  // namespace spmd::reg

namespace AscendC::Reg {

template <typename T0 = DefaultType, typename T1, typename T2 = DefaultType, typename T3, typename T4>
__simd_callee__ inline void Gather(T3& to, const T1* base, const T4& indices, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T0, T3,
                    ((r::type_bit<T1> & (r::S8 | r::U8)) != 0 ? r::S16 | r::U16 : r::type_bit<T1> & r::NUMBERS)>();
    r::require_type<T2, T4, r::indices_for<T1>>();
    r::Lanes<r::WordOf<T3>, T3::LANES> lanes = {};
    r::for_each_index<T3::LANES>(base, indices, sizeof(T1), mask, [&](uint32_t i, const void* from) {
        const auto lane =
            r::resized<r::WordOf<T3>>(r::read_ub<spmd::BitsOf<T1>, 1>(from, r::unit_of<T1>, {&to, base})[0]);
        lanes.set(i, r::choose(r::flag_of<T3::LANES>(mask, i), lane));
    });
    r::assign(to, lanes);
}

// The mask is read as for the eight indices, which are in bytes.
template <typename T = DefaultType, typename U, typename S>
__simd_callee__ inline void GatherB(U& to, const T* base, const S& indices, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U>();
    r::require_single<U>();
    r::require_type<DefaultType, S, r::U32>();
    constexpr uint32_t count = U::LANES / r::BLOCKS;
    r::Lanes<r::WordOf<U>, U::LANES> lanes = {};
    r::for_each_index<r::BLOCKS, S::LANES>(base, indices, 1, mask, [&](uint32_t block, const void* from) {
        const auto part = r::read_ub<r::WordOf<U>, count>(from, spmd::UB_ALIGNMENT, {&to, base});
        for (uint32_t i = 0; i < count; ++i) lanes.set(block * count + i, part[i]);
    });
    r::assign(to, lanes);
}

// Of 8-bit elements, the even ones are stored. Where indices repeat, the last stays.
template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>
__simd_callee__ inline void Scatter(T* base, const S& from, const V& indices, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, S, r::NUMBERS>();
    r::require_type<U, V, r::indices_for<T>>();
    constexpr uint32_t step = sizeof(T) == 1 ? 2 : 1, count = S::LANES / step;
    const auto& lanes = r::lanes_of(from);
    r::for_each_index<count>(base, indices, sizeof(T), mask, [&](uint32_t i, void* to) {
        r::write_ub(to, r::unit_of<T>,
                    r::build<1>([&](uint32_t) { return r::choose(r::flag_of<count>(mask, i), lanes[i * step]); }),
                    {&from, base});
    });
}

}  // namespace AscendC::Reg
