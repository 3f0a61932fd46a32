#include "instruction_accesses.h"

#include <cstring>

namespace spmd::check {
namespace {

Access access_to(const Operand& operand)
{
    if (operand.atomic) return Access::Atomic;
    return operand.written ? Access::Write : Access::Read;
}

}  // namespace

void InstructionAccesses::issue(const void* frame, Pipe pipe, const Operand* operands, size_t count, uint32_t* sites)
{
    for (size_t i = 0; i < count; ++i) {
        AccessSite& site = block.site_at(frame, access_to(operands[i]), operands[i].element);
        sites[i] = site.index;
        checks.check_operand(site, agent_of(pipe), operands[i]);
    }
}

void InstructionAccesses::execute(Pipe pipe, const Operand* operands, size_t count, const uint32_t* sites)
{
    if (count == 0) return;
    const Operand& result = operands[0];
    if (result.bytes == 0 && !result.has_flow) return;
    this->agent = agent_of(pipe);
    this->operands = operands;
    this->sites = sites;
    // The result comes last, as it is written after the others are read.
    for (int i = int(count) - 1; i >= 0; --i) {
        if (operands[i].space == Operand::UB) {
            UbBuffer* buffer = buffers.containing(block.address_of(operands[i].start), site_of(i));
            checks.lifetimes.poison_if_reused(buffer, agent);
        }
        if (!result.has_flow) check_races(i);
    }
    if (result.space == Operand::GM && result.written) note_stored(count);
    if (result.has_flow) return;
    for (uint64_t row = 0; row < result.rows; ++row) propagate_origins(count, row);
}

void InstructionAccesses::check_races(size_t index)
{
    const Operand& operand = operands[index];
    const uint64_t end = operand.space == Operand::UB ? block.address_of(operand.buffer_end) : UINT64_MAX;
    // Rows with no gaps between them are taken as one.
    const bool is_dense = operand.rows == 1 || operand.pitch <= operand.row_bytes;
    const uint64_t rows = is_dense ? 1 : operand.rows, row_bytes = is_dense ? operand.bytes : operand.row_bytes;
    for (uint64_t row = 0; row < rows; ++row) {
        const uint64_t address = row_address(index, row);
        if (address >= end) break;
        checks.races.check(site_of(index), address, std::min(row_bytes, end - address), agent);
    }
}

// For a copy to GM. Only a plain one stores the rows of its source.
void InstructionAccesses::note_stored(size_t operand_count)
{
    const Operand& result = operands[0];
    StoreRecord& record = site_of(0).stored_in_gm;
    const bool is_plain = !result.has_flow && !result.atomic && operand_count == 2 && operands[1].space == Operand::UB;
    if (!is_plain || operands[1].rows != result.rows || operands[1].row_bytes < result.row_bytes)
        return record.add_unknown();
    for (uint64_t row = 0; row < result.rows; ++row) {
        const char* source = static_cast<const char*>(operands[1].start) + row * operands[1].pitch;
        record.add(row_address(0, row), source, result.row_bytes);
    }
}

void InstructionAccesses::propagate_origins(size_t operand_count, uint64_t row)
{
    const Operand& result = operands[0];
    const size_t first_source = result.atomic ? 0 : 1;  // an atomic copy reads its result too
    const auto read = [&](size_t source, uint8_t* origins) {
        return checks.undefined.read(site_of(source), agent, row_address(source, row), operands[source].row_bytes,
                                     origins);
    };
    bool has_undefined = result.origin != 0 || result.padding_is_undefined;
    for (size_t i = first_source; i < operand_count && !has_undefined; ++i) has_undefined = read(i, nullptr);
    if (has_undefined) {
        row_origins.assign(result.row_bytes, result.padding_is_undefined ? NEVER_WRITTEN : result.origin);
        uint8_t* data = row_origins.data() + result.left_padding;
        if (result.padding_is_undefined) std::memset(data, 0, operands[1].row_bytes);
        for (size_t i = first_source; i < operand_count; ++i) read(i, data);
    }
    const uint8_t* origins = has_undefined ? row_origins.data() : nullptr;
    checks.undefined.write(site_of(0), agent, row_address(0, row), result.row_bytes, origins);
}

void InstructionAccesses::touch(uint32_t operand, const void* start, uint64_t bytes)
{
    AccessSite& site = site_of(operand);
    const uint64_t address = block.address_of(start);
    if (operands[operand].space == Operand::UB) {
        bytes = checks.bounds.check_part_of_operand(site, agent, operands[operand], address, bytes);
        if (bytes == 0) return;
    }
    checks.races.check(site, address, bytes, agent);
}

void InstructionAccesses::exchange_origins(uint32_t operand, const void* start, uint64_t bytes, uint8_t* origins)
{
    if (!block.is_gm_or_ub(start, bytes)) return;
    if (operands[operand].written) {
        checks.undefined.write(site_of(operand), agent, block.address_of(start), bytes, origins);
    } else {
        checks.undefined.read(site_of(operand), agent, block.address_of(start), bytes, origins);
    }
}

}  // namespace spmd::check
