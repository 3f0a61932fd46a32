// A worker's dealings with its node, and with the node's other workers, which run the same slice in the same pages.
// workers/cluster/team.py is the node's side.
#pragma once
#include <cstdint>

#include "spmd/abi/generated.h"

namespace spmd::cluster {

// False in every worker that is not on a cluster.
extern bool enabled;

inline TeamState& team() { return *reinterpret_cast<TeamState*>(TEAM_STATE_BASE); }

// Waits for the node's answer. It is safe in a signal handler.
NodeAnswer ask_node(RequestKind kind, NodeRequest request = {});

// Returns whether the node has brought that page in.
inline bool request_page(uint64_t address)
{
    NodeRequest request{};
    request.address = address;
    return ask_node(RequestKind::Page, request).is_granted;
}

// A node changes its pages only while all its workers wait for it.
inline void pause_if_asked()
{
    if (enabled && __atomic_load_n(&team().must_pause, __ATOMIC_RELAXED)) ask_node(RequestKind::Pause);
}

// These keep the team's count of active workers. The node has counted this one when its slice starts.
void enter_slice();
void note_event(uint64_t now);
void leave_slice();

// For a worker whose blocks all wait. If a teammate may yet end that, it gives way for a moment and returns true.
bool wait_for_teammates();

}  // namespace spmd::cluster
