// TransData: between NCDHW and the formats that split its channels, or its images too, into groups of 16.
#pragma once
#include "spmd/adv/moves/move.h"
#include "spmd/basic/layouts.h"
#include "tiling/data_formats.h"

namespace AscendC {

// Only the shapes of the two layouts are read.
template <typename T, typename U>
struct TransDataParams {
    T srcLayout;
    U dstLayout;
};

}  // namespace AscendC

namespace spmd::adv {

// A tensor of NCDHW with H and W as one axis. The split formats are [N, D, C1, HW, C0] and [D, C1, HW, N1 * N0, C0].
struct Volumes {
    static constexpr uint32_t GROUP = 16;

    uint32_t images, channels, depth, plane;
    bool is_fractal;

    uint32_t groups() const { return round_up(channels, GROUP) / GROUP; }
    uint32_t outer_images() const { return is_fractal ? 1 : images; }
    uint32_t inner_images() const { return is_fractal ? round_up(images, GROUP) : 1; }
    uint32_t plane_pitch() const { return round_up(plane, GROUP); }
    uint32_t plain_size() const { return elements_of(images, channels, depth, plane_pitch()); }
    uint32_t split_size() const { return elements_of(outer_images(), depth, groups(), plane, inner_images(), GROUP); }

    // Where an element of the split format is in the plain one. Groups are filled up with zeros.
    int64_t plain_index(uint32_t rest) const
    {
        const uint32_t in_group = take_axis(rest, GROUP), inner_image = take_axis(rest, inner_images());
        const uint32_t point = take_axis(rest, plane), channel = take_axis(rest, groups()) * GROUP + in_group;
        const uint32_t level = take_axis(rest, depth), image = is_fractal ? inner_image : rest;
        if (image >= images || channel >= channels) return FROM_CONSTANT;
        return ((image * channels + channel) * depth + level) * plane_pitch() + point;
    }

    int64_t split_index(uint32_t rest) const
    {
        const uint32_t point = take_axis(rest, plane_pitch()), level = take_axis(rest, depth);
        const uint32_t channel = take_axis(rest, channels), image = rest;
        if (point >= plane) return UNDEFINED;
        const uint32_t group = ((is_fractal ? 0 : image) * depth + level) * groups() + channel / GROUP;
        return ((group * plane + point) * inner_images() + (is_fractal ? image : 0)) * GROUP + channel % GROUP;
    }
};

template <bool is_fractal, typename Plain, typename Split>
inline Volumes volumes_of(const Plain& plain, const Split& split)
{
    static_assert(std::tuple_size_v<Plain> == 5 && std::tuple_size_v<Split> == (is_fractal ? 7 : 6),
                  "a shape must have as many dimensions as its format");
    const auto [n, c, d, h, w] = plain;
    require_within("the number of elements", elements_of(n, c, d, h, w), 1, INT32_MAX);
    const Volumes volumes{uint32_t(n), uint32_t(c), uint32_t(d), elements_of(h, w), is_fractal};
    constexpr size_t D = is_fractal ? 0 : 1;  // where [D, C1, H, W] starts
    require_equal("the split shape's D", std::get<D>(split), d);
    require_equal("the split shape's C1", std::get<D + 1>(split), volumes.groups());
    require_equal("the split shape's H", std::get<D + 2>(split), h);
    require_equal("the split shape's W", std::get<D + 3>(split), w);
    require_equal("the split shape's C0", std::get<std::tuple_size_v<Split> - 1>(split), Volumes::GROUP);
    if constexpr (is_fractal) {
        require_equal("the split shape's N1", std::get<4>(split), volumes.inner_images() / Volumes::GROUP);
        require_equal("the split shape's N0", std::get<5>(split), Volumes::GROUP);
    } else {
        require_equal("the split shape's N", std::get<0>(split), n);
    }
    return volumes;
}

}  // namespace spmd::adv

namespace AscendC {

// In NCDHW, each plane of H * W elements is padded to whole blocks.
template <const TransDataConfig& config, typename T, typename U, typename S>
__aicore__ inline void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const LocalTensor<uint8_t>& sharedTmpBuffer, const TransDataParams<U, S>& params)
{
    namespace adv = spmd::adv;
    constexpr DataFormat from = config.srcFormat, to = config.dstFormat;
    SPMD_TAKES(spmd::is_one_of<T, int16_t, uint16_t, half, bfloat16_t>);
    static_assert(spmd::is_format_change(from, to), "one format must be NCDHW, and the other NDC1HWC0 or FRACTAL_Z_3D");
    constexpr bool is_fractal = from == DataFormat::FRACTAL_Z_3D || to == DataFormat::FRACTAL_Z_3D;
    if constexpr (from == DataFormat::NCDHW) {
        const auto shape = adv::volumes_of<is_fractal>(params.srcLayout.GetShape(), params.dstLayout.GetShape());
        adv::move(dst, shape.split_size(), src, shape.plain_size(), sharedTmpBuffer, adv::Overlap::Refused,
                  [shape](uint32_t i) { return shape.plain_index(i); });
    } else {
        const auto shape = adv::volumes_of<is_fractal>(params.dstLayout.GetShape(), params.srcLayout.GetShape());
        adv::move(dst, shape.plain_size(), src, shape.split_size(), sharedTmpBuffer, adv::Overlap::Refused,
                  [shape](uint32_t i) { return shape.split_index(i); });
    }
}

template <const TransDataConfig& config, typename T, typename U, typename S>
__aicore__ inline void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const TransDataParams<U, S>& params)
{
    TransData<config>(dst, src, LocalTensor<uint8_t>(), params);
}

}  // namespace AscendC
