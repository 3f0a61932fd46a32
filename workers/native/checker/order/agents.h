// Who makes an access. An agent is a SIMT thread, numbered from 0, or a unit of the core, numbered from FIRST_UNIT.
#pragma once
#include <cstdint>

#include "spmd/abi/engine.h"

namespace spmd::check {

// The units are the pipes, and one more. An instruction is ordered after only some of the scalar accesses before its
// issue: those of element accessors, those through the cache, and reads of special registers. IN_ORDER makes those.
enum Unit : uint32_t {
    SCALAR = uint32_t(Pipe::S),
    VECTOR = uint32_t(Pipe::V),
    LOADER = uint32_t(Pipe::MTE2),
    STORER = uint32_t(Pipe::MTE3),
    IN_ORDER = PIPE_COUNT,
    UNIT_COUNT
};

constexpr uint32_t SCALAR_AGENT = FIRST_UNIT + SCALAR;
constexpr uint32_t VECTOR_AGENT = FIRST_UNIT + VECTOR;
constexpr uint32_t IN_ORDER_AGENT = FIRST_UNIT + IN_ORDER;

constexpr uint32_t agent_of(Pipe pipe) { return FIRST_UNIT + uint32_t(pipe); }
constexpr bool is_thread(uint32_t agent) { return agent < FIRST_UNIT; }
constexpr bool is_scalar(uint32_t agent) { return agent == SCALAR_AGENT || agent == IN_ORDER_AGENT; }

// Threads run on the V pipe.
constexpr Unit unit_of(uint32_t agent) { return is_thread(agent) ? VECTOR : Unit(agent - FIRST_UNIT); }

}  // namespace spmd::check
