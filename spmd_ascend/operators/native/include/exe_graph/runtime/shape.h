// The shapes and the strides of tensors.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <algorithm>
#include <initializer_list>

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& given)
    {
        for (const int64_t dim : given) AppendDim(dim);
    }

    size_t GetDimNum() const { return rank; }
    bool IsScalar() const { return rank == 0; }
    int64_t GetDim(size_t index) const { return index < kMaxDimNum ? dims[index] : kInvalidDimValue; }
    const int64_t& operator[](size_t index) const { return dims[index]; }
    int64_t& operator[](size_t index) { return dims[index]; }

    // 1 for a scalar, and kInvalidDimValue if the product overflows.
    int64_t GetShapeSize() const
    {
        int64_t size = 1;
        for (size_t index = 0; index < rank; ++index) {
            if (__builtin_mul_overflow(size, GetDim(index), &size)) return kInvalidDimValue;
        }
        return size;
    }

    void SetScalar() { SetDimNum(0); }

    void SetDimNum(size_t count)
    {
        rank = count;
        is_blank = false;
    }

    void SetDim(size_t index, int64_t dim)
    {
        if (index < kMaxDimNum) dims[index] = dim;
    }

    Shape& AppendDim(int64_t dim)
    {
        if (rank < kMaxDimNum) {
            dims[rank] = dim;
            SetDimNum(rank + 1);
        }
        return *this;
    }

    bool operator==(const Shape& other) const
    {
        return rank == other.rank && std::equal(dims, dims + std::min(rank, kMaxDimNum), other.dims);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

    // An output's shape before inference. It reads as a scalar's, and stays blank until it is given a rank.
    static Shape spmd_blank()
    {
        Shape shape;
        shape.is_blank = true;
        return shape;
    }
    bool spmd_is_blank() const { return is_blank; }

private:
    size_t rank = 0;
    int64_t dims[kMaxDimNum] = {};
    bool is_blank = false;
};

// A tensor's shape as its user sees it, and as it lies in memory. In a call, the two are equal.
class StorageShape {
public:
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin(origin), storage(storage)
    {
    }

    const Shape& GetShape() const { return origin; }
    const Shape& GetOriginShape() const { return origin; }
    const Shape& GetStorageShape() const { return storage; }
    Shape& MutableShape() { return origin; }
    Shape& MutableOriginShape() { return origin; }
    Shape& MutableStorageShape() { return storage; }

    bool operator==(const StorageShape& other) const { return origin == other.origin && storage == other.storage; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin, storage;
};

// In elements.
class Stride {
public:
    static constexpr size_t kMaxDimNum = Shape::kMaxDimNum;
    static constexpr int64_t kInvalidDimValue = Shape::kInvalidDimValue;

    Stride() = default;
    Stride(const std::initializer_list<int64_t>& given) : steps(given) {}

    size_t GetDimNum() const { return steps.GetDimNum(); }
    void SetDimNum(size_t count) { steps.SetDimNum(count); }
    int64_t GetStride(size_t index) const { return steps.GetDim(index); }
    void SetStride(size_t index, int64_t step) { steps.SetDim(index, step); }
    const int64_t& operator[](size_t index) const { return steps[index]; }
    int64_t& operator[](size_t index) { return steps[index]; }

    Stride& AppendStride(int64_t step)
    {
        steps.AppendDim(step);
        return *this;
    }

    bool operator==(const Stride& other) const { return steps == other.steps; }
    bool operator!=(const Stride& other) const { return steps != other.steps; }

private:
    Shape steps;
};

}  // namespace gert
