// TQueBind, TQue and TBuf.
#pragma once
#include "spmd/basic/queue_state.h"

namespace AscendC {

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

using TBufHandle = uint8_t*;  // to a spmd::Buffer

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
class TQueBind : spmd::Positions<from, to> {
    static constexpr TQueConfig config = [] {
        if constexpr (std::is_pointer_v<decltype(mask)>)
            return *mask;
        else
            return TQueConfig{(mask & 1) != 0, (mask & 2) != 0};
    }();
    static_assert(!config.nd2nz && !config.nz2nd, "only the cube core's queues convert between ND and NZ");
    static_assert(depth >= 0, "the depth of a queue cannot be negative");
    static constexpr spmd::Pipe producer = spmd::producer_for(from, to), consumer = spmd::consumer_for(from, to);
    static constexpr TPosition position = from == TPosition::GM ? to : from;

public:
    template <typename T>
    __aicore__ LocalTensor<T> AllocTensor()
    {
        static_assert(depth > 0, "a queue of depth 0 works in place: pass the tensor to AllocTensor");
        return queue.allocate(producer).template tensor<T>(position);
    }

    template <typename T>
    __aicore__ void AllocTensor(LocalTensor<T>& tensor)
    {
        static_assert(depth == 0, "AllocTensor in place needs a queue of depth 0");
        tensor = queue.allocate(producer).template tensor<T>(position);
    }

    template <typename T>
    __aicore__ SPMD_TAG("enqueues") bool EnQue(const LocalTensor<T>& tensor)
    {
        return queue.enqueue(tensor.data(), tensor.GetUserTag(), producer, consumer, depth);
    }

    // With positions, a buffer passes between other pipes than the queue's own.
    template <TPosition source, TPosition target, typename T>
    __aicore__ SPMD_TAG("enqueues") bool EnQue(const LocalTensor<T>& tensor)
    {
        return queue.enqueue(tensor.data(), tensor.GetUserTag(), spmd::producer_for(source, target),
                             spmd::consumer_for(source, target), depth);
    }

    template <typename T>
    __aicore__ LocalTensor<T> DeQue()
    {
        static_assert(depth > 0, "a queue of depth 0 works in place: pass the tensor to DeQue");
        return queue.dequeue(consumer).template tensor<T>(position);
    }

    template <TPosition source, TPosition target, typename T>
    __aicore__ LocalTensor<T> DeQue()
    {
        static_assert(depth > 0, "a queue of depth 0 works in place: pass the tensor to DeQue");
        return queue.dequeue(spmd::consumer_for(source, target)).template tensor<T>(position);
    }

    template <typename T>
    __aicore__ void DeQue(LocalTensor<T>& tensor)
    {
        static_assert(depth == 0, "DeQue in place needs a queue of depth 0");
        tensor = queue.dequeue(consumer).template tensor<T>(position);
    }

    template <typename T>
    __aicore__ void FreeTensor(const LocalTensor<T>& tensor)
    {
        queue.release(tensor.data(), consumer, producer);
    }

    __aicore__ void FreeAllEvent() { queue.await_free_buffers(producer); }
    __aicore__ bool HasIdleBuffer() const { return queue.has_free_buffer(); }
    __aicore__ bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
    __aicore__ bool VacantInQue() const { return GetTensorCountInQue() < depth; }

    __aicore__ int32_t GetTensorCountInQue() const
    {
        static_assert(depth > 0, "a queue of depth 0 keeps no count of its tensors");
        return queue.length();
    }

    __aicore__ void InitStartBufHandle(TBufHandle first, uint8_t number, uint32_t bytes)
    {
        using namespace spmd;
        if (config.bufferNumber != 0) require_equal("num", number, config.bufferNumber);
        if (config.bufferLen != 0)
            require_equal("len", round_up(bytes, UB_ALIGNMENT), round_up(config.bufferLen, UB_ALIGNMENT));
        queue.assign(reinterpret_cast<Buffer*>(first), number);
    }

    template <typename Pool>
    __aicore__ void InitBufHandle(Pool* pool, uint32_t index, TBufHandle first, uint32_t offset, uint32_t bytes)
    {
        pool->spmd_pool.place(reinterpret_cast<spmd::Buffer*>(first) + index, offset, bytes);
    }

private:
    spmd::Queue queue;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

template <TPosition position = TPosition::VECCALC>
class TBuf : spmd::Positions<position> {
public:
    template <typename T>
    __aicore__ LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset) const
    {
        const uint64_t end = offset + spmd::bytes_for<T>(count);
        if (start == nullptr) spmd_fault("no-init-buffer");
        if (end > bytes) spmd_fault("past-tbuf", end, bytes);
        spmd::require_multiple("bufOffset", offset, spmd::UB_ALIGNMENT);
        auto part = LocalTensor<uint8_t>::view(start, bytes, position)[offset].template ReinterpretCast<T>();
        part.SetSize(count);
        return part;
    }

    template <typename T>
    __aicore__ LocalTensor<T> Get(uint32_t count) const
    {
        return GetWithOffset<T>(count, 0);
    }

    template <typename T>
    __aicore__ LocalTensor<T> Get() const
    {
        return Get<T>(spmd::elements_in<T>(bytes));
    }

    // Programs use these four as on a queue. Its one buffer is always there, and they order no pipes.
    template <typename T>
    __aicore__ LocalTensor<T> AllocTensor() const
    {
        return Get<T>();
    }

    template <typename T>
    __aicore__ void EnQue(const LocalTensor<T>&) const
    {
    }

    template <typename T>
    __aicore__ LocalTensor<T> DeQue() const
    {
        return Get<T>();
    }

    template <typename T>
    __aicore__ void FreeTensor(const LocalTensor<T>&) const
    {
    }

    // Programs also give it its memory as they do a queue, with InitBuffer(buffer, 1, bytes).
    __aicore__ void InitStartBufHandle(TBufHandle first, uint8_t number, uint32_t)
    {
        spmd::require_equal("num", number, 1);
        spmd_assign(*reinterpret_cast<spmd::Buffer*>(first));
    }

    template <typename Pool>
    __aicore__ void InitBufHandle(Pool* pool, uint32_t index, TBufHandle first, uint32_t offset, uint32_t length)
    {
        spmd_assign(pool->spmd_pool.place(reinterpret_cast<spmd::Buffer*>(first) + index, offset, length));
    }

    void spmd_assign(const spmd::Buffer& buffer)
    {
        start = buffer.start;
        bytes = buffer.bytes;
    }

private:
    char* start = nullptr;
    uint32_t bytes = 0;
};

}  // namespace AscendC
