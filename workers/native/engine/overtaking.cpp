#include "overtaking.h"

#include <algorithm>
#include <cstring>

#include "launch.h"

namespace spmd {
namespace {

bool may_conflict(const Instruction& one, const Instruction& other)
{
    for (const Operand& a : one.operands) {
        for (const Operand& b : other.operands) {
            const uintptr_t start = std::max(uintptr_t(a.start), uintptr_t(b.start));
            const uintptr_t end = std::min(uintptr_t(a.start) + a.bytes, uintptr_t(b.start) + b.bytes);
            if ((a.written || b.written) && start < end) return true;
        }
    }
    return false;
}

// The last instruction in the queue that `next` conflicts with, if it may overtake that one. Otherwise the queue's end.
std::deque<Instruction>::iterator find_rival(std::deque<Instruction>& queue, const Instruction& next)
{
    constexpr ptrdiff_t FURTHEST = 16;
    uint32_t synchronised = next.call.is_synchronised ? next.call.number : 0;
    for (auto earlier = queue.end(); earlier != queue.begin() && queue.end() - earlier < FURTHEST;) {
        const VectorCall call = (--earlier)->call;
        if (call.number == next.call.number) continue;
        const bool compiler_orders = call.is_synchronised && synchronised != 0 && synchronised != call.number;
        if (call.number == 0 || compiler_orders) break;
        if (may_conflict(*earlier, next)) return earlier;
        if (call.has_barriers) break;
        if (call.is_synchronised) synchronised = call.number;
    }
    return queue.end();
}

}  // namespace

// The rival's whole call is moved to the end of the queue, where nothing may overtake it again.
void CallOvertaking::store(std::deque<Instruction>& queue, Instruction instruction, Schedule& schedule)
{
    if (std::exchange(last_call, instruction.call.number) != last_call || last_call == 0) overtaken = 0;
    if (last_call != 0 && overtaken == 0) {
        const auto rival = find_rival(queue, instruction);
        if (rival != queue.end() && schedule.overtakes_now()) {
            const auto is_of_rival = [number = rival->call.number](const Instruction& other) {
                return other.call.number == number;
            };
            const auto first = std::find_if(queue.begin(), rival, is_of_rival);
            const auto beyond = std::find_if_not(rival, queue.end(), is_of_rival);
            overtaken = beyond - first;
            for (auto moved = std::rotate(first, beyond, queue.end()); moved != queue.end(); ++moved) moved->call = {};
        }
    }
    queue.insert(queue.end() - std::min(overtaken, queue.size()), std::move(instruction));
}

AccessOvertaking access_overtaking;

// Returns its offset in UB. Registers are not followed here, so a store counts as depending on every load. Nor are
// loops, so an order that is only in doubt is kept.
uint32_t AccessOvertaking::begin(VfAccess kind, const char* address, const void* variable)
{
    const uint32_t offset = address - running.core->position.ub;
    const uint32_t last_load = kind == VfAccess::VectorStore ? UINT32_MAX : 0;
    replaced.resize(running.launch->spec.ub_bytes);
    order.begin({kind, variable, 0, last_load, 0, offset, 1}, replaced.size());
    return offset;
}

const char* AccessOvertaking::load(const char* from, uint32_t bytes, const void* variable)
{
    const uint32_t offset = begin(variable ? VfAccess::VectorLoad : VfAccess::ScalarLoad, from, variable);
    const char* source = from;
    order.touch(offset, bytes, [&](const check::VfOrder::Step&, uint32_t start, uint32_t part) {
        if (!running.launch->schedule.overtakes_now()) return;
        if (source == from) loaded.assign(from, from + bytes);
        source = loaded.data();
        std::memcpy(&loaded[start - offset], &replaced[start], part);
    });
    return source;
}

void AccessOvertaking::before_store(char* to, uint32_t bytes, const uint8_t* mask, const void* variable)
{
    const uint32_t offset = begin(variable ? VfAccess::VectorStore : VfAccess::ScalarStore, to, variable);
    bytes = std::min<uint64_t>(bytes, replaced.size() - offset);  // a store past UB is about to be a fault
    undone.clear();
    const auto may_undo = [&](const check::VfOrder::Step& earlier, uint32_t start, uint32_t part) {
        if (earlier.stores() && running.launch->schedule.overtakes_now()) undone.push_back({start, part});
    };
    for (uint32_t start = 0, end; start < bytes; start = end + 1) {
        end = mask == nullptr ? bytes : std::find(mask + start, mask + bytes, 0) - mask;
        if (end == start) continue;
        order.touch(offset + start, end - start, may_undo);
        std::memcpy(&replaced[offset + start], to + start, end - start);
    }
}

void AccessOvertaking::after_store()
{
    for (const Run& run : undone) std::memcpy(running.core->position.ub + run.offset, &replaced[run.offset], run.bytes);
}

}  // namespace spmd

void spmd_seeded_vf_barrier(uint32_t earlier_kinds, uint32_t later_kinds) noexcept
{
    spmd::access_overtaking.barrier(earlier_kinds, later_kinds);
}

const void* spmd_seeded_vf_load(const void* from, uint32_t bytes, const void* variable) noexcept
{
    return spmd::access_overtaking.load(static_cast<const char*>(from), bytes, variable);
}

void spmd_seeded_vf_store(void* to, uint32_t bytes, const void* mask, const void* variable) noexcept
{
    spmd::access_overtaking.before_store(static_cast<char*>(to), bytes, static_cast<const uint8_t*>(mask), variable);
}

void spmd_seeded_vf_stored() noexcept { spmd::access_overtaking.after_store(); }
