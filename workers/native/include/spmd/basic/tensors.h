// LocalTensor and GlobalTensor: typed views of UB and GM.
#pragma once
#include "spmd/basic/shape_info.h"
#include "spmd/elements/int4_and_complex.h"

namespace spmd {

// On the device an address in UB is an offset, and programs keep only its low bits.
inline char* ub_at(uint64_t address)
{
    const uint32_t low = address;
    return spmd_ub + (low < SPMD_UB_BYTES ? low : low - uint32_t(uintptr_t(spmd_ub)));
}

// An address in UB, with the bounds of its buffer. To programs it is a number.
struct UbPlace {
    char* start = nullptr;
    const char *buffer_start = nullptr, *buffer_end = nullptr;

    // A bare address is bound only by UB.
    void operator=(uint64_t address)
    {
        start = ub_at(address);
        buffer_start = spmd_ub;
        buffer_end = spmd_ub + SPMD_UB_BYTES;
    }

    operator uint64_t() const { return uint64_t(start); }
};

}  // namespace spmd

namespace AscendC {

// Code that is shared with the cube core's kernels may name its positions and memories. Using one is refused.
// clang-format off
enum class TPosition : uint8_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, TSCM = 13, C2PIPE2GM, C2PIPE2LOCAL, MAX
};
// clang-format on
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF };

}  // namespace AscendC

namespace spmd {

constexpr bool is_of_cube(AscendC::TPosition position)
{
    using P = AscendC::TPosition;
    return position != P::GM && position != P::MAX && (position < P::VECIN || position > P::VECCALC);
}

template <AscendC::TPosition position>
struct CubePosition {
    CubePosition() { needs_cube<position>(); }
};

struct VectorPositions {};

// The base of a class that has positions, so that making one for the cube core is refused.
template <AscendC::TPosition first, AscendC::TPosition second = first>
using Positions = std::conditional_t<is_of_cube(first) || is_of_cube(second),
                                     CubePosition<is_of_cube(first) ? first : second>, VectorPositions>;

}  // namespace spmd

namespace AscendC {

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };

using TTagType = int32_t;

// Where a tensor is, and how many bytes it has.
struct TBuffAddr {
    spmd::UbPlace bufferAddr;
    uint32_t dataLen = 0;
    uint8_t logicPos = uint8_t(TPosition::MAX);
};

template <typename T>
class LocalTensor {
public:
    using PrimType = PrimT<T>;

    LocalTensor() = default;
    __aicore__ LocalTensor(TPosition position, uint32_t offset, uint32_t count)
        : LocalTensor(view(spmd_ub + offset, count, position))
    {
        if (spmd::is_of_cube(position)) spmd_fault("cube-memory");
        spmd::check_buffer(data(), place().buffer_end - place().buffer_start, spmd::BufferKind::View);
    }

    // The TensorTrait gives the position, and its layout the size.
    template <typename Trait = T, TPosition where = Trait::tPos>
    __aicore__ LocalTensor(uint32_t offset) : LocalTensor(where, offset, Trait::spmd_extent())
    {
    }

    SPMD_GIVES_BASE uint64_t GetPhyAddr(uint32_t offset = 0) const
    {
        return spmd::with_base(reinterpret_cast<uint64_t>(at(offset)), base());
    }

    int32_t GetPosition() const { return address_.logicPos; }
    uint32_t GetSize() const { return spmd::elements_in<T>(address_.dataLen); }
    uint32_t GetLength() const { return address_.dataLen; }
    void SetSize(uint32_t size) { address_.dataLen = spmd::bytes_for<T>(size); }
    void SetBufferLen(uint32_t bytes) { SetSize(spmd::elements_in<T>(bytes)); }
    TTagType GetUserTag() const { return tag; }
    void SetUserTag(TTagType value) { tag = value; }
    ShapeInfo GetShapeInfo() const { return shape; }
    void SetShapeInfo(const ShapeInfo& info) { shape = info; }

    __aicore__ PrimType GetValue(uint32_t index) const
    {
        spmd::check_access(element(index, false), spmd::Access::Read, 0, base());
        if constexpr (spmd::is_half_byte<T>) return {uint8_t(at(index)->spmd_bits >> index % 2 * 4 & 0xF)};
        return *at(index);
    }

    __aicore__ SPMD_GIVES_BASE PrimType& operator()(uint32_t index) const
    {
        static_assert(!spmd::is_half_byte<T>, "an element of four bits has no address: use GetValue and SetValue");
        return *spmd::with_base(element(index, true), base());
    }

    template <typename Value>
    __aicore__ void SetValue(uint32_t index, Value value) const
    {
        spmd::check_access(element(index, true), spmd::Access::Write, 0, base());
        if constexpr (spmd::is_half_byte<T>) {
            uint8_t& pair = at(index)->spmd_bits;
            pair = (pair & 0xF0 >> index % 2 * 4) | (PrimType(value).spmd_bits & 0xF) << index % 2 * 4;
        } else {
            data()[index] = static_cast<PrimType>(value);
        }
    }

    LocalTensor operator[](uint32_t offset) const
    {
        return part<T>(at(offset), offset < GetSize() ? GetSize() - offset : 0);
    }

    template <typename To>
    LocalTensor<To> ReinterpretCast() const
    {
        return part<To>(data(), spmd::elements_in<To>(GetLength()));
    }

    // For `z = x + y` (tensor/).
    template <typename Expression, typename = typename Expression::SpmdExpression>
    __aicore__ void operator=(const Expression& expression) const
    {
        expression.store_in(*this);
    }

    template <typename From>
    void SetAddrWithOffset(const LocalTensor<From>& source, uint32_t offset)
    {
        *this = source[offset].template ReinterpretCast<T>();
    }

    // The manual has no page for these two, nor for `address_`, but operators make tensors with them.
    void SetAddr(const TBuffAddr& address) { address_ = address; }

    __aicore__ void InitBuffer(uint32_t offset, uint32_t count)
    {
        address_ = LocalTensor(TPosition(address_.logicPos), offset, count).address_;
    }

    TBuffAddr address_;  // which must come first (spmd/instructions/shadows.h)

    __aicore__ void Print(uint32_t length) const;  // dump.h
    __aicore__ void Print() const { Print(GetSize()); }

    // The rest is the emulator's own. A view is a whole buffer, which takes whole blocks of 32 bytes.
    static LocalTensor view(void* start, uint32_t count, TPosition position)
    {
        LocalTensor tensor;
        spmd::UbPlace& place = tensor.address_.bufferAddr;
        place.buffer_start = place.start = static_cast<char*>(start);
        place.buffer_end = place.start + spmd::round_up(spmd::bytes_for<T>(count), spmd::UB_ALIGNMENT);
        tensor.address_.logicPos = uint8_t(position);
        tensor.SetSize(count);
        return tensor;
    }

    // A tensor that starts at `first`, and is bound by this one's buffer even if that does not hold it.
    LocalTensor moved_to(void* first) const
    {
        const char* end = place().buffer_end;
        return part<T>(first, first < end ? spmd::elements_in<T>(end - static_cast<char*>(first)) : 0);
    }

    PrimType* data() const { return reinterpret_cast<PrimType*>(address_.bufferAddr.start); }

    spmd::Operand operand(bool written, uint64_t bytes, uint64_t rows = 1, uint64_t pitch = 0) const
    {
        spmd::Operand rest = spmd::rows_at(spmd::Operand::UB, data(), written, bytes, rows, pitch);
        rest.buffer_start = place().buffer_start;
        rest.buffer_end = place().buffer_end;
        return rest;
    }

private:
    template <typename>
    friend class LocalTensor;

    const spmd::UbPlace& place() const { return address_.bufferAddr; }

    // The start of a buffer could also be the end of the one before it.
    const void* base() const { return reinterpret_cast<const void*>(uintptr_t(place().buffer_start) + 1); }

    PrimType* at(uint32_t index) const { return data() + (spmd::is_half_byte<T> ? index / 2 : index); }

    template <typename To>
    LocalTensor<To> part(void* first, uint32_t size) const
    {
        LocalTensor<To> other;
        other.address_ = address_;
        other.address_.bufferAddr.start = static_cast<char*>(first);
        other.SetSize(size);
        other.tag = tag;
        return other;
    }

    PrimType* element(uint32_t index, bool written) const
    {
        spmd::Operand access = operand(written, sizeof(PrimType));
        access.start = at(index);
        const spmd::KeptOrigin kept;
        spmd_auto_sync(&access, spmd::SYNCHRONISES);
        return at(index);
    }

    TTagType tag = 0;
    ShapeInfo shape;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = PrimT<T>;

    void SetGlobalBuffer(PrimType* buffer, uint64_t size) { point_at(buffer, size, spmd::base_of(buffer), false); }
    void SetGlobalBuffer(PrimType* buffer) { point_at(buffer, 0, spmd::base_of(buffer), true); }

    SPMD_GIVES_BASE const PrimType* GetPhyAddr() const { return spmd::with_base(start, base); }
    SPMD_GIVES_BASE PrimType* GetPhyAddr(uint64_t offset) const { return spmd::with_base(at(offset), base); }

    uint64_t GetSize() const
    {
        if (spmd::CHECKED && lacks_size) spmd_result_origin = spmd_check_unset_size();
        return count;
    }

    ShapeInfo GetShapeInfo() const { return shape; }
    void SetShapeInfo(const ShapeInfo& info) { shape = info; }

    // L2 is coherent, so the hint changes no result.
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode)
    {
    }

    __aicore__ PrimType GetValue(uint64_t index) const
    {
        std::remove_const_t<PrimType> value;
        spmd_cache_read(&value, element(index, false), sizeof value);
        spmd::check_access(at(index), spmd::Access::Read, 0, base);
        if constexpr (spmd::is_half_byte<T>) return {uint8_t(value.spmd_bits >> index % 2 * 4 & 0xF)};
        return value;
    }

    __aicore__ SPMD_GIVES_BASE PrimType& operator()(uint64_t index) const
    {
        static_assert(!spmd::is_half_byte<T>, "an element of four bits has no address: use GetValue");
        return *spmd::with_base(element(index, true), base);
    }

    // Alone among the element accessors, this one gets no automatic synchronisation.
    __aicore__ void SetValue(uint64_t index, PrimType value) const
    {
        static_assert(!spmd::is_half_byte<T>, "SetValue of four bits in GM is not emulated");
        spmd_cache_write(start + index, &value, sizeof value);
        spmd::check_store(start + index, value, base);
    }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest;
        rest.point_at(at(offset), offset < count ? count - offset : 0, base, lacks_size);
        return rest;
    }

    template <typename To>
    GlobalTensor<To> ReinterpretCast() const
    {
        GlobalTensor<To> cast;
        cast.point_at(reinterpret_cast<PrimT<To>*>(start), spmd::elements_in<To>(spmd::bytes_for<T>(count)), base,
                      lacks_size);
        return cast;
    }

    PrimType* data() const { return start; }

    spmd::Operand operand(bool written, uint64_t bytes, uint64_t rows = 1, uint64_t pitch = 0) const
    {
        spmd::Operand rest = spmd::rows_at(spmd::Operand::GM, start, written, bytes, rows, pitch);
        rest.buffer_start = base;
        return rest;
    }

private:
    template <typename>
    friend class GlobalTensor;

    void point_at(PrimType* start, uint64_t count, const void* base, bool lacks_size)
    {
        this->start = start;
        this->count = count;
        this->base = base;
        this->lacks_size = lacks_size;
    }

    PrimType* at(uint64_t index) const { return start + (spmd::is_half_byte<T> ? index / 2 : index); }

    PrimType* element(uint64_t index, bool written) const
    {
        const spmd::Operand access = spmd::rows_at(spmd::Operand::GM, at(index), written, sizeof *start, 1, 0);
        const spmd::KeptOrigin kept;
        spmd_auto_sync(&access, spmd::SYNCHRONISES);
        return at(index);
    }

    PrimType* start = nullptr;  // which must come first (spmd/instructions/shadows.h)
    uint64_t count = 0;
    const void* base = nullptr;  // the pointer that `start` was derived from
    bool lacks_size = false;
    ShapeInfo shape;
};

}  // namespace AscendC
