// TPipe, and the queues and buffers that it gives UB to.
//
// A queue's buffer passes between a producing and a consuming pipe. EnQue and FreeTensor mark how far the pipe
// that gives the buffer up has been issued; DeQue and AllocTensor make the other pipe wait for that mark. The
// scalar pipe never waits.
#pragma once
#include "spmd/dynamic_ub.h"
#include "spmd/sync.h"

namespace spmd {

constexpr uint32_t MAX_BUFFERS = 64;

struct Buffer {
    enum State : uint8_t { Free, Held, Queued };
    char* start;
    Mark handed_over;
    State state;
    Buffer* next_in_queue;
};

class Queue {
public:
    void assign(Buffer* first, uint32_t number, uint32_t bytes_each)
    {
        *this = {};
        buffers = first;
        count = number;
        bytes = bytes_each;
    }

    template <typename T>
    AscendC::LocalTensor<T> tensor(const Buffer& buffer, AscendC::TPosition position) const
    {
        return AscendC::LocalTensor<T>::view(buffer.start, elements_in<T>(bytes), position);
    }

    Buffer& allocate(Pipe producer)
    {
        if (count == 0) spmd_fault("no-init-buffer");
        for (uint32_t tried = 0; tried < count; ++tried) {
            Buffer& buffer = buffers[turn];
            turn = turn + 1 == count ? 0 : turn + 1;
            if (buffer.state != Buffer::Free) continue;
            if constexpr (CHECKED) spmd_check_buffer_held(buffer.start, true);
            return take(buffer, producer);
        }
        spmd_fault("no-free-buffer", count);
    }

    void enqueue(const void* tensor, Pipe producer, uint32_t depth)
    {
        Buffer& buffer = held(tensor);
        if (queued == depth) spmd_fault("queue-full", depth);
        buffer = {buffer.start, spmd_mark(producer), Buffer::Queued, nullptr};
        (queued++ == 0 ? head : tail->next_in_queue) = &buffer;
        tail = &buffer;
    }

    Buffer& dequeue(Pipe consumer)
    {
        if (queued == 0) spmd_fault("queue-empty");
        Buffer& buffer = *head;
        head = buffer.next_in_queue;
        --queued;
        return take(buffer, consumer);
    }

    void release(const void* tensor, Pipe consumer)
    {
        Buffer& buffer = held(tensor);
        buffer = {buffer.start, spmd_mark(consumer), Buffer::Free, nullptr};
        if constexpr (CHECKED) spmd_check_buffer_held(buffer.start, false);
    }

    bool has_free_buffer() const
    {
        for (uint32_t i = 0; i < count; ++i) {
            if (buffers[i].state == Buffer::Free) return true;
        }
        return false;
    }

    uint32_t length() const { return queued; }

private:
    static Buffer& take(Buffer& buffer, Pipe pipe)
    {
        spmd_wait_mark(pipe, buffer.handed_over);
        buffer.state = Buffer::Held;
        return buffer;
    }

    Buffer& held(const void* tensor) const
    {
        for (uint32_t i = 0; i < count; ++i) {
            const uintptr_t offset = uintptr_t(tensor) - uintptr_t(buffers[i].start);
            if (offset != 0 && offset >= bytes) continue;
            if (buffers[i].state == Buffer::Free) spmd_fault("tensor-freed");
            if (buffers[i].state == Buffer::Queued) spmd_fault("tensor-queued");
            return buffers[i];
        }
        spmd_fault("foreign-tensor");
    }

    Buffer *buffers = nullptr, *head = nullptr, *tail = nullptr;
    uint32_t count = 0, bytes = 0, turn = 0, queued = 0;
};

constexpr Pipe producer_for(AscendC::TPosition from, AscendC::TPosition to)
{
    const bool loaded = from == AscendC::TPosition::GM || (from == AscendC::TPosition::VECIN && from != to);
    return loaded ? Pipe::MTE2 : Pipe::V;
}

constexpr Pipe consumer_for(AscendC::TPosition from, AscendC::TPosition to)
{
    const bool stored = to == AscendC::TPosition::GM || (to == AscendC::TPosition::VECOUT && from != to);
    return stored ? Pipe::MTE3 : Pipe::V;
}

}  // namespace spmd

namespace AscendC {

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
class TQueBind {
    static_assert(depth > 0, "a queue of depth 0, for in-place tensors, is not emulated");
    static constexpr spmd::Pipe producer = spmd::producer_for(from, to), consumer = spmd::consumer_for(from, to);
    static constexpr TPosition position = from == TPosition::GM ? to : from;

public:
    template <typename T>
    __aicore__ LocalTensor<T> AllocTensor()
    {
        return queue.tensor<T>(queue.allocate(producer), position);
    }

    template <typename T>
    __aicore__ bool EnQue(const LocalTensor<T>& tensor)
    {
        queue.enqueue(tensor.data(), producer, depth);
        return true;
    }

    template <typename T>
    __aicore__ LocalTensor<T> DeQue()
    {
        return queue.tensor<T>(queue.dequeue(consumer), position);
    }

    template <typename T>
    __aicore__ void FreeTensor(const LocalTensor<T>& tensor)
    {
        queue.release(tensor.data(), consumer);
    }

    __aicore__ bool HasIdleBuffer() const { return queue.has_free_buffer(); }
    __aicore__ bool HasTensorInQue() const { return queue.length() > 0; }
    __aicore__ bool VacantInQue() const { return queue.length() < uint32_t(depth); }
    __aicore__ int32_t GetTensorCountInQue() const { return queue.length(); }

private:
    friend class TPipe;
    spmd::Queue queue;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

template <TPosition position = TPosition::VECCALC>
class TBuf {
public:
    template <typename T>
    __aicore__ LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset) const
    {
        const uint64_t end = offset + spmd::bytes_for<T>(count);
        if (start == nullptr) spmd_fault("no-init-buffer");
        if (end > bytes) spmd_fault("past-tbuf", end, bytes);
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

private:
    friend class TPipe;
    char* start = nullptr;
    uint32_t bytes = 0;
};

class TPipe {
public:
    __aicore__ TPipe() { Init(); }
    TPipe(const TPipe&) = delete;
    __aicore__ ~TPipe()
    {
        if (spmd_resources()->pipe == this) spmd_resources()->pipe = nullptr;
    }

    __aicore__ void Init()
    {
        void*& current = spmd_resources()->pipe;
        if (current != nullptr && current != this) spmd_fault("second-tpipe");
        current = this;
        spmd::reset_modes();
    }

    __aicore__ void Reset()
    {
        spmd_drain_pipes();
        ub = {};
        buffers_used = 0;
        for (uint8_t& taken : event_ids) taken = 0;
    }

    __aicore__ void Destroy()
    {
        Reset();
        spmd_resources()->pipe = nullptr;
    }

    template <TPosition from, TPosition to, int32_t depth, auto mask>
    __aicore__ bool InitBuffer(TQueBind<from, to, depth, mask>& queue, uint8_t number, uint32_t bytes)
    {
        queue.queue.assign(take(number, bytes), number, spmd::round_up(bytes, spmd::UB_ALIGNMENT));
        return true;
    }

    template <TPosition position>
    __aicore__ bool InitBuffer(TBuf<position>& buffer, uint32_t bytes)
    {
        buffer.start = take(1, bytes)->start;
        buffer.bytes = spmd::round_up(bytes, spmd::UB_ALIGNMENT);
        return true;
    }

    template <HardEvent event>
    __aicore__ TEventID AllocEventID()
    {
        return spmd::take_id(event_ids[uint8_t(event)], EVENT_IDS, "no-event-id");
    }

    template <HardEvent event>
    __aicore__ void ReleaseEventID(TEventID id)
    {
        event_ids[uint8_t(event)] &= ~(1u << (id & 7));
    }

    __aicore__ TEventID FetchEventID(HardEvent event) const
    {
        uint8_t taken = event_ids[uint8_t(event)];
        return spmd::take_id(taken, EVENT_IDS, "no-event-id");
    }

    template <HardEvent event>
    __aicore__ TEventID FetchEventID() const
    {
        return FetchEventID(event);
    }

private:
    static constexpr uint32_t EVENT_IDS = 8;

    SPMD_TAG("dynamic-ub TPipe") spmd::Buffer* take(uint32_t number, uint32_t bytes)
    {
        if (buffers_used + number > spmd::MAX_BUFFERS) {
            spmd_fault("too-many-buffers", buffers_used + number, spmd::MAX_BUFFERS);
        }
        const uint64_t stride = spmd::round_up(bytes, spmd::UB_ALIGNMENT);
        char* start = ub.take(number * stride);
        spmd::Buffer* first = buffers + buffers_used;
        for (uint32_t i = 0; i < number; ++i) {
            first[i] = {start + i * stride, {}, spmd::Buffer::Free, nullptr};
            spmd::check_buffer(first[i].start, stride, spmd::BufferKind::Plain);
        }
        buffers_used += number;
        return first;
    }

    spmd::DynamicUb ub;
    uint32_t buffers_used = 0;
    uint8_t event_ids[16] = {};
    spmd::Buffer buffers[spmd::MAX_BUFFERS];
};

}  // namespace AscendC

__aicore__ inline AscendC::TPipe* GetTPipePtr()
{
    void* pipe = spmd_resources()->pipe;
    if (pipe == nullptr) spmd_fault("no-tpipe");
    return static_cast<AscendC::TPipe*>(pipe);
}

namespace AscendC {
using ::GetTPipePtr;
}
