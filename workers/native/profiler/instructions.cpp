// The instructions of the V, MTE2 and MTE3 pipes. One starts once it is issued and its pipe is free.
//
// The profiler wraps each instruction's closure in one of its own, which counts once the work has run. A vector
// instruction takes a tick for each repeat, and one more for each conflict of UB's banks. Any other takes a tick for
// each TICK_BYTES that it moves.
#include <cstring>

#include "../engine/launch.h"

namespace spmd::profile {

// It goes before the instruction's own closure, which keeps its alignment.
struct alignas(64) Running {
    Work work;
    Pipe pipe;
    uint32_t site, count;
    uint64_t issued, read, written;
    Lanes lanes;
    Operand operands[MAX_OPERANDS];

    void touch(const Operand& operand, const void* start, uint64_t bytes)
    {
        (operand.written ? written : read) += bytes;
        const uint64_t first = uintptr_t(start) / DCACHE_LINE_BYTES, end = uintptr_t(start) + bytes;
        for (uint64_t sector = first; operand.atomic && bytes != 0 && sector * DCACHE_LINE_BYTES < end; ++sector) {
            current().update_sector(sector, site);
        }
    }
};

namespace {

// The V pipe handles one vector in a tick.
constexpr uint64_t VECTOR_BYTES = TICK_BYTES;

uint64_t vectors_in(uint64_t bytes) { return (bytes + VECTOR_BYTES - 1) / VECTOR_BYTES; }

// For an instruction that only names its rows. The widest type sets the number of lanes.
Lanes lanes_of_rows(const Operand* operands, size_t count)
{
    const Operand& widest =
        *std::max_element(operands, operands + count, [](auto& a, auto& b) { return a.row_bytes < b.row_bytes; });
    const uint64_t repeats = widest.rows * vectors_in(widest.row_bytes), element = std::max(widest.element, 1u);
    return {repeats, widest.rows * widest.row_bytes / element, repeats * VECTOR_BYTES / element, 0};
}

void run_instruction(const void* closure)
{
    Profiler& profiler = current();
    Running own = *static_cast<const Running*>(closure);
    profiler.instruction = &own;
    own.work(static_cast<const Running*>(closure) + 1);
    for (uint32_t i = 0; i < own.count && !own.operands[0].has_flow; ++i) {
        const Operand& operand = own.operands[i];
        for (uint64_t row = 0; row < operand.rows; ++row) {
            own.touch(operand, static_cast<const char*>(operand.start) + row * operand.pitch, operand.row_bytes);
        }
    }
    const uint64_t bytes = own.pipe == Pipe::MTE2   ? own.read
                           : own.pipe == Pipe::MTE3 ? own.written
                                                    : std::max(own.read, own.written);
    const uint64_t steps = own.lanes.repeats != 0 ? own.lanes.repeats + own.lanes.conflicts : vectors_in(bytes);
    Counts& counts = profiler.by_site[own.site];
    ++counts.times;
    counts.lanes += own.lanes.used;
    counts.lane_slots += own.lanes.slots;
    counts.bytes_read += own.read;
    counts.bytes_written += own.written;
    counts.steps += steps;
    counts.excess += own.lanes.conflicts;

    Block& block = profiler.block();
    block.reach(own.pipe, own.issued);
    const uint64_t start = block.clock_of(own.pipe);
    block.work(own.pipe, std::max<uint64_t>(steps, 1));
    profiler.add(block, {EventKind::Work, own.pipe, 0, own.site, start, block.clock_of(own.pipe), bytes, {}});
    for (uint32_t i = 0; i < own.count; ++i) {
        block.remember(own.operands[i].start, own.operands[i].bytes, own.operands[i].written, own.pipe);
    }
}

// What a VF does is counted as it runs, between two instructions of the profiler's own.
template <typename Issue>
void issue_vf(const void* frame, Work work, Issue issue)
{
    Block& block = current().block();
    running.core->issue(Pipe::V, {}, [&block, issued = block.clock_of(Pipe::S)] {
        block.reach(Pipe::V, issued);
        block.vf_began = block.clock_of(Pipe::V);
        return true;
    });
    const uint32_t site = current().site(frame, Use::Order);
    issue();
    running.core->issue(Pipe::V, {}, [&block, site, work] {
        block.reach(Pipe::V, block.vf_began + 1);
        const uint64_t end = block.clock_of(Pipe::V);
        current().add(block, {EventKind::Vf, Pipe::V, 0, site, block.vf_began, end, uintptr_t(work), {}});
        block.remember(nullptr, UINT64_MAX, true, Pipe::V);
        return true;
    });
}

// The lanes that are on in a repeat, and the passes beyond the fewest that its blocks need to get through the banks.
std::pair<uint64_t, uint64_t> count_repeat(const Repeats& repeats, uint32_t width)
{
    const uint32_t banks = repeats.written ? current().spec.write_banks : current().spec.read_banks;
    uint32_t in_bank[32] = {}, passes = 0, blocks = 0, lanes = 0;
    uint64_t last = UINT64_MAX;
    for (uint32_t lane = 0; lane < width; ++lane) {
        if (repeats.bits != nullptr && !(repeats.bits[lane / 64] >> lane % 64 & 1)) continue;
        ++lanes;
        const uint64_t row = lane / repeats.block_lanes * repeats.block_pitch / UB_ALIGNMENT;
        if (std::exchange(last, row) == row) continue;
        ++blocks;
        passes = std::max(passes, ++in_bank[row % banks]);
    }
    return {lanes, passes - (blocks + banks - 1) / banks};
}

}  // namespace

extern "C" {

void spmd_profile_issue(Pipe pipe, Work work, const void* closure, size_t bytes, const Operand* operands,
                        size_t count) noexcept
{
    if (count == 0) return spmd_issue(pipe, work, closure, bytes, operands, count);
    const void* frame = __builtin_frame_address(0);
    Block& block = current().block();
    Lanes lanes = std::exchange(block.next, {});
    if (pipe == Pipe::V && lanes.repeats == 0 && !operands[0].has_flow) lanes = lanes_of_rows(operands, count);
    const Use use = pipe == Pipe::MTE2 ? Use::CopyIn : pipe == Pipe::MTE3 ? Use::CopyOut : Use::Vector;
    auto* both = static_cast<Running*>(__builtin_alloca_with_align(sizeof(Running) + bytes, 8 * alignof(Running)));
    *both = {work, pipe, current().site(frame, use), uint32_t(count), block.clock_of(Pipe::S), 0, 0, lanes, {}};
    std::copy_n(operands, count, both->operands);
    std::memcpy(static_cast<void*>(both + 1), closure, bytes);
    spmd_issue(pipe, run_instruction, both, sizeof(Running) + bytes, operands, count);
}

void spmd_profile_issue_simd(Work work, const void* arguments, size_t bytes) noexcept
{
    issue_vf(__builtin_frame_address(0), work, [&] { spmd_issue(Pipe::V, work, arguments, bytes, nullptr, 0); });
}

void spmd_profile_issue_simt(Work work, const void* closure, size_t bytes, const dim3* threads, uint32_t bound,
                             VfKind kind) noexcept
{
    issue_vf(__builtin_frame_address(0), work, [&] { spmd_issue_simt(work, closure, bytes, threads, bound, kind); });
}

void spmd_profile_repeats(const Repeats& repeats) noexcept
{
    if (repeats.count == 0) return;
    const auto [lanes, conflicts] = count_repeat(repeats, repeats.width);
    const auto [last_lanes, last_conflicts] = count_repeat(repeats, repeats.last_width);
    Lanes& next = current().block().next;
    next.repeats = repeats.count;
    next.used = (repeats.count - 1) * lanes + last_lanes;
    next.slots = uint64_t(repeats.count) * repeats.lanes;
    next.conflicts += (repeats.count - 1) * conflicts + last_conflicts;
}

void spmd_profile_touch(uint32_t operand, const void* start, uint64_t bytes) noexcept
{
    Running& instruction = *current().instruction;
    instruction.touch(instruction.operands[operand], start, bytes);
}

// A view of all of UB is only a way to address it.
void spmd_profile_buffer(const void* start, uint64_t bytes, BufferKind) noexcept
{
    const uint64_t end = static_cast<const char*>(start) - running.core->position.ub + bytes;
    if (end <= running.launch->spec.usable_end) current().buffers_end = std::max(current().buffers_end, end);
}

// Flows keep the origins of undefined values here, and nothing reads them.
uint8_t* spmd_profile_ub_origins() noexcept
{
    static std::vector<uint8_t> origins;
    origins.resize(std::max<size_t>(origins.size(), running.launch->spec.ub_bytes));
    return origins.data();
}
}

SPMD_STANDS_FOR(, issue);
SPMD_STANDS_FOR(, issue_simt);
SPMD_STANDS_FOR(check_, touch);
SPMD_STANDS_FOR(check_, buffer);
SPMD_STANDS_FOR(check_, ub_origins);

}  // namespace spmd::profile
