// What every copy is made of: MTE2 moves rows from GM to UB, MTE3 from UB to GM, and V within UB.
#pragma once
#include "spmd/basic/tensors.h"
#include "spmd/copies/long_rows.h"
#include "spmd/instructions/cluster.h"
#include "spmd/instructions/modes.h"
#include "spmd/instructions/portability.h"

namespace spmd {

// Some rows of equal length, evenly spaced on each side.
struct Rows {
    uint64_t count, bytes, source_pitch, target_pitch;

    template <typename Tensor>
    Operand target(const Tensor& tensor) const
    {
        return tensor.operand(WRITTEN, bytes, count, target_pitch);
    }

    template <typename Tensor>
    Operand source(const Tensor& tensor) const
    {
        return tensor.operand(READ, bytes, count, source_pitch);
    }

    template <typename Move>
    void for_each_row(void* target, const void* source, Move move) const
    {
        for (uint64_t row = 0; row < count && bytes != 0; ++row) {
            move(static_cast<char*>(target) + row * target_pitch,
                 static_cast<const char*>(source) + row * source_pitch);
        }
    }

    void copy(void* target, const void* source) const
    {
        for_each_row(target, source, [this](char* to, const char* from) { __builtin_memmove(to, from, bytes); });
    }
};

template <typename T>
constexpr void require_copyable()
{
    static_assert(ARCH_3510 || !std::is_class_v<AscendC::PrimT<T>> || std::is_same_v<AscendC::PrimT<T>, int4b_t>,
                  "copies of this element type need architecture 3510");
}

inline Operand shifted(Operand operand, uint64_t bytes)
{
    operand.start = static_cast<const char*>(operand.start) + bytes;
    return operand;
}

// Loop mode makes one copy into several.
template <typename Copy>
inline void in_loops(const Operand& target, const Operand& source, const Copy& copy)
{
    if constexpr (!ARCH_3510) return copy(target, source);
    const bool loads = target.space == Operand::UB;
    const CopyLoops& loops = loads ? spmd_modes()->copy.loads : spmd_modes()->copy.stores;
    if constexpr (CHECKED) spmd_check_copy_loops(loads ? CoreMode::LoadLoops : CoreMode::StoreLoops);
    for (uint64_t outer = 0; outer < loops.sizes[1]; ++outer) {
        for (uint64_t inner = 0; inner < loops.sizes[0]; ++inner) {
            copy(shifted(target, inner * loops.target_strides[0] + outer * loops.target_strides[1]),
                 shifted(source, inner * loops.source_strides[0] + outer * loops.source_strides[1]));
        }
    }
}

// These are not inlined, so that a program compiles each of them once.
__attribute__((noinline)) inline void load_rows(const Operand& target, const Operand& source, Rows rows)
{
    in_loops(target, source, [&](const Operand& to, const Operand& from) {
        issue(Pipe::MTE2, {to, from}, [rows, ub = const_cast<void*>(to.start), gm = from.start] {
            rows.for_each_row(ub, gm, [&](char* row, const char* values) { load_row(row, values, rows.bytes); });
        });
    });
}

__attribute__((noinline)) inline void store_rows(Operand target, const Operand& source, Rows rows)
{
    const Modes& modes = *spmd_modes();
    const AtomicOp op = modes.atomic_op;
    const AtomicType type = modes.atomic_type;
    target.atomic = op != AtomicOp::None;
    check_modes_used(CoreMode::Atomic);
    in_loops(target, source, [&](const Operand& to, const Operand& from) {
        issue(Pipe::MTE3, {to, from}, [rows, op, type, gm = const_cast<void*>(to.start), ub = from.start] {
            spmd_changed = true;
            rows.for_each_row(gm, ub, [&](char* row, const char* values) {
                if (op != AtomicOp::None) return spmd_accumulate(op, type, row, values, rows.bytes);
                if constexpr (CLUSTER) prepare_store(row, rows.bytes);
                store_row(row, values, rows.bytes);
                if constexpr (CLUSTER) mark_stored(row, rows.bytes);
            });
        });
    });
}

template <typename T>
inline void load_rows(const AscendC::LocalTensor<T>& to, const AscendC::GlobalTensor<T>& from, Rows rows)
{
    require_copyable<T>();
    load_rows(rows.target(to), rows.source(from), rows);
}

template <typename T>
inline void store_rows(const AscendC::GlobalTensor<T>& to, const AscendC::LocalTensor<T>& from, Rows rows)
{
    require_copyable<T>();
    store_rows(rows.target(to), rows.source(from), rows);
}

template <typename T>
inline void move_rows(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from, Rows rows)
{
    require_copyable<T>();
    const Operand operands[] = {rows.target(to), rows.source(from)};
    check_copy_in_ub(operands[0], operands[1]);
    issue(Pipe::V, operands, [rows, a = to.data(), b = from.data()] { rows.copy(a, b); });
}

}  // namespace spmd
