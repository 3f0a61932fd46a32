// DataCopy of slices. The first dimension is the innermost, and is cut into bursts of whole 32-byte blocks.
#pragma once
#include "spmd/copies/rows.h"

namespace AscendC {

struct SliceInfo {
    constexpr SliceInfo() = default;
    constexpr SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t size = 0)
        : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(size)
    {
    }
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 1, shapeValue = 0;
};

}  // namespace AscendC

namespace spmd {

// Where the bursts of one operand are, in bytes.
class Slices {
public:
    // Older programs leave shapeValue 0, and give the tensor a shape.
    Slices(const AscendC::SliceInfo* slices, uint32_t dimensions, const AscendC::ShapeInfo& shape, uint64_t element)
        : dimensions(dimensions)
    {
        require_within("dimValue", dimensions, 1, AscendC::K_MAX_DIM);
        uint64_t unit = element;
        for (uint32_t i = 0; i < dimensions; ++i) {
            const AscendC::SliceInfo& slice = slices[i];
            const uint64_t size = slice.shapeValue != 0 ? slice.shapeValue : shape.shape[i];
            require_within("burstLen", slice.burstLen, 1, i == 0 ? UINT16_MAX : 1);
            require_within("shapeValue", size, 1, UINT32_MAX);
            require_within("endIndex", slice.endIndex, int64_t(slice.startIndex) + 1, size);
            const uint64_t step = (i == 0 ? slice.burstLen * UB_ALIGNMENT / element : 1) + uint64_t(slice.stride);
            const uint64_t reach = uint64_t(slice.endIndex) - slice.startIndex + 1 + slice.stride;
            if (i == 0) require_multiple("endIndex - startIndex + 1 + stride", reach, step);
            counts[i] = reach / step;
            pitches[i] = step * unit;
            first += slice.startIndex * unit;
            bursts *= counts[i];
            unit *= size;
        }
    }

    uint64_t offset_of(uint64_t burst) const
    {
        uint64_t offset = first;
        for (uint32_t i = 0; i < dimensions; burst /= counts[i++]) offset += burst % counts[i] * pitches[i];
        return offset;
    }

    uint32_t dimensions;
    uint64_t first = 0, bursts = 1, counts[AscendC::K_MAX_DIM], pitches[AscendC::K_MAX_DIM];
};

template <bool loads, typename Target, typename Source>
inline void copy_slices(const Target& to, const Source& from, const AscendC::SliceInfo* target_slices,
                        const AscendC::SliceInfo* source_slices, uint32_t dimensions)
{
    using T = typename Target::PrimType;
    static_assert((ARCH_3510 || sizeof(T) <= 4) && !is_half_byte<T>,
                  "a copy of slices does not take this element type on the chosen chip");
    require_copyable<T>();
    const Slices target(target_slices, dimensions, to.GetShapeInfo(), sizeof(T));
    const Slices source(source_slices, dimensions, from.GetShapeInfo(), sizeof(T));
    require_equal("the target's burstLen", target_slices->burstLen, source_slices->burstLen);
    require_equal("the target's number of bursts", target.bursts, source.bursts);
    const Rows rows{target.counts[0] == source.counts[0] ? source.counts[0] : 1, source_slices->burstLen * UB_ALIGNMENT,
                    source.pitches[0], target.pitches[0]};
    if (rows.count > 1)
        require_multiple("the step in bytes between bursts in UB", (loads ? target : source).pitches[0], UB_ALIGNMENT);
    for (uint64_t burst = 0; burst < source.bursts; burst += rows.count) {
        const Operand a = shifted(rows.target(to), target.offset_of(burst));
        const Operand b = shifted(rows.source(from), source.offset_of(burst));
        if (loads) {
            load_rows(a, b, rows);
        } else {
            store_rows(a, b, rows);
        }
    }
}

}  // namespace spmd

namespace AscendC {

template <typename T>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const SliceInfo target[],
                                const SliceInfo source[], uint32_t dimensions = 1)
{
    spmd::copy_slices<true>(to, from, target, source, dimensions);
}

template <typename T>
__aicore__ inline void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, const SliceInfo target[],
                                const SliceInfo source[], uint32_t dimensions = 1)
{
    spmd::copy_slices<false>(to, from, target, source, dimensions);
}

}  // namespace AscendC
