// Time stamps, and marks for the vendor's profiler. A mark changes no result, and is only checked.
#pragma once
#include "spmd/instruction.h"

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

template <typename Id>
inline void trace_mark(Id id)
{
    require_range("mark", int64_t(id), 0, int64_t(TraceId::USER_DEFINE_9));
}

template <typename Id>
inline void trace_mark(pipe_t, Id id)
{
    trace_mark(id);
}

}  // namespace spmd

#ifdef ASCENDC_TRACE_ON
#define TRACE_START(...) ::spmd::trace_mark(__VA_ARGS__)
#else
#define TRACE_START(...) void()
#endif
#define TRACE_STOP(...) TRACE_START(__VA_ARGS__)

template <pipe_t pipe = PIPE_S>
__aicore__ inline void asc_mark_stamp(uint16_t id)
{
    spmd::require_range("mark", id, 0, 4095);
}

template <pipe_t pipe, uint16_t id>
__aicore__ inline void asc_mark_stamp()
{
    asc_mark_stamp<pipe>(id);
}

__aicore__ inline void asc_prof_start() {}
__aicore__ inline void asc_prof_stop() {}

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
