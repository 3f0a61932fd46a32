#include "reporter.h"

namespace spmd::check {

Note* Reporter::report(const char* kind, std::vector<Side> sides, uint32_t subject) const
{
    Note* note = block.notes->add(kind, sides[0].site, sides.size() > 1 ? sides[1].site : subject);
    if (note == nullptr) return nullptr;
    note->sides = std::move(sides);
    note->objects.assign(buffers.begin(), buffers.end());
    return note;
}

void Reporter::report(const Race& race) const
{
    if (Note* note = report(race.cause.kind, {race.later, race.earlier})) note->cause = race.cause;
}

void Reporter::report_at(uint32_t site, Cause cause, uint64_t address) const
{
    if (Note* note = report(cause.kind, {{site, block.index, SCALAR_AGENT, address, 0}})) note->cause = cause;
}

void Reporter::report_at_each(const std::vector<uint32_t>& sites, Cause cause, uint32_t subject) const
{
    std::vector<Side> sides;
    for (uint32_t site : sites) sides.push_back({site, block.index, SCALAR_AGENT, 0, 0});
    if (Note* note = report(cause.kind, std::move(sides), subject)) note->cause = cause;
}

}  // namespace spmd::check
