// Finds uses of a queue's buffer after FreeTensor, and makes its old contents undefined after the next AllocTensor.
//
// Method. The scalar unit allocates and frees, and the pipes run behind it. By the time that an instruction runs, its
// tensors may rightly have been freed. So each access is judged by the state of its buffer at its instruction's issue.
// Operands are checked then. A VF has no operands, so it takes along a list of the buffers that were free.
//
// For the same reason, AllocTensor cannot poison a buffer at once: an earlier instruction may have yet to read it.
// Issues and allocations get serial numbers, and the first access with a later serial poisons the buffer.
//
// Source. The lifetimes follow from the vendor's manual. The method is our own.
//
// What it can miss.
//   - A use through an old tensor or pointer, once AllocTensor has handed out the same buffer again.
//   - Buffers of a pool, whose bytes other buffers may share. Those are not tracked.
//   - A register load from a freed buffer, unless an argument of the VF points into that buffer.
#pragma once
#include <vector>

#include "../reporter.h"
#include "undefined_values.h"

namespace spmd::check {

// A queue's buffer that FreeTensor had given back, at `site`, when a VF was issued.
struct FreedBuffer {
    uint32_t start, site;
    bool may_be_argument;  // whether a word of the VF's arguments, read as a pointer, is inside it
};

class BufferLifetimes {
public:
    BufferLifetimes(const BlockContext& block, UbBuffers& buffers, UndefinedValues& undefined, const Reporter& reporter)
        : block(block), buffers(buffers), undefined(undefined), reporter(reporter)
    {
    }

    void start();

    // AllocTensor if `held`, and else FreeTensor.
    void set_held(const void* frame, uint64_t offset, uint64_t bytes, bool held);

    // These two are for an instruction's issue, and their results come back when its pipe begins it.
    uint64_t next_serial() { return ++serial; }
    std::vector<FreedBuffer> freed_buffers(const void* arguments, size_t bytes) const;
    void begin(Pipe pipe, uint64_t serial, const std::vector<FreedBuffer>& freed);

    // At its instruction's issue.
    void check_operand(AccessSite& site, uint32_t agent, const Operand& operand);

    // As the access runs. The buffer may be null, here and below.
    void check_raw(AccessSite& site, uint32_t agent, UbBuffer* buffer, uint64_t offset, uint64_t bytes);
    void check_register_load(AccessSite& site, UbBuffer* buffer, uint64_t offset);
    void poison_if_reused(UbBuffer* buffer, uint32_t agent);

    // Whether check_raw would do nothing for a thread of the running VF.
    bool needs_no_check_in_vf(const UbBuffer& buffer) const
    {
        return buffer.reused_at.empty() && freeing_site_before_vf(buffer) == 0;
    }

private:
    const FreedBuffer* find_freed_before_vf(const UbBuffer& buffer) const;

    // The site that freed the buffer, or 0 if it is not free: now, and when the running VF was issued.
    static uint32_t freeing_site(const UbBuffer& buffer);
    uint32_t freeing_site_before_vf(const UbBuffer& buffer) const;

    void report(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes, uint32_t freed_at);

    const BlockContext& block;
    UbBuffers& buffers;
    UndefinedValues& undefined;
    const Reporter& reporter;

    uint64_t serial;
    uint64_t running_serials[PIPE_COUNT];  // of the instruction that each pipe began last
    std::vector<FreedBuffer> freed_before_vf;
};

}  // namespace spmd::check
