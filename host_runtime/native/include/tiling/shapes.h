// The shapes and element types that the host's tiling queries take.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <vector>

namespace ge {

// The values are those of aclDataType.
enum DataType {
    DT_FLOAT = 0,
    DT_FLOAT16 = 1,
    DT_INT8 = 2,
    DT_INT32 = 3,
    DT_UINT8 = 4,
    DT_INT16 = 6,
    DT_UINT16 = 7,
    DT_UINT32 = 8,
    DT_INT64 = 9,
    DT_UINT64 = 10,
    DT_DOUBLE = 11,
    DT_BOOL = 12,
    DT_BF16 = 27,
};

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims(dims) {}

    size_t GetDimNum() const { return dims.size(); }
    int64_t GetDim(size_t index) const { return index < dims.size() ? dims[index] : 0; }
    std::vector<int64_t> GetDims() const { return dims; }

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
