#include "profiler.h"

#include "../engine/launch.h"

namespace spmd::profile {

Profiler& current() { return *running.launch->profiler; }

Profiler::Profiler(const message::ProfileSpec& spec, uintptr_t code_begin, uintptr_t code_end)
    : spec(spec), by_site(1), sites(code_begin, code_end), uses(1), cores(spec.cores)
{
}

Block& Profiler::block()
{
    if (last_found.first != running.core) last_found = {running.core, &blocks.find(running.core)->second};
    return *last_found.second;
}

DCache& Profiler::dcache()
{
    Block& own = block();
    if (own.dcache == nullptr) {
        std::unique_ptr<DCache>& of_core = cores[own.index % spec.cores].dcache;
        if (of_core == nullptr) of_core = std::make_unique<DCache>(spec.dcache_lines);
        own.dcache = of_core.get();
    }
    return *own.dcache;
}

// Whichever of the worker's cores runs it, block n counts as on core n modulo the device's.
void Profiler::start(const Core& core, uint32_t index)
{
    Block& block = blocks[&core] = {};
    block.index = index;
    block.began = cores[index % spec.cores].free_at;
    std::fill(std::begin(block.clock), std::end(block.clock), block.began);
}

void Profiler::end(const Core& core)
{
    Block& block = blocks[&core];
    const Launch& launch = *running.launch;
    const uint64_t end = block.end();
    if (launch.spec.per_thread)
        add(block, {EventKind::Vf, Pipe::V, 0, 0, block.began, end, uintptr_t(launch.code.entry), {}});
    // A block that ran beside another of its core is moved behind that one.
    LogicalCore& own = cores[block.index % spec.cores];
    const uint64_t delay = own.free_at - block.began;
    own.free_at = end + delay;
    if (block.index < spec.traced_blocks) {
        delays[block.index] = delay;
        events.push_back({EventKind::Block, Pipe::S, block.index, 0, block.began, end, 0, {}});
    } else {
        ++left_out;
    }
    for (uint32_t pipe = 0; pipe < PIPE_COUNT; ++pipe) own.busy[pipe] += block.busy[pipe];
    blocks.erase(&core);
    last_found = {};
}

uint32_t Profiler::site(const void* frame, Use use)
{
    const uint32_t index = sites.site(frame, 0, Access::None, uint32_t(use)).index;
    if (index == uses.size()) {
        uses.push_back(use);
        by_site.push_back({});
    }
    return index;
}

// A run of scalar accesses is one event.
void Profiler::add(Block& block, const Event& event)
{
    const auto is_scalar = [](const Event& tested) { return tested.kind == EventKind::Work && tested.pipe == Pipe::S; };
    if (is_scalar(event) && !events.empty()) {
        Event& last = events.back();
        if (is_scalar(last) && last.block == block.index && last.end == event.start) {
            last.end = event.end;
            last.value += event.value;
            return;
        }
    }
    if (block.index >= spec.traced_blocks || block.events == spec.block_events || pipe_events == spec.launch_events) {
        ++left_out;
        return;
    }
    ++block.events;
    ++pipe_events;
    events.emplace_back(event).block = block.index;
}

void Profiler::update_sector(uint64_t sector, uint32_t site, uint64_t times)
{
    const uint64_t updates = sector_updates[sector] += times;
    if (updates <= most_updates) return;
    most_updates = updates;
    most_updated_at = site;
}

void Block::remember(const void* start, uint64_t bytes, bool written, Pipe pipe)
{
    constexpr size_t KEPT = 64;
    if (recents.size() == KEPT) recents.pop_front();
    recents.push_back({uintptr_t(start), bytes, written, now(pipe)});
}

std::string Profiler::report(uintptr_t library_base)
{
    Packer out;
    out.array(7).integer(buffers_end).integer(most_updates).integer(most_updated_at).integer(left_out);
    out.array(by_site.size());
    for (size_t index = 0; index < by_site.size(); ++index) {
        const Trace& trace = sites.sites[index].trace;
        out.array(3).integer(int(uses[index])).array(trace.count);
        for (int i = 0; i < trace.count; ++i) out.integer(trace.addresses[i] - library_base);
        const auto [times, lanes, slots, read, written, steps, excess, hits, misses] = by_site[index];
        const uint64_t fields[] = {times, lanes, slots, read, written, steps, excess, hits, misses};
        out.integers(fields);
    }
    out.array(cores.size());
    for (uint32_t index = 0; index < spec.cores; ++index) {
        uint64_t end = cores[index].free_at;
        std::vector<uint64_t> busy(std::begin(cores[index].busy), std::end(cores[index].busy));
        for (const auto& [_, unfinished] : blocks) {
            if (unfinished.index % spec.cores != index) continue;
            end = std::max(end, unfinished.end());
            for (uint32_t pipe = 0; pipe < PIPE_COUNT; ++pipe) busy[pipe] += unfinished.busy[pipe];
        }
        out.array(2).integer(end).integers(busy);
    }
    out.array(events.size());
    for (const Event& event : events) {
        out.array(10).integer(int(event.kind)).integer(int(event.pipe)).integer(event.block).integer(event.site);
        out.integer(event.start + delays[event.block]).integer(event.end + delays[event.block]);
        out.integer(event.value - (event.kind == EventKind::Vf ? library_base : 0));
        out.integer(event.after.time + delays[event.after.block])
            .integer(event.after.block)
            .integer(int(event.after.pipe));
    }
    return std::move(out.packed);
}

}  // namespace spmd::profile
