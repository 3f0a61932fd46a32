#include "barrier_workspaces.h"

#include "../../engine/launch.h"
#include "spmd/abi/hand_overs.h"

namespace spmd::check {

void BarrierWorkspaces::arrive(const void* frame, uint64_t workspace, uint64_t bytes)
{
    RangeMap<uint32_t>& stores = races.own_stores();
    const uint64_t end = workspace + bytes;
    uint64_t cleared = 0;
    stores.for_each(workspace, end, [&](uint32_t, uint64_t overlap) { cleared += overlap; });
    AccessSite& site = block.site_at(frame, Access::Read, sizeof(int32_t));
    if (cleared == bytes) {
        stores.for_each(workspace, end,
                        [&](uint32_t store, uint64_t) { reporter.report_at(store, {"clears-workspace"}, workspace); });
    } else {
        access(site, workspace, bytes);
    }
    stores.erase(workspace, end);
    require_defined(site, workspace + block.index * UB_ALIGNMENT);
}

void BarrierWorkspaces::leave(const void* frame, uint64_t workspace, uint64_t bytes)
{
    access(block.site_at(frame, Access::Read, sizeof(int32_t)), workspace, bytes);
}

void BarrierWorkspaces::exchange(const void* frame, uint64_t slot)
{
    AccessSite& site = block.site_at(frame, Access::Atomic, sizeof(int32_t));
    access(site, slot, sizeof(int32_t));
    require_defined(site, slot);
}

void BarrierWorkspaces::access(AccessSite& site, uint64_t address, uint64_t bytes)
{
    races.check(site, address, bytes, IN_ORDER_AGENT);
    order.complete_scalar_accesses();
}

void BarrierWorkspaces::require_defined(AccessSite& site, uint64_t slot)
{
    if (const uint8_t origin = undefined.read_element(site, SCALAR_AGENT, slot)) {
        undefined.report_use("undefined-branch", {site.index, block.index, SCALAR_AGENT, 0, 0}, origin);
    }
}

}  // namespace spmd::check

void spmd_check_workspace(const void* workspace, uint64_t bytes, bool arrives) noexcept
{
    spmd::check::BarrierWorkspaces& workspaces = spmd::running.core->checker->workspaces;
    if (arrives) {
        workspaces.arrive(__builtin_frame_address(0), uintptr_t(workspace), bytes);
    } else {
        workspaces.leave(__builtin_frame_address(0), uintptr_t(workspace), bytes);
    }
}
