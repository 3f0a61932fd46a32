// The table of a block's buffers in UB: its static arrays, what TPipe has handed out, and tensors made from offsets.
// Buffers may overlap. Bounds and lifetimes are checked against it, and each note gets a copy, to name addresses by.
#pragma once
#include <vector>

#include "block_context.h"

namespace spmd::check {

struct UbBuffer : UbObject {
    bool contains(uint64_t offset) const { return start <= offset && offset < end; }

    // A View is a tensor that was made from an offset. Its size binds that tensor, and not pointers into it.
    bool binds_pointers() const { return kind != BufferKind::View; }

    // For a queue's buffer. BufferLifetimes sets these.
    bool held = false;                     // from AllocTensor to FreeTensor
    uint32_t state_site = 0;               // of the last of those calls
    std::vector<uint64_t> reused_at = {};  // the serials of AllocTensor calls that no access has followed yet
};

class UbBuffers {
public:
    explicit UbBuffers(const BlockContext& block) : block(block) {}

    // Begins with the kernel's static arrays.
    void start();
    void add(const void* frame, const void* pointer, uint64_t bytes, BufferKind kind);

    // Of the buffers that contain the offset, the one that reaches furthest, or null.
    UbBuffer* containing(uint64_t offset, AccessSite& site);

    // A buffer for which `fits` is true, or null. The one that the site used last is tried first.
    template <typename Fits>
    UbBuffer* find(AccessSite& site, Fits fits)
    {
        if (site.last_buffer < buffers.size() && fits(buffers[site.last_buffer])) return &buffers[site.last_buffer];
        const auto found = std::find_if(buffers.begin(), buffers.end(), fits);
        site.last_buffer = found - buffers.begin();
        return found == buffers.end() ? nullptr : &*found;
    }

    auto begin() { return buffers.begin(); }
    auto end() { return buffers.end(); }
    auto begin() const { return buffers.begin(); }
    auto end() const { return buffers.end(); }

private:
    // A program can make any number of views. They are not added to a table that has this many buffers.
    static constexpr size_t MOST_WITH_VIEWS = 128;

    const BlockContext& block;
    std::vector<UbBuffer> buffers;
};

}  // namespace spmd::check
