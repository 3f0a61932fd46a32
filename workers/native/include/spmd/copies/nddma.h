// DataCopy through the NDDMA unit: up to five loops over elements, each with its own strides and padding.
#pragma once
#include "spmd/copies/rows.h"
#include "spmd/instructions/flow.h"

namespace AscendC {

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};

inline constexpr NdDmaConfig kDefaultNdDmaConfig;

// The first loop is the innermost.
template <uint8_t dimensions>
struct NdDmaLoopInfo {
    static_assert(dimensions >= 1 && dimensions <= 5, "an NDDMA copy has 1 to 5 dimensions");
    uint64_t loopSrcStride[dimensions] = {};
    uint32_t loopDstStride[dimensions] = {}, loopSize[dimensions] = {};
    uint8_t loopLpSize[dimensions] = {}, loopRpSize[dimensions] = {};
};

template <typename T, uint8_t dimensions>
struct NdDmaParams {
    NdDmaLoopInfo<dimensions> loopInfo;
    T constantValue;
};

using MultiCopyConfig = NdDmaConfig;
template <uint8_t dimensions>
using MultiCopyLoopInfo = NdDmaLoopInfo<dimensions>;
template <typename T, uint8_t dimensions>
using MultiCopyParams = NdDmaParams<T, dimensions>;
inline constexpr MultiCopyConfig kDefaultMultiCopyConfig;

}  // namespace AscendC

namespace spmd {

template <typename Bits>
struct ElementLoops {
    struct Loop {
        uint64_t source_stride, target_stride, size, left, right;
        uint64_t length() const { return left + size + right; }
    };
    Loop loops[5];
    uint32_t count;
    bool pads_with_nearest;
    Bits constant;

    // A null source is padding.
    void copy(Flow& flow, uint32_t depth, Bits* to, const Bits* from) const
    {
        const Loop& loop = loops[depth];
        for (uint64_t i = 0; i < loop.length(); ++i) {
            const uint64_t nearest = i < loop.left ? 0 : i - loop.left < loop.size ? i - loop.left : loop.size - 1;
            const bool reads = from != nullptr && (pads_with_nearest || nearest + loop.left == i);
            const Bits* source = reads ? from + nearest * loop.source_stride : nullptr;
            Bits* target = to + i * loop.target_stride;
            flow.next();
            if (depth > 0) {
                copy(flow, depth - 1, target, source);
            } else if (reads && i == loop.left && loop.source_stride == 1 && loop.target_stride == 1) {
                __builtin_memcpy(target, source, loop.size * sizeof(Bits));
                flow.copied(0, target, 1, source, loop.size * sizeof(Bits));
                i += loop.size - 1;
            } else {
                flow.write(0, target, reads ? flow.read(1, source) : constant);
            }
        }
    }
};

// The operands give only where the copy starts, which may be at any element.
template <typename Bits>
inline void load_elements(Operand target, Operand source, const ElementLoops<Bits>& all)
{
    uint64_t target_reach = 1, source_reach = 1, last_stride = 0;
    bool ascends = true;
    for (uint32_t i = 0; i < all.count; ++i) {
        const auto& loop = all.loops[i];
        require_within("loopSrcStride", loop.source_stride, 0, (int64_t(1) << 40) - 1);
        require_within("loopDstStride", loop.target_stride, 0, (1 << 20) - 1);
        require_within("loopSize", loop.size, 1, (1 << 20) - 1);
        if (loop.length() == 1) continue;
        ascends &= loop.target_stride > last_stride;
        last_stride = loop.target_stride;
    }
    for (uint32_t i = 0; i < all.count; ++i) {
        const auto& loop = all.loops[i];
        // Loops whose strides ascend must not interleave.
        if (ascends && loop.length() > 1)
            require_within("loopDstStride", loop.target_stride, target_reach, (1 << 20) - 1);
        target_reach += (loop.length() - 1) * loop.target_stride;
        source_reach += (loop.size - 1) * loop.source_stride;
    }
    require_within("the span in elements of the source", source_reach, 1, (int64_t(1) << 40) / sizeof(Bits));
    target.alignment = sizeof(Bits);
    target.bytes = target.row_bytes = target_reach * sizeof(Bits);
    source.bytes = source.row_bytes = source_reach * sizeof(Bits);
    issue_flow(Pipe::MTE2, {target, source},
               [all, ub = const_cast<void*>(target.start), gm = source.start](Flow& flow) {
                   all.copy(flow, all.count - 1, static_cast<Bits*>(ub), static_cast<const Bits*>(gm));
               });
}

}  // namespace spmd

namespace AscendC {

template <typename T, uint8_t dimensions, const NdDmaConfig& config = kDefaultNdDmaConfig>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from,
                                const NdDmaParams<T, dimensions>& params)
{
    using namespace spmd;
    constexpr uint16_t UNSET = NdDmaConfig::unsetPad, LEFT = config.loopLpSize, RIGHT = config.loopRpSize;
    static_assert(needs_3510<T>, "an NDDMA copy needs architecture 3510");
    static_assert(!is_half_byte<T>, "an NDDMA copy does not take elements of four bits");
    static_assert((LEFT < 256 || LEFT == UNSET) && (RIGHT < 256 || RIGHT == UNSET),
                  "an NDDMA copy pads by at most 255");
    static_assert(sizeof(T) < 8 || !config.isNearestValueMode, "isNearestValueMode does not take 64-bit elements");
    constexpr bool repeats_edges = config.isNearestValueMode;
    ElementLoops<BitsOf<T>> all{{}, dimensions, repeats_edges, bits_as<BitsOf<T>>(params.constantValue)};
    const NdDmaLoopInfo<dimensions>& info = params.loopInfo;
    for (uint32_t i = 0; i < dimensions; ++i) {
        auto& loop = all.loops[i] = {info.loopSrcStride[i], info.loopDstStride[i], info.loopSize[i],
                                     uint64_t(LEFT == UNSET ? info.loopLpSize[i] : LEFT),
                                     uint64_t(RIGHT == UNSET ? info.loopRpSize[i] : RIGHT)};
        if (sizeof(T) == 8 && loop.length() != loop.size) require_equal("a 64-bit constantValue", all.constant, 0);
    }
    load_elements(to.operand(WRITTEN, 0), from.operand(READ, 0), all);
}

// The unit's cache is not modelled: a copy always reads what GM holds.
template <typename Later = void>
__aicore__ inline void NdDmaDci()
{
    static_assert(spmd::needs_3510<Later>, "NdDmaDci needs architecture 3510");
}

}  // namespace AscendC
