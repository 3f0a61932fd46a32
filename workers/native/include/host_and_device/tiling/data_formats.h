// The formats of tensors, and the config that both TransData and the host's query take.
#pragma once
#include <stdint.h>

namespace AscendC {

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct TransDataConfig {
    DataFormat srcFormat, dstFormat;
};

}  // namespace AscendC

namespace spmd {

// TransData goes between NCDHW and one of the two formats that split its channels.
constexpr bool is_format_change(AscendC::DataFormat from, AscendC::DataFormat to)
{
    using AscendC::DataFormat;
    const DataFormat split = from == DataFormat::NCDHW ? to : from;
    return (from == DataFormat::NCDHW || to == DataFormat::NCDHW) &&
           (split == DataFormat::NDC1HWC0 || split == DataFormat::FRACTAL_Z_3D);
}

}  // namespace spmd
