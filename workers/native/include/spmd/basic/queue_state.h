// What a TQue or a TBuf holds.
//
// A queue's buffer passes between a producing and a consuming pipe. EnQue and FreeTensor mark how far the pipe
// that gives the buffer up has been issued; DeQue and AllocTensor make the other pipe wait for that mark. The
// scalar pipe never waits. From the mark to the wait, the buffer holds an event id.
#pragma once
#include "spmd/basic/event_ids.h"
#include "spmd/basic/tensors.h"

namespace spmd {

struct Buffer {
    enum State : uint8_t { Free, Held, Queued };
    char* start;
    uint32_t bytes;
    bool is_tracked;  // by the checker, which it cannot be if other buffers may share its bytes
    State state;
    QueueEvent event;
    Mark handed_over;
    Buffer* next_in_queue;
    AscendC::TTagType tag;

    static Buffer fresh(char* start, uint32_t bytes, bool is_tracked)
    {
        return {start, bytes, is_tracked, Free, {}, {}, nullptr, 0};
    }

    template <typename T>
    AscendC::LocalTensor<T> tensor(AscendC::TPosition position) const
    {
        auto whole = AscendC::LocalTensor<T>::view(start, elements_in<T>(bytes), position);
        whole.SetUserTag(tag);
        return whole;
    }

    // At an offset in UB that the program has chosen.
    static Buffer placed(uint64_t offset, uint64_t bytes)
    {
        if (offset % UB_ALIGNMENT != 0) spmd_fault("misaligned-ub", offset, offset % UB_ALIGNMENT);
        if (offset > SPMD_UB_BYTES || bytes > SPMD_UB_BYTES - offset)
            spmd_fault("past-ub", offset, bytes, SPMD_UB_BYTES);
        return fresh(spmd_ub + offset, bytes, false);
    }
};

class Queue {
public:
    void assign(Buffer* first, uint32_t number)
    {
        *this = {};
        buffers = first;
        count = number;
    }

    Buffer& allocate(Pipe producer)
    {
        if (count == 0) spmd_fault("no-init-buffer");
        for (uint32_t tried = 0; tried < count; ++tried) {
            Buffer& buffer = buffers[turn];
            turn = turn + 1 == count ? 0 : turn + 1;
            if (buffer.state != Buffer::Free) continue;
            if (CHECKED && buffer.is_tracked) spmd_check_buffer_held(buffer.start, buffer.bytes, true);
            return take(buffer, producer);
        }
        spmd_fault("no-free-buffer", count);
    }

    // Returns false if the queue is full. One of depth 0 can hold all of its buffers at once.
    bool enqueue(const void* tensor, AscendC::TTagType tag, Pipe producer, Pipe consumer, uint32_t depth)
    {
        Buffer& buffer = held(tensor);
        if (depth != 0 && queued == depth) {
            spmd_resources()->full_queue_depth = depth;
            return false;
        }
        buffer.state = Buffer::Queued;
        hand_over(buffer, producer, consumer);
        buffer.tag = tag;
        (queued++ == 0 ? head : tail->next_in_queue) = &buffer;
        tail = &buffer;
        return true;
    }

    Buffer& dequeue(Pipe consumer)
    {
        if (queued == 0) spmd_fault("queue-empty");
        Buffer& buffer = *head;
        head = buffer.next_in_queue;
        --queued;
        return take(buffer, consumer);
    }

    void release(const void* tensor, Pipe consumer, Pipe producer)
    {
        Buffer& buffer = held(tensor);
        buffer.state = Buffer::Free;
        hand_over(buffer, consumer, producer);
        if (CHECKED && buffer.is_tracked) spmd_check_buffer_held(buffer.start, buffer.bytes, false);
    }

    void await_free_buffers(Pipe producer) const
    {
        for (uint32_t i = 0; i < count; ++i) {
            if (buffers[i].state != Buffer::Free) continue;
            spmd_wait_mark(producer, buffers[i].handed_over);
            buffers[i].event.give_back();
        }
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
    static void hand_over(Buffer& buffer, Pipe from, Pipe to)
    {
        buffer.event = QueueEvent::take(from, to);
        buffer.handed_over = spmd_mark(from);
    }

    static Buffer& take(Buffer& buffer, Pipe pipe)
    {
        spmd_wait_mark(pipe, buffer.handed_over);
        buffer.event.give_back();
        buffer.state = Buffer::Held;
        return buffer;
    }

    Buffer& held(const void* tensor) const
    {
        for (uint32_t i = 0; i < count; ++i) {
            const uintptr_t offset = uintptr_t(tensor) - uintptr_t(buffers[i].start);
            if (offset != 0 && offset >= buffers[i].bytes) continue;
            if (buffers[i].state == Buffer::Free) spmd_fault("tensor-freed");
            if (buffers[i].state == Buffer::Queued) spmd_fault("tensor-queued");
            return buffers[i];
        }
        spmd_fault("foreign-tensor");
    }

    Buffer *buffers = nullptr, *head = nullptr, *tail = nullptr;
    uint32_t count = 0, turn = 0, queued = 0;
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

// After an EnQue whose result the program ignores (spmd_ascend/compiler/passes/ignored_results.py).
SPMD_HOOK void spmd_on_ignored_enque(bool went_in) noexcept
{
    if (!went_in) spmd_fault("queue-full", spmd_resources()->full_queue_depth);
}
