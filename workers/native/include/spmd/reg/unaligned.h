// Loads and stores at addresses that are not multiples of 32, and Squeeze, which feeds such stores.
//
// The hardware moves whole blocks, and keeps the part of a block in an unaligned register from one call to the next.
// Here that register also knows which block it has, so a call that would splice in other bytes is a fault.
#pragma once
#include "spmd/reg/masks.h"
#include "spmd/reg/ub_access.h"

namespace AscendC::Reg {

struct UnalignReg {
    uintptr_t loaded_block = UINTPTR_MAX;
    uintptr_t end = 0;  // the UB offset after the bytes that wait to be stored
    uint32_t waiting = 0;
    const void* source = nullptr;  // the register that they came from
    uint32_t last_load = 0;        // as that of a Vector
    uint8_t bits[spmd::UB_ALIGNMENT] = {}, origins[spmd::UB_ALIGNMENT] = {};
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

enum class GatherMaskMode { NO_STORE_REG, STORE_REG };

}  // namespace AscendC::Reg

namespace spmd::reg {

using AscendC::Reg::UnalignReg;

inline void prime(UnalignReg& ureg, const void* address) { ureg.loaded_block = ub_offset(address) / UB_ALIGNMENT; }

template <typename R>
inline void load_unaligned(R& to, UnalignReg& ureg, const void* from, int64_t step)
{
    assign(to, read_ub<WordOf<R>, R::LANES>(from, unit_of<ElementOf<R>>, {&to}));
    const uintptr_t offset = ub_offset(from);
    if (offset % UB_ALIGNMENT != 0 && offset / UB_ALIGNMENT != ureg.loaded_block) spmd_fault("unprimed-load", offset);
    prime(ureg, advanced(from, step));
}

inline void require_end(const UnalignReg& ureg, const void* address)
{
    if (ureg.waiting != 0 && ub_offset(address) != ureg.end) spmd_fault("unposted-store", ub_offset(address), ureg.end);
}

// Writes up to the last boundary that the bytes reach, and keeps the rest.
inline void store_unaligned(UnalignReg& ureg, void* to, const void* new_bits, const uint8_t* new_origins,
                            uint32_t bytes, uint32_t unit)
{
    require_ub(to, bytes, unit);
    require_end(ureg, to);
    uint8_t bits[2 * VL + UB_ALIGNMENT], origins[sizeof bits];
    const uint32_t before = ureg.waiting, total = before + bytes;
    ureg.end = ub_offset(to) + bytes;
    ureg.waiting = total < ureg.end % UB_ALIGNMENT ? total : ureg.end % UB_ALIGNMENT;
    const auto splice = [&](uint8_t* all, uint8_t* kept, const void* added) {
        __builtin_memcpy(all, kept, UB_ALIGNMENT);
        __builtin_memcpy(all + before, added, bytes);
        __builtin_memcpy(kept, all + total - ureg.waiting, ureg.waiting);
    };
    splice(bits, ureg.bits, new_bits);
    if constexpr (CHECKED) {
        splice(origins, ureg.origins, new_origins);
        depend_on(ureg.last_load);
        ureg.last_load = spmd_vf_state.last_load;
    }
    write_bytes(advanced(to, -int64_t(before)), bits, origins, total - ureg.waiting, unit, {ureg.source});
}

template <typename R>
inline void store_unaligned(UnalignReg& ureg, void* to, const R& from, uint32_t bytes)
{
    const auto& lanes = lanes_of(from);
    ureg.source = &from;
    store_unaligned(ureg, to, lanes.bits, lanes.origin_bytes(), bytes, unit_of<ElementOf<R>>);
}

inline void flush(UnalignReg& ureg)
{
    if constexpr (CHECKED) depend_on(ureg.last_load);
    write_bytes(spmd_ub + ureg.end - ureg.waiting, ureg.bits, ureg.origins, ureg.waiting, 1, {ureg.source});
    ureg.waiting = 0;
}

}  // namespace spmd::reg

namespace AscendC::Reg {

template <typename T>
__simd_callee__ inline void LoadUnAlignPre(UnalignReg& ureg, const T* from, AddrReg offset = {})
{
    spmd::reg::prime(ureg, spmd::reg::advanced(from, offset.bytes));
}

template <typename T = DefaultType, typename U>
__simd_callee__ inline void LoadUnAlign(U& to, UnalignReg& ureg, const T* from)
{
    spmd::reg::require_type<T, U>();
    spmd::reg::require_single<U>();
    spmd::reg::load_unaligned(to, ureg, from, spmd::reg::VL);
}

template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, typename U>
__simd_callee__ inline void LoadUnAlign(U& to, UnalignReg& ureg, T*& from, uint32_t stride)
{
    spmd::reg::require_type<T, U>();
    spmd::reg::require_update<post>();
    spmd::reg::load_unaligned(to, ureg, from, int32_t(stride) * int64_t(sizeof(T)));
    from += int32_t(stride);
}

// The manual says that the last argument is not used.
template <typename T = DefaultType, typename U>
__simd_callee__ inline void LoadUnAlign(U& to, UnalignReg& ureg, const T* from, AddrReg offset, uint32_t)
{
    LoadUnAlign(to, ureg, spmd::reg::advanced(from, offset.bytes));
}

template <typename T = DefaultType, typename U>
__simd_callee__ inline void Load(U& to, const T* from)
{
    UnalignReg ureg;
    LoadUnAlignPre(ureg, from);
    LoadUnAlign(to, ureg, from);
}

template <typename T = DefaultType, typename U>
__simd_callee__ inline void Store(T* to, const U& from, uint32_t count = U::LANES)
{
    namespace r = spmd::reg;
    r::require_type<T, U>();
    spmd::require_within("count", count, 0, U::LANES);
    r::require_ub(to, count * sizeof(T), r::unit_of<T>);
    const auto& lanes = r::lanes_of(from);
    r::write_bytes(to, lanes.bits, lanes.origin_bytes(), count * sizeof(T), sizeof(T), {&from});
}

template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, typename U>
__simd_callee__ inline void StoreUnAlign(T*& to, const U& from, UnalignReg& ureg, uint32_t count)
{
    spmd::reg::require_type<T, U>();
    spmd::reg::require_update<post>();
    spmd::require_within("postUpdateStride", count, 0, U::LANES);
    spmd::reg::store_unaligned(ureg, to, from, count * sizeof(T));
    to += count;
}

template <typename T, PostLiteral post = PostLiteral::POST_MODE_UPDATE>
__simd_callee__ inline void StoreUnAlignPost(T*& to, UnalignReg& ureg, int32_t stride)
{
    spmd::reg::require_update<post>();
    spmd::reg::require_end(ureg, to);
    spmd::reg::flush(ureg);
    to += stride;
}

template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, typename U>
__simd_callee__ inline void StoreUnAlign(T* to, const U& from, UnalignReg& ureg, AddrReg offset)
{
    spmd::reg::require_type<T, U>();
    spmd::reg::require_single<U>();
    spmd::reg::store_unaligned(ureg, spmd::reg::advanced(to, offset.bytes), from, spmd::reg::VL);
}

template <typename T>
__simd_callee__ inline void StoreUnAlignPost(T*, UnalignReg& ureg, AddrReg)
{
    spmd::reg::flush(ureg);
}

template <typename T>
__simd_callee__ inline void StoreUnAlign(T*& to, const MaskReg& from, UnalignReg& ureg)
{
    namespace r = spmd::reg;
    r::require_type<T, RegTensor<T>, r::B16 | r::B32>();
    const auto bytes = r::packed_flags<r::VL / sizeof(T)>(from);
    ureg.source = &from;
    r::store_unaligned(ureg, to, bytes.bits, bytes.origin_bytes(), sizeof bytes.bits, sizeof bytes.bits);
    to = r::advanced(to, sizeof bytes.bits);
}

template <SpecialPurposeReg>
__simd_callee__ inline void ClearSpr()
{
    spmd::written_special(spmd_modes()->registers).clear_ar();
    spmd::check_modes_set(spmd::CoreMode::SqueezedBytes);
}

// Once a bit of the mask is undefined, so is the place of each later element.
template <typename T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename U>
__simd_callee__ inline void Squeeze(U& to, const U& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::INTEGERS_8 | r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS>();
    const auto& lanes = r::lanes_of(from);
    r::Lanes<r::WordOf<U>, U::LANES> kept = {};
    r::Flag doubt = {};
    uint32_t count = 0;
    for (uint32_t i = 0; i < U::LANES; ++i) {
        const r::Flag flag = r::flag_of<U::LANES>(mask, i);
        doubt = r::computed(flag.bits, doubt, flag);
        kept.set(count, r::choose(doubt, lanes[i]));
        count += flag.bits;
    }
    r::assign(to, kept);
    if constexpr (store == GatherMaskMode::STORE_REG) {
        spmd::RegisterModes& registers = spmd::written_special(spmd_modes()->registers);
        spmd::check_modes_used(spmd::CoreMode::SqueezedBytes);
        if (registers.squeezed != 0) spmd_fault("unpaired-squeeze", registers.squeezed);
        registers.ar += registers.squeezed = count * sizeof(r::WordOf<U>);
    }
}

// Stores what the last Squeeze kept, after the bytes that AR had counted before it. Without the update, AR does not
// count the new bytes.
template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, typename U,
          typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void StoreUnAlign(T* to, const U& from, UnalignReg& ureg)
{
    spmd::reg::require_type<T, U>();
    spmd::reg::require_single<U>();
    spmd::RegisterModes& registers = spmd_modes()->registers;
    const int64_t before = registers.ar - registers.squeezed;
    spmd::reg::store_unaligned(ureg, spmd::reg::advanced(to, before), from, registers.squeezed);
    registers.squeezed = 0;
    if (post == PostLiteral::POST_MODE_NORMAL) spmd::written_special(registers).ar = before;
}

template <typename T>
__simd_callee__ inline void StoreUnAlignPost(T*, UnalignReg& ureg)
{
    spmd::reg::flush(ureg);
}

}  // namespace AscendC::Reg
