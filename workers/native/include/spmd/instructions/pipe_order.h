// Hooks for spmd_ascend/compiler/instrument/pipe_order.py.
#pragma once
#include "spmd/abi/pipe_order.h"
#include "spmd/language/builtins.h"

// The pass makes it true for vector code that is built for seeds. Elsewhere, the code that it guards folds away.
SPMD_HOOK bool spmd_is_seeded_build() noexcept { return false; }

// Before a call that issues vector instructions.
SPMD_HOOK void spmd_on_vector_call(uint32_t takes_tensors, uint32_t has_barriers) noexcept
{
    spmd_begin_vector_call(takes_tensors && spmd::SYNCHRONISES, has_barriers);
}
