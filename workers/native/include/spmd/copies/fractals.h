// DataCopy between matrices in rows (ND) in GM and in narrow columns (NZ) in UB. Each column is one copy.
#pragma once
#include "spmd/copies/padded.h"

namespace AscendC {

struct Nd2NzParams {
    using Wide = std::conditional_t<spmd::ARCH_3510, uint32_t, uint16_t>;
    using Widest = std::conditional_t<spmd::ARCH_3510, uint64_t, uint16_t>;
    constexpr Nd2NzParams() = default;
    constexpr Nd2NzParams(uint16_t matrices, uint16_t rows, Wide columns, Widest source_matrix, Widest source_row,
                          uint16_t target_column, uint16_t target_row, Wide target_matrix)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(source_matrix),
          srcDValue(source_row),
          dstNzC0Stride(target_column),
          dstNzNStride(target_row),
          dstNzMatrixStride(target_matrix)
    {
    }
    uint16_t ndNum = 0, nValue = 0;
    Wide dValue = 0;
    Widest srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    Wide dstNzMatrixStride = 0;
};

struct Nz2NdParamsFull {
    constexpr Nz2NdParamsFull() = default;
    constexpr Nz2NdParamsFull(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t source_matrix,
                              uint16_t source_column, uint16_t target_row, uint16_t target_matrix)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(source_matrix),
          srcNStride(source_column),
          dstDStride(target_row),
          dstNdMatrixStride(target_matrix)
    {
    }
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0,
             dstNdMatrixStride = 1;
};

// The stride between matrices may be 0 when there is one, as in the manual's own example.
template <typename T, bool small_c0 = false>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const Nd2NzParams& params)
{
    using namespace spmd;
    constexpr uint64_t SIZE = sizeof(PrimT<T>);
    static_assert(SIZE <= 4 && !is_half_byte<T>, "an ND2NZ copy takes elements of 8, 16 or 32 bits");
    static_assert(ARCH_3510 || !small_c0, "enableSmallC0 needs architecture 3510");
    require_copyable<T>();
    require_within("ndNum", params.ndNum, 0, 4095);
    require_within("nValue", params.nValue, 0, 16384);
    require_within("dValue", params.dValue, 0, 65535);
    require_within("srcNdMatrixStride", params.srcNdMatrixStride, 0, 65535);
    require_within("srcDValue", params.srcDValue, 1, 65535);
    require_within("dstNzC0Stride", params.dstNzC0Stride, 1, 16384);
    require_within("dstNzNStride", params.dstNzNStride, 1, 16384);
    require_within("dstNzMatrixStride", params.dstNzMatrixStride, params.ndNum > 1, 65535);
    const uint64_t bytes = params.dValue * SIZE, c0 = small_c0 && params.dValue <= 4 ? 4 * SIZE : UB_ALIGNMENT;
    for (uint64_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (uint64_t done = 0; done < bytes; done += c0) {
            const Rows rows{params.nValue, bytes - done < c0 ? bytes - done : c0, params.srcDValue * SIZE,
                            params.dstNzNStride * c0};
            Operand target = to.operand(WRITTEN, c0, rows.count, rows.target_pitch);
            if (matrix != 0) target.alignment = c0;
            load_padded(shifted(target, matrix * params.dstNzMatrixStride * SIZE + done * params.dstNzC0Stride),
                        shifted(rows.source(from), matrix * params.srcNdMatrixStride * SIZE + done), rows,
                        {Padding::Value, 0, SIZE, 0, c0});
        }
    }
}

// Here a column is 16 elements wide, whatever their size.
template <typename T>
__aicore__ inline void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, const Nz2NdParamsFull& params)
{
    using namespace spmd;
    constexpr uint64_t SIZE = sizeof(PrimT<T>), C0 = 16 * SIZE;
    static_assert((ARCH_3510 || SIZE == 2 || SIZE == 4) && !is_half_byte<T>,
                  "an NZ2ND copy does not take this element type on the chosen chip");
    require_copyable<T>();
    require_within("ndNum", params.ndNum, 0, 4095);
    require_within("nValue", params.nValue, 1, 8192);
    require_within("dValue", params.dValue, 1, 8192);
    require_multiple("dValue", params.dValue, 16);
    require_within("srcNdMatrixStride", params.srcNdMatrixStride, params.ndNum > 1, 512);
    require_within("srcNStride", params.srcNStride, 0, 4096);
    require_within("dstDStride", params.dstDStride, 1, 65535);
    require_within("dstNdMatrixStride", params.dstNdMatrixStride, params.ndNum > 1, 65535);
    const Rows rows{params.nValue, C0, C0, params.dstDStride * SIZE};
    for (uint64_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (uint64_t column = 0; column < params.dValue / 16u; ++column) {
            Operand source = rows.source(from);
            if (column != 0) source.alignment = SIZE;
            store_rows(shifted(rows.target(to), matrix * params.dstNdMatrixStride * SIZE + column * C0),
                       shifted(source, (matrix * params.srcNdMatrixStride * 16 + column * params.srcNStride) * C0),
                       rows);
        }
    }
}

}  // namespace AscendC
