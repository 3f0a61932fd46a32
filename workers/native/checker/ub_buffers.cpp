#include "ub_buffers.h"

#include "../engine/launch.h"

namespace spmd::check {

void UbBuffers::start()
{
    const LaunchSpec& spec = *block.spec;
    buffers.clear();
    for (const auto& [start, bytes] : spec.static_arrays) {
        buffers.push_back({{BufferKind::Static, uint32_t(start), uint32_t(start + bytes), 0}});
    }
}

void UbBuffers::add(const void* frame, const void* pointer, uint64_t bytes, BufferKind kind)
{
    const uint64_t start = block.address_of(pointer), end = std::min(start + bytes, block.ub_bytes);
    if (start >= end || (kind == BufferKind::View && buffers.size() >= MOST_WITH_VIEWS)) return;
    const UbBuffer buffer{{kind, uint32_t(start), uint32_t(end), block.site_at(frame).index}};
    if (kind != BufferKind::View) {
        // After TPipe::Reset, the same bytes are handed out again.
        const auto is_replaced = [&](const UbBuffer& other) {
            return other.kind == BufferKind::Queue && !other.held && other.start < end && start < other.end;
        };
        buffers.erase(std::remove_if(buffers.begin(), buffers.end(), is_replaced), buffers.end());
    }
    const auto is_same = [&](const UbBuffer& other) { return other.start == start && other.end == end; };
    if (std::none_of(buffers.begin(), buffers.end(), is_same)) buffers.push_back(buffer);
}

UbBuffer* UbBuffers::containing(uint64_t offset, AccessSite& site)
{
    UbBuffer* best = nullptr;
    for (UbBuffer& buffer : buffers) {
        if (buffer.contains(offset) && (best == nullptr || buffer.end > best->end)) best = &buffer;
    }
    if (best != nullptr) site.last_buffer = best - buffers.data();
    return best;
}

}  // namespace spmd::check
