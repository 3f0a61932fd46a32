// A list of tensors in GM. Its 64-bit words are the offset in bytes of its pointers, a description of each tensor, and
// the pointers. A description is a word of dimensions (low half) and index, and a word for each size, or one for none.
#pragma once
#include "spmd/basic/tensors.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* sizes) { shape = sizes; }
    uint64_t GetDim() const { return dimensions; }
    uint64_t GetIndex() const { return index; }
    T* GetDataPtr() const { return start; }

    __aicore__ uint64_t GetShape(uint32_t dimension) const
    {
        spmd::require_within("offset", dimension, 0, dimensions == 0 ? 0 : dimensions - 1);
        return shape[dimension];
    }

    GlobalTensor<T> GetDataObj() const
    {
        uint64_t count = 1;
        for (uint32_t i = 0; i < dimensions; ++i) count *= shape[i];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(start, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t* shape = nullptr;
    T* start = nullptr;
    uint32_t dimensions = 0, index = 0;
};

class ListTensorDesc {
    static constexpr uint32_t UNCHECKED = UINT32_MAX;

public:
    ListTensorDesc() = default;
    __aicore__ ListTensorDesc(void* data, uint32_t bytes = UNCHECKED, uint32_t tensors = UNCHECKED)
    {
        Init(data, bytes, tensors);
    }

    __aicore__ void Init(void* data, uint32_t bytes = UNCHECKED, uint32_t tensors = UNCHECKED)
    {
        words = static_cast<uint64_t*>(data);
        spmd::require_multiple("the offset of the list's pointers", word(0), sizeof *words);
        pointers = word(0) / sizeof *words;
        count = 0;
        for (uint64_t at = 1; at < pointers; at = after(at)) ++count;
        if (tensors != UNCHECKED) spmd::require_equal("shapeSize", tensors, count);
        if (bytes != UNCHECKED) spmd::require_within("length", bytes, (pointers + count) * sizeof *words, UNCHECKED);
    }

    __aicore__ uint32_t GetSize() const { return count; }

    // A list with no descriptions does not say how long it is.
    template <typename T>
    __aicore__ T* GetDataPtr(uint32_t index) const
    {
        if (count != 0) spmd::require_within("index", index, 0, count - 1);
        return reinterpret_cast<T*>(word(pointers + index));
    }

    template <typename T>
    __aicore__ void GetDesc(TensorDesc<T>& desc, uint32_t index) const
    {
        spmd::require_within("index", index, 0, int64_t(count) - 1);
        uint64_t at = 1;
        for (uint32_t i = 0; i < index; ++i) at = after(at);
        desc.start = GetDataPtr<T>(index);
        desc.dimensions = uint32_t(word(at));
        desc.index = word(at) >> 32;
        if (desc.shape == nullptr && desc.dimensions != 0) spmd_fault("no-shape-address");
        for (uint32_t i = 0; i < desc.dimensions; ++i) put(desc.shape + i, word(at + 1 + i));
    }

private:
    // The program may keep a shape in UB or GM.
    __aicore__ SPMD_INSTRUMENTED static void put(uint64_t* to, uint64_t value) { *to = value; }

    __aicore__ uint64_t word(uint64_t index) const
    {
        GlobalTensor<uint64_t> all;
        all.SetGlobalBuffer(words);
        return all.GetValue(index);
    }

    __aicore__ uint64_t after(uint64_t description) const
    {
        const uint32_t dimensions = word(description);
        return description + 1 + (dimensions == 0 ? 1 : dimensions);
    }

    uint64_t* words = nullptr;
    uint64_t pointers = 0;
    uint32_t count = 0;
};

}  // namespace AscendC
