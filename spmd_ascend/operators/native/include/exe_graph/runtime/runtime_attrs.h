// The values of a call's attributes.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <vector>

namespace gert {

// A list, which does not own its elements.
class ContinuousVector {
public:
    ContinuousVector(void* elements, size_t count) : elements(elements), count(count) {}

    size_t GetSize() const { return count; }
    size_t GetCapacity() const { return count; }
    const void* GetData() const { return elements; }
    void* MutableData() { return elements; }

private:
    void* elements;
    size_t count;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
public:
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
    T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

// A list of lists.
class ContinuousVectorVector {
public:
    explicit ContinuousVectorVector(std::vector<const ContinuousVector*> lists) : lists(std::move(lists)) {}

    size_t GetSize() const { return lists.size(); }
    const ContinuousVector* Get(size_t index) const { return index < lists.size() ? lists[index] : nullptr; }

private:
    std::vector<const ContinuousVector*> lists;
};

// As on a chip, nothing checks that an attribute is read as the type that it has.
class RuntimeAttrs {
public:
    std::vector<const void*> spmd_values;

    size_t GetAttrNum() const { return spmd_values.size(); }

    template <typename T>
    const T* GetAttrPointer(size_t index) const
    {
        return index < spmd_values.size() ? static_cast<const T*>(spmd_values[index]) : nullptr;
    }

    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListBool(size_t index) const { return GetAttrPointer<TypedContinuousVector<bool>>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
};

}  // namespace gert
