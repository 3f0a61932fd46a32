#include "team.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "../engine/launch.h"

namespace spmd::cluster {

bool enabled = false;

namespace {

int node_socket;
volatile uint64_t answers = 0;
bool is_active = false;

// Linux limits a process's mappings. Closing all of GM merges them, and costs only some more requests.
void protect(uint64_t start, uint64_t end, int access)
{
    if (start == end || mprotect(reinterpret_cast<void*>(start), end - start, access) == 0) return;
    mprotect(reinterpret_cast<void*>(GM_BASE), GM_SPAN, PROT_NONE);
    mprotect(reinterpret_cast<void*>(start), end - start, access);
}

void set_active(bool active)
{
    if (std::exchange(is_active, active) != active)
        __atomic_fetch_add(&team().active, active ? 1 : -1, __ATOMIC_SEQ_CST);
}

}  // namespace

NodeAnswer ask_node(RequestKind kind, NodeRequest request)
{
    const int saved = errno;
    request.kind = uint64_t(kind);
    request.asked_at = nanoseconds_now();
    NodeAnswer answer{};
    if (write(node_socket, &request, sizeof request) == sizeof request) {
        while (read(node_socket, &answer, sizeof answer) < 0 && errno == EINTR) {
        }
    }
    protect(answer.close_start, answer.close_end, PROT_NONE);
    protect(answer.open_start, answer.open_end, PROT_READ | PROT_WRITE);
    answers = answers + 1;
    errno = saved;
    return answer;
}

void enter_slice() { is_active = true; }

void note_event(uint64_t now)
{
    __atomic_store_n(&team().eventful_at, now, __ATOMIC_RELAXED);
    set_active(true);
}

void leave_slice() { set_active(false); }

bool wait_for_teammates()
{
    set_active(false);
    const uint64_t eventful_at = __atomic_load_n(&team().eventful_at, __ATOMIC_RELAXED);
    if (nanoseconds_now() - eventful_at < team().patience_ns) {
        sched_yield();
        return true;
    }
    if (__atomic_load_n(&team().active, __ATOMIC_SEQ_CST) == 0) return false;
    usleep(20);
    return true;
}

}  // namespace spmd::cluster

// The answer that brings one of the two pages may close the other.
void spmd_reach_pages(const void* gm, uint64_t bytes) noexcept
{
    const uintptr_t last_page = (uintptr_t(gm) + bytes - 1) / spmd::PAGE_BYTES * spmd::PAGE_BYTES;
    uint64_t before;
    do {
        before = spmd::cluster::answers;
        (void)*static_cast<const volatile char*>(gm);
        (void)*reinterpret_cast<const volatile char*>(last_page);
    } while (before != spmd::cluster::answers);
}

// For workers/cluster/member.py.
extern "C" {

void spmd_join_team(int node_socket)
{
    spmd::cluster::enabled = true;
    spmd::cluster::node_socket = node_socket;
}

void spmd_close_gm(uint64_t start, uint64_t end) { spmd::cluster::protect(start, end, PROT_NONE); }
}
