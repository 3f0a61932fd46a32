// LocalTensor and GlobalTensor: typed views of UB and GM.
#pragma once
#include "spmd/basic/shape_info.h"
#include "spmd/elements/int4_and_complex.h"

namespace AscendC {

// The positions and memories of the cube core are not declared, so naming one is refused.
enum class TPosition : uint8_t { GM = 0, VECIN = 9, VECOUT, VECCALC, LCM = VECCALC, MAX = 16 };
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB };

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };

using TTagType = int32_t;

template <typename T>
class LocalTensor {
public:
    using PrimType = PrimT<T>;

    LocalTensor() = default;
    __aicore__ LocalTensor(TPosition position, uint32_t offset, uint32_t count)
        : LocalTensor(view(spmd_ub + offset, count, position))
    {
        spmd::check_buffer(start, buffer_end - buffer_start, spmd::BufferKind::View);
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

    int32_t GetPosition() const { return int32_t(position); }
    uint32_t GetSize() const { return count; }
    uint32_t GetLength() const { return spmd::bytes_for<T>(count); }
    void SetSize(uint32_t size) { count = size; }
    void SetBufferLen(uint32_t bytes) { count = spmd::elements_in<T>(bytes); }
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
            start[index] = static_cast<PrimType>(value);
        }
    }

    LocalTensor operator[](uint32_t offset) const { return part<T>(at(offset), offset < count ? count - offset : 0); }

    template <typename To>
    LocalTensor<To> ReinterpretCast() const
    {
        return part<To>(start, spmd::elements_in<To>(GetLength()));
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

    __aicore__ void Print(uint32_t length) const;  // dump.h
    __aicore__ void Print() const { Print(count); }

    // The rest is the emulator's own. A view is a whole buffer, which takes whole blocks of 32 bytes.
    static LocalTensor view(void* start, uint32_t count, TPosition position)
    {
        LocalTensor tensor;
        tensor.start = static_cast<PrimType*>(start);
        tensor.count = count;
        tensor.position = position;
        tensor.buffer_start = static_cast<const char*>(start);
        tensor.buffer_end = tensor.buffer_start + spmd::round_up(spmd::bytes_for<T>(count), spmd::UB_ALIGNMENT);
        return tensor;
    }

    // A tensor that starts at `first`, and is bound by this one's buffer even if that does not hold it.
    LocalTensor moved_to(void* first) const
    {
        return part<T>(first, first < buffer_end ? spmd::elements_in<T>(buffer_end - static_cast<char*>(first)) : 0);
    }

    PrimType* data() const { return start; }

    spmd::Operand operand(bool written, uint64_t bytes, uint64_t rows = 1, uint64_t pitch = 0) const
    {
        spmd::Operand rest = spmd::rows_at(spmd::Operand::UB, start, written, bytes, rows, pitch);
        rest.buffer_start = buffer_start;
        rest.buffer_end = buffer_end;
        return rest;
    }

private:
    template <typename>
    friend class LocalTensor;

    // The start of a buffer could also be the end of the one before it.
    const void* base() const { return reinterpret_cast<const void*>(uintptr_t(buffer_start) + 1); }

    PrimType* at(uint32_t index) const { return start + (spmd::is_half_byte<T> ? index / 2 : index); }

    template <typename To>
    LocalTensor<To> part(void* first, uint32_t size) const
    {
        auto other = LocalTensor<To>::view(first, size, position);
        other.buffer_start = buffer_start;
        other.buffer_end = buffer_end;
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

    PrimType* start = nullptr;  // which must come first (spmd/instructions/shadows.h)
    uint32_t count = 0;
    TPosition position = TPosition::MAX;
    const char *buffer_start = nullptr, *buffer_end = nullptr;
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
