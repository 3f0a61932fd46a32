// A tensor as inference and tiling see it.
#pragma once
#include "exe_graph/runtime/shape.h"
#include "graph/error_codes.h"
#include "graph/utils/type_utils.h"

namespace gert {

// Which axes a format adds to a shape. In a call, none does.
class ExpandDimsType {
public:
    bool IsExpandIndex(uint64_t) const { return false; }
    uint64_t GetFullSize() const { return 0; }
};

class StorageFormat {
public:
    StorageFormat() = default;
    StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType&) : origin(origin), storage(storage) {}

    ge::Format GetOriginFormat() const { return origin; }
    ge::Format GetStorageFormat() const { return storage; }
    ExpandDimsType GetExpandDimsType() const { return {}; }
    void SetOriginFormat(ge::Format format) { origin = format; }
    void SetStorageFormat(ge::Format format) { storage = format; }

    bool operator==(const StorageFormat& other) const { return origin == other.origin && storage == other.storage; }
    bool operator!=(const StorageFormat& other) const { return !(*this == other); }

private:
    ge::Format origin = ge::FORMAT_ND, storage = ge::FORMAT_ND;
};

// What is known of a tensor before its shape is.
class CompileTimeTensorDesc {
public:
    ge::DataType GetDataType() const { return type; }
    const StorageFormat& GetFormat() const { return format; }
    ge::Format GetOriginFormat() const { return format.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format.GetStorageFormat(); }
    ExpandDimsType GetExpandDimsType() const { return {}; }
    bool IsExist() const { return true; }

    void SetDataType(ge::DataType given) { type = given; }
    void SetOriginFormat(ge::Format given) { format.SetOriginFormat(given); }
    void SetStorageFormat(ge::Format given) { format.SetStorageFormat(given); }

protected:
    ge::DataType type = ge::DT_UNDEFINED;
    StorageFormat format;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };
using TensorAddress = void*;
using ConstTensorAddress = const void*;

class TensorData {
public:
    TensorAddress GetAddr() const { return address; }
    size_t GetSize() const { return bytes; }
    TensorPlacement GetPlacement() const { return placement; }

private:
    friend class Tensor;
    TensorAddress address = nullptr;
    size_t bytes = 0;
    TensorPlacement placement = kTensorPlacementEnd;
};

// Only the data of an input that is value-dependent is on the host.
class Tensor : public CompileTimeTensorDesc {
public:
    Tensor() = default;

    Tensor(const StorageShape& shape, const StorageFormat& format, ge::DataType type)
        : Tensor(shape, format, kTensorPlacementEnd, type, nullptr)
    {
    }

    Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement placement, ge::DataType type,
           TensorAddress address)
        : shape(shape)
    {
        this->type = type;
        this->format = format;
        data.address = address;
        data.bytes = std::max<int64_t>(ge::GetSizeInBytes(GetShapeSize(), type), 0);
        data.placement = placement;
    }

    const StorageShape& GetShape() const { return shape; }
    StorageShape& GetShape() { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape.MutableStorageShape(); }
    StorageFormat& MutableFormat() { return format; }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }

    const TensorData& GetTensorData() const { return data; }
    const void* GetAddr() const { return data.address; }
    void* GetAddr() { return data.address; }
    size_t GetSize() const { return data.bytes; }
    TensorPlacement GetPlacement() const { return data.placement; }

    template <typename T>
    const T* GetData() const
    {
        return static_cast<const T*>(data.address);
    }

    template <typename T>
    T* GetData()
    {
        return static_cast<T*>(data.address);
    }

private:
    StorageShape shape;
    TensorData data;
};

}  // namespace gert
