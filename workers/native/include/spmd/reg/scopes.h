// The older ways to write a SIMD VF: a block in scalar code, and a call of any function.
//
// The block becomes a lambda (spmd_ascend/compiler/frontend/rewrite.py adds its semicolon), which uses the variables
// around it by reference. So the scalar unit waits until the V pipe has run it. The device does not wait, so the
// checker is not told of this, and still finds the races between the two.
#pragma once
#include "spmd/basic/system.h"

namespace spmd::reg {

// The tag is for spmd_ascend/compiler/rules/calls.py.
template <typename Block>
__simd_vf__ SPMD_TAG("vector-scope") inline void run_scope(Block* block)
{
    (*block)();
}

// spmd_ascend/compiler/passes/entries.py drops this where a block is inside another, whose part it then is.
SPMD_TAG("awaits-scope") inline void await_scope() { spmd_wait_mark(Pipe::S, {Pipe::V, spmd_mark(Pipe::V).count, 0}); }

struct Scope {
    template <typename Block>
    __aicore__ SPMD_TAG("starts-scope") void operator<<(Block block) const
    {
        static_assert(needs_3510<Block>, "only architecture 3510 has vector registers");
        run_scope(&block);
        await_scope();
    }
};

}  // namespace spmd::reg

#define __VEC_SCOPE__ ::spmd::reg::Scope{} << [&]()->void

namespace AscendC {

// With one argument more, it is Simt::VF_CALL.
template <auto function, typename... Args>
__aicore__ inline auto VF_CALL(Args... args) -> std::enable_if_t<sizeof...(Args) == spmd::arity(function)>
{
    __VEC_SCOPE__ { function(args...); };
}

}  // namespace AscendC
