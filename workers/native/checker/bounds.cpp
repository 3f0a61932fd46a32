// Bounds and lifetimes in UB, where buffers lie side by side.
//
// A tensor carries the bounds of its buffer. A raw access must stay inside a buffer that holds the pointer which it
// indexes, or the one that this was derived from in the same function.
#include <cstring>

#include "../engine/launch.h"

namespace spmd::check {

// Tensors that a program makes from offsets can be any number.
void Checker::add_buffer(const void* frame, const void* pointer, uint64_t bytes, BufferKind kind)
{
    constexpr size_t MOST_VIEWS = 128;
    const uint64_t start = local(pointer), end = std::min<uint64_t>(start + bytes, ub_origins.size());
    const auto is_same = [&](const Buffer& other) { return other.start == start && other.end == end; };
    if (start >= end || (kind == BufferKind::View && buffers.size() >= MOST_VIEWS)) return;
    Buffer buffer{{kind, uint32_t(start), uint32_t(end), site_at(frame).index}, false, 0, {}};
    if (kind != BufferKind::View) {
        // After TPipe::Reset, the same bytes are handed out again.
        const auto is_gone = [&](const Buffer& other) {
            return other.kind == BufferKind::Queue && !other.held && other.start < end && start < other.end;
        };
        buffers.erase(std::remove_if(buffers.begin(), buffers.end(), is_gone), buffers.end());
    }
    if (std::none_of(buffers.begin(), buffers.end(), is_same)) buffers.push_back(buffer);
}

// Of those that hold the offset, the one that reaches furthest.
Checker::Buffer* Checker::buffer_at(uint64_t offset, Site& site)
{
    Buffer* best = nullptr;
    for (Buffer& buffer : buffers) {
        if (buffer.start <= offset && offset < buffer.end && (best == nullptr || buffer.end > best->end))
            best = &buffer;
    }
    if (best != nullptr) site.object = best - buffers.data();
    return best;
}

// For an operand that is a bare pointer: the offsets between which it must stay, as a raw access through it must.
void Checker::find_buffer(const void* address, uint32_t& start, uint32_t& end) const
{
    const uint64_t offset = local(address);
    const Buffer* home = nullptr;
    for (const Buffer& buffer : buffers) {
        const bool holds = buffer.kind != BufferKind::View && buffer.start <= offset && offset < buffer.end;
        if (holds && (home == nullptr || buffer.end > home->end)) home = &buffer;
    }
    start = home != nullptr ? home->start : offset < launch->spec.dynamic_start ? 0 : launch->spec.dynamic_start;
    end = home != nullptr ? home->end : launch->spec.declared_end;
}

void Checker::set_buffer_state(const void* frame, const void* start, uint64_t bytes, bool held)
{
    for (Buffer& buffer : buffers) {
        if (buffer.start != local(start) || buffer.end - buffer.start != bytes || buffer.kind == BufferKind::View)
            continue;
        if (held && buffer.state_site != 0) buffer.reused_at.push_back(++serial);
        buffer.kind = BufferKind::Queue;
        buffer.held = held;
        buffer.state_site = site_at(frame).index;
    }
}

// Pipes run behind the scalar unit, so a reused buffer is emptied by the first access that was issued after that.
void Checker::forget_if_reused(Buffer* buffer, uint32_t agent)
{
    if (buffer == nullptr || buffer->reused_at.empty()) return;
    const uint64_t issued =
        View::is_scalar(agent) ? serial : running_serial[agent < FIRST_UNIT ? VECTOR : agent - FIRST_UNIT];
    std::vector<uint64_t>& reuses = buffer->reused_at;
    if (reuses.front() > issued) return;
    reuses.erase(reuses.begin(), std::upper_bound(reuses.begin(), reuses.end(), issued));
    std::memset(ub_origins.data() + buffer->start, REUSED, buffer->end - buffer->start);
}

// By the time that a VF runs, the scalar unit may rightly have freed its tensors. So what it touches is judged by this
// list, which is made at its issue.
std::vector<Freed> Checker::freed_buffers(const void* arguments, size_t bytes) const
{
    std::vector<Freed> freed;
    for (const Buffer& buffer : buffers) {
        if (freed_at(buffer, false) == 0) continue;
        bool may_be_given = false;
        for (size_t at = 0; at + sizeof(void*) <= bytes; at += sizeof(void*)) {
            const void* word;
            std::memcpy(&word, static_cast<const char*>(arguments) + at, sizeof word);
            may_be_given |= buffer.start <= local(word) && local(word) < buffer.end;
        }
        freed.push_back({buffer.start, buffer.state_site, may_be_given});
    }
    return freed;
}

const Freed* Checker::freed_for_vf(const Buffer& buffer) const
{
    for (const Freed& freed : freed_before_vf) {
        if (freed.start == buffer.start) return &freed;
    }
    return nullptr;
}

// The site that freed it, or 0.
uint32_t Checker::freed_at(const Buffer& buffer, bool in_vf) const
{
    if (buffer.kind != BufferKind::Queue) return 0;
    if (!in_vf) return buffer.held ? 0 : buffer.state_site;
    const Freed* freed = freed_for_vf(buffer);
    return freed == nullptr ? 0 : freed->site;
}

void Checker::note_if_freed(uint32_t site, uint32_t agent, const Buffer* buffer, uint64_t offset, uint64_t bytes,
                            bool in_vf)
{
    if (const uint32_t freeing_site = buffer == nullptr ? 0 : freed_at(*buffer, in_vf))
        add_note("freed-tensor", {{site, block, agent, offset, bytes}, {freeing_site, block, FIRST_UNIT, offset, 0}});
}

bool Checker::check_bounds(Site& site, uint32_t agent, uint64_t offset, uint64_t base, uint64_t bytes,
                           bool base_is_exact)
{
    const auto fits = [&](const Buffer& buffer) {
        const bool holds_base = buffer.start <= base && base < buffer.end + !base_is_exact;
        return holds_base && buffer.start <= offset && offset + bytes <= buffer.end;
    };
    Buffer* buffer = site.object < buffers.size() ? &buffers[site.object] : nullptr;
    if (buffer == nullptr || !fits(*buffer)) {
        const auto found = std::find_if(buffers.begin(), buffers.end(), fits);
        buffer = found == buffers.end() ? nullptr : &*found;
        site.object = found - buffers.begin();
    }
    if (buffer != nullptr) {
        forget_if_reused(buffer, agent);
        note_if_freed(site.index, agent, buffer, offset, bytes, !View::is_scalar(agent));
        return true;
    }
    // The size of a tensor that was made from an offset binds that tensor, and not pointers into it.
    const Buffer* home = buffer_at(base, site);
    const bool is_free = home == nullptr || home->kind == BufferKind::View;
    const LaunchSpec& spec = launch->spec;
    const bool from_dynamic = base >= spec.dynamic_start && base < ub_origins.size();
    const bool between_arrays = home == nullptr && base < spec.dynamic_start;
    const uint64_t start = !is_free                                            ? home->start
                           : (from_dynamic && base_is_exact) || between_arrays ? spec.dynamic_start
                                                                               : 0;
    const uint64_t end = is_free ? spec.declared_end : home->end;
    if (start <= offset && offset + bytes <= end) return true;
    if (Note* note = add_note("past-buffer", {{site.index, block, agent, offset, bytes}})) {
        note->cause.numbers[0] = is_free ? spec.dynamic_start : start;
        note->cause.numbers[1] = end;
    }
    return false;
}

void Checker::check_tensor(Site& site, uint32_t agent, const Operand& operand)
{
    if (operand.space != Operand::UB || operand.bytes == 0) return;
    const uint64_t offset = local(operand.start), start = local(operand.buffer_start), end = local(operand.buffer_end);
    note_if_freed(site.index, agent, buffer_at(start, site), offset, operand.bytes, false);
    if (offset + operand.bytes <= end) return;
    if (Note* note = add_note("past-buffer", {{site.index, block, agent, offset, operand.bytes}})) {
        note->cause.numbers[0] = start;
        note->cause.numbers[1] = end;
    }
}

}  // namespace spmd::check
