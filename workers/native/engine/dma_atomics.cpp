// A store to GM in atomic mode. Any copy may need it, so it is compiled once, here, and not into each program.
//
// Each element is one atomic update with the CPU's own instructions. The copy as a whole is not atomic.
#include "../cluster/changes.h"
#include "spmd/elements/atomic_update.h"

namespace spmd {
namespace {

template <typename Rule, typename T>
void accumulate_one(T* target, T value)
{
    if (cluster::enabled) {
        if (uintptr_t(target) % sizeof(T) != 0)
            spmd_fault("misaligned-atomic", uintptr_t(target) % sizeof(T), sizeof(T));
        bool changed;
        spmd_atomic_unused(target, atomic_code<Rule, T>(), bits_as<uint64_t>(value), 0, &changed);
        spmd_changed |= changed;
    } else {
        atomic_apply<Rule>(target, value);
    }
}

template <typename T>
void accumulate(AtomicOp op, char* to, const char* from, uint64_t bytes)
{
    for (uint64_t i = 0; i < bytes / sizeof(T); ++i) {
        T *target = reinterpret_cast<T*>(to) + i, value = reinterpret_cast<const T*>(from)[i];
        if (op == AtomicOp::Add) accumulate_one<rule::Add>(target, value);
        if (op == AtomicOp::Max) accumulate_one<rule::Max>(target, value);
        if (op == AtomicOp::Min) accumulate_one<rule::Min>(target, value);
    }
}

}  // namespace
}  // namespace spmd

// The mode's type, not the tensor's, says how the bytes are read.
void spmd_accumulate(spmd::AtomicOp op, spmd::AtomicType type, char* to, const char* from, uint64_t bytes) noexcept
{
    using namespace spmd;
    switch (type) {
        case AtomicType::Int8: return accumulate<int8_t>(op, to, from, bytes);
        case AtomicType::Int16: return accumulate<int16_t>(op, to, from, bytes);
        case AtomicType::Int32: return accumulate<int32_t>(op, to, from, bytes);
        case AtomicType::Half: return accumulate<half>(op, to, from, bytes);
        case AtomicType::Bfloat16: return accumulate<bfloat16_t>(op, to, from, bytes);
        case AtomicType::Float: return accumulate<float>(op, to, from, bytes);
    }
}
