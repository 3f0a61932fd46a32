// DumpTensor. It first waits for the core's pipes, so that it shows what the calls before it made.
#pragma once
#include "spmd/basic/tensors.h"

namespace spmd {

template <typename T>
inline void print_type()
{
    static_assert(is_float<T> || std::is_integral_v<T>, "DumpTensor of this type is not emulated");
    const char* kind = std::is_same_v<T, bfloat16_t> ? "bfloat" : is_float<T> ? "float" : T(-1) < T(0) ? "int" : "uint";
    if (std::is_same_v<T, bool>) {
        printf("bool");
    } else {
        printf("%s%d", kind, int(8 * sizeof(T)));
    }
}

template <typename T>
inline void print_element(T value)
{
    if constexpr (is_float<T>) {
        printf("%f", double(float(value)));
    } else if constexpr (std::is_signed_v<T>) {
        printf("%lld", static_cast<long long>(value));
    } else {
        printf("%llu", static_cast<unsigned long long>(value));
    }
}

// With a shape, it prints as many elements as that has, and a dash for each that is beyond `count`.
template <typename T>
inline void print_elements(const T* start, uint32_t count, const AscendC::ShapeInfo& shape)
{
    // How many elements the brackets of each depth hold, the innermost first.
    uint64_t spans[AscendC::K_MAX_DIM] = {count};
    const uint32_t depths = shape.shapeDim == 0 ? 1 : shape.shapeDim;
    for (uint32_t i = 0; i < shape.shapeDim; ++i) spans[i] = shape.shape[depths - 1 - i] * (i == 0 ? 1 : spans[i - 1]);
    const uint64_t total = spans[depths - 1];
    if (total == 0) printf("[]\n");
    for (uint64_t i = 0; i < total; ++i) {
        for (uint32_t depth = 0; depth < depths && i % spans[depth] == 0; ++depth) printf("[");
        if (i < count) {
            print_element(start[i]);
        } else {
            printf("-");
        }
        for (uint32_t depth = 0; depth < depths && (i + 1) % spans[depth] == 0; ++depth) printf("]");
        printf("%s", i + 1 == total ? "\n" : (i + 1) % spans[0] == 0 ? ",\n" : shape.shapeDim == 0 ? ", " : ",");
    }
}

template <typename T>
inline void dump(const T* start, uint32_t label, uint32_t count, const AscendC::ShapeInfo& shape)
{
    spmd_drain_pipes();
    const bool is_gm = in_gm(start);
    const uint64_t address = uintptr_t(start) - (is_gm ? 0 : uintptr_t(spmd_ub));
    if (!is_gm && address >= SPMD_UB_BYTES) spmd_fault("not-ub", int64_t(start), int64_t(spmd_ub));
    if (!is_gm && count * sizeof(T) > SPMD_UB_BYTES - address)
        spmd_fault("past-ub", address, count * sizeof(T), SPMD_UB_BYTES);
    printf("DumpTensor: desc=%u, addr=0x%llx, data_type=", label, static_cast<unsigned long long>(address));
    print_type<T>();
    printf(", position=%s, dump_size=%u\n", is_gm ? "GM" : "UB", count);
    print_elements(start, count, shape);
}

}  // namespace spmd

namespace AscendC {

template <typename T>
__aicore__ inline void DumpTensor(const LocalTensor<T>& tensor, uint32_t label, uint32_t count,
                                  const ShapeInfo& shape = {})
{
    if constexpr (spmd::DUMPS) spmd::dump(tensor.data(), label, count, shape);
}

template <typename T>
__aicore__ inline void DumpTensor(const GlobalTensor<T>& tensor, uint32_t label, uint32_t count,
                                  const ShapeInfo& shape = {})
{
    if constexpr (spmd::DUMPS) spmd::dump(tensor.data(), label, count, shape);
}

template <typename Tensor>
__aicore__ inline void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t offset, uint32_t count)
{
    DumpTensor(tensor[offset], label, count);
}

template <typename T>
__aicore__ void LocalTensor<T>::Print(uint32_t length) const
{
    constexpr uint32_t PER_LINE = spmd::UB_ALIGNMENT / sizeof(PrimType);
    spmd::require_within("len", length, 0, GetSize());
    spmd_drain_pipes();
    for (uint32_t i = 0; i < length; ++i) {
        if (i % PER_LINE == 0) printf("%04u:", i);
        printf(" ");
        spmd::print_element(data()[i]);
        if ((i + 1) % PER_LINE == 0 || i + 1 == length) printf("\n");
    }
}

}  // namespace AscendC

template <typename T>
__callee__ inline void asc_dump(T* start, uint32_t label, uint32_t count)
{
    if constexpr (spmd::DUMPS) spmd::dump<std::remove_cv_t<T>>(start, label, count, {});
}

template <typename T>
__aicore__ inline void asc_dump_gm(T* start, uint32_t label, uint32_t count)
{
    if (!spmd::in_gm(start)) spmd_fault("not-gm", int64_t(start), int64_t(spmd_ub));
    asc_dump(start, label, count);
}

template <typename T>
__callee__ inline void asc_dump_ubuf(T* start, uint32_t label, uint32_t count)
{
    if (spmd::in_gm(start)) spmd_fault("not-ub", int64_t(start), int64_t(spmd_ub));
    asc_dump(start, label, count);
}

// A register's elements are its first bytes.
template <typename T, typename Register>
__simd_callee__ inline void asc_dump_reg(const Register& source, uint32_t label, uint32_t count)
{
    T elements[256 / sizeof(T)];
    static_assert(sizeof source >= sizeof elements, "asc_dump_reg takes a vector register");
    spmd::require_range("element-count", count, 0, sizeof elements / sizeof(T));
    if constexpr (!spmd::DUMPS) return;
    __builtin_memcpy(elements, &source, sizeof elements);
    printf("DumpTensor: desc=%u, addr=0x0, data_type=", label);
    spmd::print_type<T>();
    printf(", position=REG, dump_size=%u\n", count);
    spmd::print_elements(elements, count, {});
}

template <typename T, typename Register, typename = std::enable_if_t<std::is_class_v<Register>>>
__simd_callee__ inline void asc_dump(const Register& source, uint32_t label, uint32_t count)
{
    asc_dump_reg<T>(source, label, count);
}
