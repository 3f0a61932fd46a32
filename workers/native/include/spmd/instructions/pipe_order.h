// The hook that spmd_ascend/compiler/instrument/pipe_order.py puts before a call that issues vector instructions.
#pragma once
#include "spmd/abi/pipe_order.h"
#include "spmd/language/builtins.h"

SPMD_HOOK void spmd_on_vector_call(uint32_t takes_tensors, uint32_t has_barriers) noexcept
{
    spmd_begin_vector_call(takes_tensors && spmd::SYNCHRONISES, has_barriers);
}
