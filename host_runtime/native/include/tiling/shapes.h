// The shapes and element types that the host's tiling queries take.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <vector>

#include "graph/types.h"

namespace ge {

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims(dims) {}

    size_t GetDimNum() const { return dims.size(); }
    int64_t GetDim(size_t index) const { return index < dims.size() ? dims[index] : 0; }
    std::vector<int64_t> GetDims() const { return dims; }

    // 0 for success, as a graphStatus is.
    uint32_t SetDim(size_t index, int64_t dim)
    {
        if (index >= dims.size()) return UINT32_MAX;
        dims[index] = dim;
        return 0;
    }

    // 0 if there are no dimensions, and -1 if one is unknown, which is to say negative.
    int64_t GetShapeSize() const
    {
        uint64_t size = !dims.empty();
        for (const int64_t dim : dims) {
            if (dim < 0) return -1;
            size *= dim;
        }
        return int64_t(size);
    }

private:
    std::vector<int64_t> dims;
};

}  // namespace ge

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

}  // namespace AscendC
