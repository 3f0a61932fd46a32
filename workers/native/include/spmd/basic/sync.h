// Ordering the pipes of one core.
#pragma once
#include "spmd/instructions/instruction.h"

namespace spmd {

// A HardEvent's value is its event_code, but those of the cube core come after all of these.
constexpr uint8_t FIRST_CUBE_EVENT = PIPE_COUNT * PIPE_COUNT;

template <auto event>
constexpr Pipe setting_pipe = Pipe(uint8_t(event) / PIPE_COUNT);
template <auto event>
constexpr Pipe waiting_pipe = Pipe(uint8_t(event) % PIPE_COUNT);

template <pipe_t pipe>
constexpr Pipe one_pipe()
{
    static_assert(pipe != PIPE_ALL, "this call takes one pipe, not PIPE_ALL");
    if constexpr (pipe > PIPE_ALL) needs_cube<pipe>();
    return Pipe(pipe);
}

inline void refuse_cube_pipe(pipe_t pipe)
{
    if (pipe > PIPE_ALL && pipe <= PIPE_FIX) spmd_fault("cube-pipe");
}

inline Pipe one_pipe(pipe_t pipe)
{
    refuse_cube_pipe(pipe);
    require_within("a pipe", pipe, PIPE_S, PIPE_MTE3);
    return Pipe(pipe);
}

}  // namespace spmd

namespace AscendC {

#define SPMD_EVENT(from, to) from##_##to = spmd::event_code(spmd::Pipe::from, spmd::Pipe::to)
enum class HardEvent : uint8_t {
    SPMD_EVENT(S, V),
    SPMD_EVENT(S, MTE2),
    SPMD_EVENT(S, MTE3),
    SPMD_EVENT(V, S),
    SPMD_EVENT(V, V),
    SPMD_EVENT(V, MTE2),
    SPMD_EVENT(V, MTE3),
    SPMD_EVENT(MTE2, S),
    SPMD_EVENT(MTE2, V),
    SPMD_EVENT(MTE2, MTE3),
    SPMD_EVENT(MTE3, S),
    SPMD_EVENT(MTE3, V),
    SPMD_EVENT(MTE3, MTE2),
    // clang-format off
    MTE2_MTE1 = spmd::FIRST_CUBE_EVENT, MTE1_MTE2, MTE1_M, M_MTE1, MTE3_MTE1, MTE1_MTE3, MTE1_V, V_MTE1, MTE2_M, M_MTE2,
    M_V, V_M, M_FIX, FIX_M, MTE2_FIX, FIX_MTE2, MTE1_FIX, FIX_MTE1, MTE3_FIX, FIX_MTE3, FIX_S, S_FIX, FIX_V, V_FIX, FIX_FIX,
    M_S, S_M, MTE1_S, S_MTE1, MAX
    // clang-format on
};
#undef SPMD_EVENT

using TEventID = int8_t;

template <HardEvent event>
__aicore__ inline void SetFlag(int32_t id)
{
    if constexpr (uint8_t(event) >= spmd::FIRST_CUBE_EVENT) spmd::needs_cube<event>();
    spmd_set_flag(spmd::setting_pipe<event>, spmd::waiting_pipe<event>, id);
}

template <HardEvent event>
__aicore__ inline void WaitFlag(int32_t id)
{
    if constexpr (uint8_t(event) >= spmd::FIRST_CUBE_EVENT) spmd::needs_cube<event>();
    spmd_wait_flag(spmd::setting_pipe<event>, spmd::waiting_pipe<event>, id);
}

// The manual does not describe it. Shipped kernels call it beside a real barrier, so it is taken to wait for no pipe.
__aicore__ inline void Barrier() {}

template <pipe_t pipe>
__aicore__ inline void PipeBarrier()
{
    static_assert(pipe != PIPE_S, "PipeBarrier<PIPE_S> is not allowed: the scalar pipe keeps its own order");
    if constexpr (pipe > PIPE_ALL) {
        spmd::needs_cube<pipe>();
    } else if constexpr (pipe == PIPE_ALL) {
        spmd_drain_pipes();
    } else {
        spmd_wait_mark(spmd::Pipe(pipe), spmd_mark(spmd::Pipe(pipe)));
    }
}

template <pipe_t from, pipe_t to>
class TQueSync {
    static_assert(from != to, "a TQueSync is between two different pipes");

public:
    __aicore__ void SetFlag(TEventID id) { spmd_set_flag(spmd::one_pipe<from>(), spmd::one_pipe<to>(), id); }
    __aicore__ void WaitFlag(TEventID id) { spmd_wait_flag(spmd::one_pipe<from>(), spmd::one_pipe<to>(), id); }
};

using MutexID = uint8_t;

struct Mutex {
    template <pipe_t pipe>
    __aicore__ static void Lock(MutexID id)
    {
        static_assert(spmd::needs_3510<std::integral_constant<pipe_t, pipe>>, "Mutex needs architecture 3510");
        spmd_lock(spmd::one_pipe<pipe>(), id);
    }

    template <pipe_t pipe>
    __aicore__ static void Unlock(MutexID id)
    {
        spmd_unlock(spmd::one_pipe<pipe>(), id);
    }
};

// Ids 28 to 31 are the system's.
__aicore__ inline MutexID AllocMutexID()
{
    constexpr uint32_t USER_IDS = 28;
    uint32_t& taken = spmd_resources()->mutex_ids;
    const uint32_t id = __builtin_ctz(~taken);
    if (id >= USER_IDS) spmd_fault("no-mutex-id", USER_IDS);
    taken |= uint32_t(1) << id;
    return id;
}

__aicore__ inline void ReleaseMutexID(MutexID id) { spmd_resources()->mutex_ids &= ~(uint32_t(1) << id % 32); }

}  // namespace AscendC

// The compiler's own spellings.
__aicore__ inline void set_flag(pipe_t from, pipe_t to, int32_t id)
{
    spmd_set_flag(spmd::one_pipe(from), spmd::one_pipe(to), id);
}
__aicore__ inline void wait_flag(pipe_t from, pipe_t to, int32_t id)
{
    spmd_wait_flag(spmd::one_pipe(from), spmd::one_pipe(to), id);
}

__aicore__ inline void pipe_barrier(pipe_t pipe)
{
    spmd::refuse_cube_pipe(pipe);
    spmd::require_within("the pipe", pipe, PIPE_V, PIPE_ALL);
    if (pipe == PIPE_ALL) {
        spmd_drain_pipes();
    } else {
        spmd_wait_mark(spmd::Pipe(pipe), spmd_mark(spmd::Pipe(pipe)));
    }
}
