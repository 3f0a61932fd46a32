// The accesses that an instruction reports as it runs (include/spmd/instructions/flow.h).
#include "../engine/launch.h"

namespace spmd::check {

void Checker::touch(uint32_t index, const void* start, uint64_t bytes)
{
    Site& site = launch->notes.sites[flow.ticket->operand_sites[index]];
    const Operand& operand = flow.operands[index];
    if (operand.space == Operand::UB) {
        const uint64_t offset = local(start), first = local(operand.buffer_start), end = local(operand.buffer_end);
        // An extent that leaves the buffer has been noted at the instruction's issue.
        if ((offset < first || offset + bytes > end) && local(operand.start) + operand.bytes <= end) {
            if (Note* note = add_note("past-buffer", {{site.index, block, flow.agent, offset, bytes}})) {
                note->cause.numbers[0] = first;
                note->cause.numbers[1] = end;
            }
        }
        if (offset < first || offset >= end) return;
        bytes = std::min(bytes, end - offset);
    }
    shadow_access(site, local(start), bytes, view_of(flow.agent));
}

// Takes them for an operand that is written, and gives them for one that is read.
void Checker::exchange_origins(uint32_t index, const void* start, uint64_t bytes, uint8_t* origins)
{
    Site& site = launch->notes.sites[flow.ticket->operand_sites[index]];
    if (!in_gm(start) && (local(start) >= ub_origins.size() || local(start) + bytes > ub_origins.size())) return;
    if (flow.operands[index].written) {
        write_origins(site, flow.agent, local(start), bytes, origins);
    } else {
        read_origins(site, flow.agent, local(start), bytes, origins);
    }
}

}  // namespace spmd::check
