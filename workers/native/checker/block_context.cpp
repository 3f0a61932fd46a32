#include "block_context.h"

#include "../engine/launch.h"

namespace spmd::check {

AccessSite& BlockContext::site_at(const void* frame, Access access, uint32_t element) const
{
    return notes->site(frame, issuing_site(), access, element);
}

uint32_t BlockContext::issuing_site() const { return running.in_pipe || running.lane != nullptr ? vf_site : 0; }

uint32_t BlockContext::running_agent(uint32_t thread)
{
    if (running.lane != nullptr || running.in_thread_loop) return thread;
    return running.in_pipe ? VECTOR_AGENT : SCALAR_AGENT;
}

}  // namespace spmd::check
