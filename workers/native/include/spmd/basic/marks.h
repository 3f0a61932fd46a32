// Time stamps, and marks for a profiler. A mark changes no result, and appears in the trace of a profiled run.
#pragma once
#include "spmd/instructions/instruction.h"

enum class TraceId : uint32_t {
    USER_DEFINE_0,
    USER_DEFINE_1,
    USER_DEFINE_2,
    USER_DEFINE_3,
    USER_DEFINE_4,
    USER_DEFINE_5,
    USER_DEFINE_6,
    USER_DEFINE_7,
    USER_DEFINE_8,
    USER_DEFINE_9
};

namespace AscendC {
using ::TraceId;
}

namespace spmd {

inline void stamp(EventKind kind, pipe_t pipe = PIPE_S, uint32_t id = 0)
{
    if constexpr (PROFILED) spmd_profile_stamp(kind, pipe_or_all(pipe), id);
}

template <EventKind kind, typename Id>
inline void trace_mark(pipe_t pipe, Id id)
{
#ifdef ASCENDC_TRACE_ON
    require_range("mark", int64_t(id), 0, int64_t(TraceId::USER_DEFINE_9));
#endif
    stamp(kind, pipe, uint32_t(id));
}

template <EventKind kind, typename Id>
inline void trace_mark(Id id)
{
    trace_mark<kind>(PIPE_S, id);
}

}  // namespace spmd

#if defined(ASCENDC_TRACE_ON) || SPMD_PROFILED
#define TRACE_START(...) ::spmd::trace_mark<::spmd::EventKind::TraceStart>(__VA_ARGS__)
#define TRACE_STOP(...) ::spmd::trace_mark<::spmd::EventKind::TraceStop>(__VA_ARGS__)
#else
#define TRACE_START(...) void()
#define TRACE_STOP(...) void()
#endif

template <pipe_t pipe = PIPE_S>
__aicore__ inline void asc_mark_stamp(uint16_t id)
{
    spmd::require_range("mark", id, 0, 4095);
    spmd::stamp(spmd::EventKind::Stamp, pipe, id);
}

template <pipe_t pipe, uint16_t id>
__aicore__ inline void asc_mark_stamp()
{
    asc_mark_stamp<pipe>(id);
}

__aicore__ inline void asc_prof_start() { spmd::stamp(spmd::EventKind::ProfStart); }
__aicore__ inline void asc_prof_stop() { spmd::stamp(spmd::EventKind::ProfStop); }

// There is no program counter to show, and the clock is that of clock().
__aicore__ inline void asc_time_stamp([[maybe_unused]] uint32_t id)
{
#ifdef ASCENDC_TIME_STAMP_ON
    spmd_printf("descId is %u, rsv is 0, timeStamp is %lu, pcPtr is 0, entry is 0.\n", id, spmd_clock());
#endif
}

namespace AscendC {

template <pipe_t pipe>
__aicore__ inline void MarkStamp(uint16_t id)
{
    static_assert(spmd::needs_3510<std::integral_constant<pipe_t, pipe>>, "MarkStamp needs architecture 3510");
    spmd::require_range("mark", id, 0, 255);
}

template <pipe_t pipe, uint16_t id>
__aicore__ inline void MarkStamp()
{
    MarkStamp<pipe>(id);
}

__aicore__ inline void MetricsProfStart() { asc_prof_start(); }
__aicore__ inline void MetricsProfStop() { asc_prof_stop(); }
__aicore__ inline void PrintTimeStamp(uint32_t id) { asc_time_stamp(id); }

}  // namespace AscendC
