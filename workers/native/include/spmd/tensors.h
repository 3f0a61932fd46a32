// LocalTensor and GlobalTensor: typed views of UB and GM.
#pragma once
#include "spmd/instruction.h"

namespace AscendC {

// The positions and memories of the cube core are not declared, so naming one is refused.
enum class TPosition : uint8_t { GM = 0, VECIN = 9, VECOUT, VECCALC, LCM = VECCALC, MAX = 16 };
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB };

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    __aicore__ LocalTensor(TPosition position, uint32_t offset, uint32_t count)
        : LocalTensor(view(spmd_ub + offset, count, position))
    {
        spmd::check_buffer(start, buffer_end - buffer_start, spmd::BufferKind::View);
    }

    uint64_t GetPhyAddr(uint32_t offset = 0) const { return reinterpret_cast<uint64_t>(start + offset); }
    uint32_t GetSize() const { return count; }
    void SetSize(uint32_t size) { count = size; }
    int32_t GetPosition() const { return int32_t(position); }

    __aicore__ T GetValue(uint32_t index) const
    {
        spmd::check_access(element(index, false), spmd::Access::Read);
        return start[index];
    }
    __aicore__ T& operator()(uint32_t index) const { return *element(index, true); }
    template <typename Value>
    __aicore__ void SetValue(uint32_t index, Value value) const
    {
        spmd::check_access(element(index, true), spmd::Access::Write);
        start[index] = static_cast<T>(value);
    }

    LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor rest = *this;
        rest.start += offset;
        rest.count = offset < count ? count - offset : 0;
        return rest;
    }

    template <typename To>
    LocalTensor<To> ReinterpretCast() const
    {
        auto cast = LocalTensor<To>::view(start, count * sizeof(T) / sizeof(To), position);
        cast.buffer_start = buffer_start;
        cast.buffer_end = buffer_end;
        return cast;
    }

    // The rest is the emulator's own. A view is a whole buffer, which takes whole blocks of 32 bytes.
    static LocalTensor view(void* start, uint32_t count, TPosition position)
    {
        LocalTensor tensor;
        tensor.start = static_cast<T*>(start);
        tensor.count = count;
        tensor.position = position;
        tensor.buffer_start = static_cast<const char*>(start);
        tensor.buffer_end = tensor.buffer_start + spmd::round_up(uint64_t(count) * sizeof(T), spmd::UB_ALIGNMENT);
        return tensor;
    }

    T* data() const { return start; }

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

    T* element(uint32_t index, bool written) const
    {
        const spmd::Operand access = (*this)[index].operand(written, sizeof(T));
        const spmd::KeptOrigin kept;
        spmd_auto_sync(&access, spmd::SYNCHRONISES);
        return start + index;
    }

    T* start = nullptr;
    uint32_t count = 0;
    TPosition position = TPosition::MAX;
    const char *buffer_start = nullptr, *buffer_end = nullptr;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    void SetGlobalBuffer(T* buffer, uint64_t size = 0)
    {
        start = buffer;
        count = size;
    }

    const T* GetPhyAddr() const { return start; }
    T* GetPhyAddr(uint64_t offset) const { return start + offset; }
    uint64_t GetSize() const { return count; }

    // L2 is coherent, so the hint changes no result.
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode)
    {
    }

    __aicore__ T GetValue(uint64_t index) const
    {
        std::remove_const_t<T> value;
        spmd_cache_read(&value, element(index, false), sizeof value);
        spmd::check_access(start + index, spmd::Access::Read);
        return value;
    }

    __aicore__ T& operator()(uint64_t index) const { return *element(index, true); }

    // Alone among the element accessors, this one gets no automatic synchronisation.
    __aicore__ void SetValue(uint64_t index, T value) const
    {
        spmd_cache_write(start + index, &value, sizeof value);
        spmd::check_access(start + index, spmd::Access::Write);
    }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest;
        rest.SetGlobalBuffer(start + offset, offset < count ? count - offset : 0);
        return rest;
    }

    template <typename To>
    GlobalTensor<To> ReinterpretCast() const
    {
        GlobalTensor<To> cast;
        cast.SetGlobalBuffer(reinterpret_cast<To*>(start), count * sizeof(T) / sizeof(To));
        return cast;
    }

    T* data() const { return start; }

    spmd::Operand operand(bool written, uint64_t bytes, uint64_t rows = 1, uint64_t pitch = 0) const
    {
        return spmd::rows_at(spmd::Operand::GM, start, written, bytes, rows, pitch);
    }

private:
    T* element(uint64_t index, bool written) const
    {
        const spmd::Operand access = (*this)[index].operand(written, sizeof(T));
        const spmd::KeptOrigin kept;
        spmd_auto_sync(&access, spmd::SYNCHRONISES);
        return start + index;
    }

    T* start = nullptr;
    uint64_t count = 0;
};

}  // namespace AscendC
