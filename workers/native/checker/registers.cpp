// The loads and stores of a SIMD VF. A store has a mask, with a byte for each of its own.
#include <cstring>

#include "../engine/launch.h"

namespace spmd::check {

// A load takes all its bytes, whatever is masked off later. What it takes past its buffer is merely undefined.
void Checker::register_access(const void* frame, const void* pointer, uint32_t size, uint8_t* origins,
                              const uint8_t* mask, uint32_t element)
{
    constexpr uint32_t agent = FIRST_UNIT + VECTOR;
    const uint64_t address = local(pointer);
    Site& site = site_at(frame, mask == nullptr ? Access::Read : Access::Write, element);
    if (mask == nullptr) {
        Buffer* buffer = buffer_at(address, site);
        forget_if_reused(buffer, agent);
        const bool is_bounded = buffer != nullptr && buffer->kind != BufferKind::View;
        const uint64_t bytes = std::min<uint64_t>(size, ub_origins.size() - address);
        const uint64_t own = buffer == nullptr ? bytes : std::min<uint64_t>(bytes, buffer->end - address);
        shadow_access(site, address, own, view_of(agent));
        std::memset(origins, 0, size);
        read_origins(site, agent, address, is_bounded ? own : bytes, origins);
        if (is_bounded && own < bytes) {
            std::memset(origins + own, origin_of_read(site, agent, buffer->end - 1, PAST_BUFFER), bytes - own);
        }
        return;
    }
    for (uint32_t start = 0, end; start < size; start = end + element) {
        for (end = start; end < size && mask[end] & 1;) end += element;
        if (end == start || address + end > ub_origins.size()) continue;
        if (check_bounds(site, agent, address + start, address, end - start, false)) {
            shadow_access(site, address + start, end - start, view_of(agent));
        }
        write_origins(site, agent, address + start, end - start, origins + start);
    }
}

}  // namespace spmd::check
