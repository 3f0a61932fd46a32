#include "lifetimes.h"

#include <algorithm>
#include <cstring>

namespace spmd::check {

void BufferLifetimes::start()
{
    serial = 0;
    std::fill(std::begin(running_serials), std::end(running_serials), 0);
    freed_before_vf.clear();
}

void BufferLifetimes::set_held(const void* frame, uint64_t offset, uint64_t bytes, bool held)
{
    for (UbBuffer& buffer : buffers) {
        if (buffer.start != offset || buffer.end - buffer.start != bytes || buffer.kind == BufferKind::View) continue;
        const bool was_used = buffer.state_site != 0;
        if (held && was_used) buffer.reused_at.push_back(next_serial());
        buffer.kind = BufferKind::Queue;
        buffer.held = held;
        buffer.state_site = block.site_at(frame).index;
    }
}

std::vector<FreedBuffer> BufferLifetimes::freed_buffers(const void* arguments, size_t bytes) const
{
    std::vector<FreedBuffer> freed;
    for (const UbBuffer& buffer : buffers) {
        if (freeing_site(buffer) == 0) continue;
        bool may_be_argument = false;
        for (size_t at = 0; at + sizeof(void*) <= bytes; at += sizeof(void*)) {
            const void* word;
            std::memcpy(&word, static_cast<const char*>(arguments) + at, sizeof word);
            may_be_argument |= buffer.contains(block.address_of(word));
        }
        freed.push_back({buffer.start, buffer.state_site, may_be_argument});
    }
    return freed;
}

void BufferLifetimes::begin(Pipe pipe, uint64_t serial, const std::vector<FreedBuffer>& freed)
{
    running_serials[int(pipe)] = serial;
    if (pipe == Pipe::V) freed_before_vf = freed;
}

void BufferLifetimes::check_operand(AccessSite& site, uint32_t agent, const Operand& operand)
{
    if (operand.space != Operand::UB || operand.bytes == 0) return;
    const UbBuffer* buffer = buffers.containing(block.address_of(operand.buffer_start), site);
    const uint32_t freed_at = buffer == nullptr ? 0 : freeing_site(*buffer);
    if (freed_at != 0) report(site, agent, block.address_of(operand.start), operand.bytes, freed_at);
}

void BufferLifetimes::check_raw(AccessSite& site, uint32_t agent, UbBuffer* buffer, uint64_t offset, uint64_t bytes)
{
    if (buffer == nullptr) return;
    poison_if_reused(buffer, agent);
    const uint32_t freed_at = is_scalar(agent) ? freeing_site(*buffer) : freeing_site_before_vf(*buffer);
    if (freed_at != 0) report(site, agent, offset, bytes, freed_at);
}

// A load may run on from its own buffer into a freed one. That is no mistake, and the VF was then not given that one.
void BufferLifetimes::check_register_load(AccessSite& site, UbBuffer* buffer, uint64_t offset)
{
    if (buffer == nullptr) return;
    poison_if_reused(buffer, VECTOR_AGENT);
    const FreedBuffer* freed = find_freed_before_vf(*buffer);
    if (freed != nullptr && freed->may_be_argument) report(site, VECTOR_AGENT, offset, 0, freed->site);
}

void BufferLifetimes::poison_if_reused(UbBuffer* buffer, uint32_t agent)
{
    if (buffer == nullptr || buffer->reused_at.empty()) return;
    const uint64_t issued_at = is_scalar(agent) ? serial : running_serials[unit_of(agent)];
    std::vector<uint64_t>& reuses = buffer->reused_at;
    if (reuses.front() > issued_at) return;
    reuses.erase(reuses.begin(), std::upper_bound(reuses.begin(), reuses.end(), issued_at));
    undefined.poison_ub(buffer->start, buffer->end, REUSED);
}

const FreedBuffer* BufferLifetimes::find_freed_before_vf(const UbBuffer& buffer) const
{
    if (buffer.kind != BufferKind::Queue) return nullptr;
    for (const FreedBuffer& freed : freed_before_vf) {
        if (freed.start == buffer.start) return &freed;
    }
    return nullptr;
}

uint32_t BufferLifetimes::freeing_site(const UbBuffer& buffer)
{
    return buffer.kind == BufferKind::Queue && !buffer.held ? buffer.state_site : 0;
}

uint32_t BufferLifetimes::freeing_site_before_vf(const UbBuffer& buffer) const
{
    const FreedBuffer* freed = find_freed_before_vf(buffer);
    return freed == nullptr ? 0 : freed->site;
}

void BufferLifetimes::report(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes, uint32_t freed_at)
{
    const Side use{site.index, block.index, agent, offset, bytes};
    const Side freeing{freed_at, block.index, SCALAR_AGENT, offset, 0};
    reporter.report("freed-tensor", {use, freeing});
}

}  // namespace spmd::check
