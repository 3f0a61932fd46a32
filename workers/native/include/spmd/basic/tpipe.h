// TPipe, which gives UB to queues, buffers and pools, and ids to events.
#pragma once
#include <tuple>

#include "spmd/basic/dynamic_ub.h"
#include "spmd/basic/sync.h"
#include "spmd/basic/tbuf_pool.h"
#include "spmd/copies/blocks.h"

namespace AscendC {

class TPipe {
public:
    __aicore__ TPipe() { Init(); }
    TPipe(const TPipe&) = delete;

    // This does not wait for the pipes yet. That happens when the next TPipe is made, or at the end of the block.
    __aicore__ ~TPipe()
    {
        spmd::Resources& block = *spmd_resources();
        if (block.pipe != this) return;
        block.pipe = nullptr;
        block.pipe_ended = true;
        spmd::release_all_event_ids();
    }

    __aicore__ void Init()
    {
        spmd::Resources& block = *spmd_resources();
        if (block.pipe != nullptr && block.pipe != this) spmd_fault("second-tpipe");
        if (block.pipe_ended) spmd_drain_pipes();
        block.pipe = this;
        block.pipe_ended = false;
        spmd::reset_modes();
    }

    __aicore__ void Reset()
    {
        using namespace spmd;
        spmd_drain_pipes();
        forget();
        if (!(control::get() >> control::GLOBAL_MODES & 1))
            control::set(control::get() | uint64_t(1) << control::GLOBAL_MODES);
        check_modes_set(CoreMode::GlobalSaturation);
    }

    __aicore__ void Destroy()
    {
        spmd_drain_pipes();
        DestroyWithoutPipeAll();
    }

    __aicore__ void DestroyWithoutPipeAll()
    {
        forget();
        spmd_resources()->pipe = nullptr;
    }

    template <typename Queue>
    __aicore__ bool InitBuffer(Queue& queue, uint8_t number, uint32_t bytes)
    {
        queue.InitStartBufHandle(reinterpret_cast<TBufHandle>(take(number, bytes)), number, bytes);
        return true;
    }

    // Each tuple is the offset in UB and the length of one buffer.
    template <typename Queue, typename Offset, typename Length, typename... Places>
    __aicore__ bool InitBuffer(Queue& queue, const std::tuple<Offset, Length>& place, const Places&... others)
    {
        spmd::Buffer *first = reserve(1 + sizeof...(others)), *next = first;
        *next = spmd::Buffer::placed(std::get<0>(place), std::get<1>(place));
        ((*++next = spmd::Buffer::placed(std::get<0>(others), std::get<1>(others))), ...);
        queue.InitStartBufHandle(reinterpret_cast<TBufHandle>(first), 1 + sizeof...(others), first->bytes);
        return true;
    }

    template <TPosition position>
    __aicore__ bool InitBuffer(TBuf<position>& buffer, uint32_t bytes)
    {
        buffer.spmd_assign(*take(1, bytes));
        return true;
    }

    template <typename Pool>
    __aicore__ bool InitBufPool(Pool& pool, uint32_t bytes)
    {
        const spmd::Buffer& whole = *take(1, bytes);
        pool.spmd_pool.assign(whole.start - spmd_ub, whole.bytes);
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

    __aicore__ uint8_t* GetBaseAddr(int8_t position) const
    {
        spmd::require_within("logicPos", position, int(TPosition::VECIN), int(TPosition::VECCALC));
        return reinterpret_cast<uint8_t*>(spmd_ub);
    }

    // The SPM buffer is GM that tensors spill to. A spill waits for all earlier work, and all later work waits for it.
    template <typename T>
    __aicore__ void InitSpmBuffer(const GlobalTensor<T>& workspace, int32_t bytes)
    {
        spmd::require_within("bufferSize", bytes, 1, INT32_MAX);
        spm = workspace.data();
        spm_bytes = bytes;
    }

    template <typename T>
    __aicore__ void WriteSpmBuffer(const LocalTensor<T>& from, const DataCopyParams& params, int32_t offset = 0)
    {
        const spmd::Rows rows = spmd::rows_of(params);
        spmd::store_rows(begin_spill(spmd::WRITTEN, rows, rows.target_pitch, offset), rows.source(from), rows);
        spmd_drain_pipes();
    }

    template <typename T>
    __aicore__ void ReadSpmBuffer(const LocalTensor<T>& to, const DataCopyParams& params, int32_t offset = 0)
    {
        const spmd::Rows rows = spmd::rows_of(params);
        spmd::load_rows(rows.target(to), begin_spill(spmd::READ, rows, rows.source_pitch, offset), rows);
        spmd_drain_pipes();
    }

    template <typename T>
    __aicore__ void WriteSpmBuffer(const LocalTensor<T>& from, int32_t count, int32_t offset = 0)
    {
        WriteSpmBuffer(from, blocks_for<T>(count), offset);
    }

    template <typename T>
    __aicore__ void ReadSpmBuffer(const LocalTensor<T>& to, int32_t count, int32_t offset = 0)
    {
        ReadSpmBuffer(to, blocks_for<T>(count), offset);
    }

    template <HardEvent event>
    __aicore__ TEventID AllocEventID()
    {
        return spmd::allocate_event_id(uint8_t(event));
    }

    template <HardEvent event>
    __aicore__ void ReleaseEventID(TEventID id)
    {
        spmd::release_event_id(uint8_t(event), id);
    }

    __aicore__ TEventID FetchEventID(HardEvent event) const
    {
        return spmd::free_event_id(uint8_t(event), spmd::EventIdUse::Fetched);
    }

    template <HardEvent event>
    __aicore__ TEventID FetchEventID() const
    {
        return FetchEventID(event);
    }

    uint32_t spmd_first_free_byte() const { return ub.offset(); }

private:
    static constexpr uint32_t MAX_BUFFERS = 64;

    void forget()
    {
        ub = {};
        buffers_used = 0;
        spmd::release_all_event_ids();
    }

    spmd::Buffer* reserve(uint32_t number)
    {
        if (buffers_used + number > MAX_BUFFERS) spmd_fault("too-many-buffers", buffers_used + number, MAX_BUFFERS);
        buffers_used += number;
        return buffers + buffers_used - number;
    }

    SPMD_TAG("dynamic-ub TPipe") spmd::Buffer* take(uint32_t number, uint32_t bytes)
    {
        spmd::Buffer* first = reserve(number);
        const uint64_t stride = spmd::round_up(bytes, spmd::UB_ALIGNMENT);
        char* start = ub.take(number * stride, spmd::UbWay::Pipe);
        for (uint32_t i = 0; i < number; ++i) {
            first[i] = spmd::Buffer::fresh(start + i * stride, stride, true);
            spmd::check_buffer(first[i].start, stride, spmd::BufferKind::Plain);
        }
        return first;
    }

    template <typename T>
    static DataCopyParams blocks_for(int32_t count)
    {
        spmd::require_within("the size", count, 0, spmd::elements_in<T>(SPMD_UB_BYTES));
        return {1, uint16_t(spmd::round_up(spmd::bytes_for<T>(count), spmd::UB_ALIGNMENT) / spmd::UB_ALIGNMENT), 0, 0};
    }

    spmd::Operand begin_spill(bool written, spmd::Rows rows, uint64_t pitch, int32_t offset) const
    {
        const char* start = static_cast<const char*>(spm) + offset;
        const spmd::Operand gm = spmd::rows_at(spmd::Operand::GM, start, written, rows.bytes, rows.count, pitch);
        spmd::require_within("the offset", offset, 0, INT32_MAX);
        if (offset + gm.bytes > spm_bytes) spmd_fault("past-spm", offset + gm.bytes, spm_bytes);
        spmd_drain_pipes();
        return gm;
    }

    void* spm = nullptr;
    uint32_t spm_bytes = 0;
    spmd::DynamicUb ub;
    uint32_t buffers_used = 0;
    spmd::Buffer buffers[MAX_BUFFERS];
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

// All the UB that the TPipe has not given out. It stays free for the next InitBuffer.
template <typename T, TPosition position>
__aicore__ inline bool PopStackBuffer(LocalTensor<T>& tensor)
{
    const uint32_t start = GetTPipePtr()->spmd_first_free_byte();
    const uint32_t end = spmd::end_of_free_ub(start, spmd_resources()->declared_end);
    tensor = LocalTensor<T>(position, start, start < end ? spmd::elements_in<T>(end - start) : 0);
    return start < end;
}

}  // namespace AscendC
