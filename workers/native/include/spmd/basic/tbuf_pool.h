// TBufPool, and the pools that programs write. Pools may share bytes, so the checker takes each pool that a TPipe gives
// out as one buffer. The tensors in it still have their own bounds.
#pragma once
#include "spmd/basic/tque.h"

namespace spmd {

// Offsets in UB.
struct PoolRange {
    uint32_t start = 0, next = 0, end = 0;

    uint32_t take(uint64_t bytes)
    {
        if (bytes > end - next) spmd_fault("pool-full", bytes, next - start, end - start);
        next += bytes;
        return next - bytes;
    }

    void assign(uint32_t first, uint32_t bytes) { *this = {first, first, first + bytes}; }

    void share(const PoolRange& other, uint32_t bytes)
    {
        require_within("len", round_up(bytes, UB_ALIGNMENT), 0, other.end - other.start);
        assign(other.start, other.end - other.start);
    }
};

template <uint32_t capacity>
struct Pool : PoolRange {
    uint32_t used = 0;
    Buffer buffers[capacity] = {};

    Buffer* take_buffers(uint32_t number, uint32_t bytes)
    {
        if (used + number > capacity) spmd_fault("pool-buffers", used + number, capacity);
        const uint64_t stride = round_up(bytes, UB_ALIGNMENT), offset = take(number * stride);
        for (uint32_t i = 0; i < number; ++i) buffers[used++] = Buffer::placed(offset + i * stride, stride);
        return buffers + used - number;
    }

    Buffer& place(Buffer* buffer, uint32_t offset, uint32_t bytes)
    {
        if (uint64_t(buffer - buffers) >= capacity) spmd_fault("pool-buffers", buffer - buffers + 1, capacity);
        return *buffer = Buffer::placed(offset, bytes);
    }

    AscendC::TBufHandle handle(uint32_t index)
    {
        require_within("offset", index, 0, capacity - 1);
        return reinterpret_cast<AscendC::TBufHandle>(buffers + index);
    }

    // Its queues keep their buffers until InitBuffer hands those out again.
    void rewind()
    {
        for (Buffer& buffer : buffers) buffer.event.give_back();
        next = start;
        used = 0;
    }
};

}  // namespace spmd

namespace AscendC {

template <TPosition position, uint32_t capacity = 4>
class TBufPool : spmd::Positions<position> {
    static_assert(capacity >= 1 && capacity <= 16, "a TBufPool has 1 to 16 buffers");

public:
    template <typename Queue>
    __aicore__ bool InitBuffer(Queue& queue, uint8_t number, uint32_t bytes)
    {
        queue.InitStartBufHandle(reinterpret_cast<TBufHandle>(spmd_pool.take_buffers(number, bytes)), number, bytes);
        return true;
    }

    template <TPosition where>
    __aicore__ bool InitBuffer(TBuf<where>& buffer, uint32_t bytes)
    {
        buffer.spmd_assign(*spmd_pool.take_buffers(1, bytes));
        return true;
    }

    template <typename Pool>
    __aicore__ bool InitBufPool(Pool& pool, uint32_t bytes)
    {
        const uint64_t size = spmd::round_up(bytes, spmd::UB_ALIGNMENT);
        pool.spmd_pool.assign(spmd_pool.take(size), size);
        pool.spmd_pool.rewind();
        return true;
    }

    template <typename Pool, typename Shared>
    __aicore__ bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared)
    {
        pool.spmd_pool.share(shared.spmd_pool, bytes);
        pool.spmd_pool.rewind();
        return true;
    }

    __aicore__ void Reset()
    {
        spmd_drain_pipes();
        spmd_pool.rewind();
    }

    spmd::Pool<capacity> spmd_pool;
};

}  // namespace AscendC

#define EXTERN_IMPL_BUFPOOL(Class, position, capacity)                                               \
public:                                                                                              \
    __aicore__ void Init() { spmd_pool.rewind(); }                                                   \
    __aicore__ void Reset() { spmd_drain_pipes(), spmd_pool.rewind(); }                              \
    __aicore__ ::AscendC::TBufHandle GetBufHandle(uint8_t index) { return spmd_pool.handle(index); } \
    __aicore__ uint32_t GetCurAddr() const { return spmd_pool.next; }                                \
    __aicore__ void SetCurAddr(uint32_t offset) { spmd_pool.next = offset; }                         \
    __aicore__ uint8_t GetCurBufSize() const { return spmd_pool.used; }                              \
    __aicore__ void SetCurBufSize(uint8_t count) { spmd_pool.used = count; }                         \
    ::spmd::Pool<capacity> spmd_pool;
