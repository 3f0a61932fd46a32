// What the SoftMax group shares: its shapes, and the reading and writing of rows. All of it computes in float.
#pragma once
#include "spmd/adv/call.h"

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};

inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};

}  // namespace AscendC

namespace spmd::adv {

// The first `used` columns of a row are reduced. The rest are padding, which gets the same formula as they do.
struct Rows {
    // NZ keeps the columns in strips of this many, one whole strip after the other.
    static constexpr uint32_t STRIP = 16;

    uint32_t count, columns, used;
    bool is_nz;

    uint64_t size() const { return uint64_t(count) * columns; }
    uint32_t scratch_bytes() const { return scratch::for_rows(1, columns); }

    uint64_t at(uint64_t row, uint64_t column) const
    {
        return is_nz ? (column / STRIP * count + row) * STRIP + column % STRIP : row * columns + column;
    }
};

// A call that is given no shape has that of its source, or else that of its tiling.
template <typename T, typename Tiling>
inline AscendC::SoftMaxShapeInfo shape_of(const Tensor<T>& src, const Tiling& tiling)
{
    const auto info = src.GetShapeInfo();
    if (info.shapeDim == 0) return {tiling.srcM, tiling.srcK, tiling.srcM, tiling.srcK};
    const auto flatten = [](const uint32_t* shape, uint32_t rank, uint32_t& rows, uint32_t& columns) {
        rows = 1;
        columns = shape[rank - 1];
        for (uint32_t i = 0; i + 1 < rank; ++i) rows *= shape[i];
    };
    AscendC::SoftMaxShapeInfo shape;
    flatten(info.shape, info.shapeDim, shape.srcM, shape.srcK);
    const bool has_original = info.originalShapeDim != 0;
    flatten(has_original ? info.originalShape : info.shape, has_original ? info.originalShapeDim : info.shapeDim,
            shape.oriSrcM, shape.oriSrcK);
    return shape;
}

template <typename T>
inline Rows checked_rows(const AscendC::SoftMaxShapeInfo& shape, bool is_nz, bool is_basic_block)
{
    SPMD_TAKES(half_or_float<T>);
    require_within("srcM", shape.srcM, 1, INT32_MAX);
    require_multiple("srcK", shape.srcK, is_nz ? Rows::STRIP : PER_BLOCK<T>);
    require_within("oriSrcM", shape.oriSrcM, 0, shape.srcM);
    require_within("oriSrcK", shape.oriSrcK, 1, shape.srcK);
    if (is_basic_block) {
        require_multiple("with isBasicBlock, srcM", shape.srcM, 8);
        require_multiple("with isBasicBlock, srcK", shape.srcK, 64);
        require_within("with isBasicBlock, srcK", shape.srcK, 8 * PER_BLOCK<T>, 2047);
    }
    return {shape.srcM, shape.srcK, shape.oriSrcK, is_nz};
}

// A config may hold the original shape as constants.
template <typename T, typename Tiling>
inline Rows rows_of(const Tensor<T>& src, const Tiling& tiling, AscendC::SoftMaxShapeInfo shape, bool is_nz,
                    bool is_basic_block = false, AscendC::SoftmaxConfig config = {})
{
    const bool is_given = shape.srcM != 0 && shape.srcK != 0, is_constant = config.oriSrcM != 0 && config.oriSrcK != 0;
    if (is_constant && !is_given) {
        shape = {config.oriSrcM, uint32_t(round_up(config.oriSrcK, PER_BLOCK<T>)), config.oriSrcM, config.oriSrcK};
    } else if (is_constant) {
        shape.oriSrcK = config.oriSrcK;
    } else if (!is_given) {
        shape = shape_of(src, tiling);
    }
    return checked_rows<T>(shape, is_nz, is_basic_block && !is_constant);
}

// `Named` is the call's first template argument, if it has one. With float statistics of half data it may be either.
template <typename Named, typename T, typename Statistic>
constexpr void check_types()
{
    static_assert(is_one_of<Statistic, T, float>, "max and sum must have the element type of the source, or float");
    static_assert(is_one_of<Named, void, T, Statistic>, "the first template argument must be the element type");
}

// A tensor of rows, and which operand of the instruction it is.
template <typename T>
struct Matrix {
    T* start;
    Rows rows;
    uint32_t operand;

    Matrix(const Tensor<T>& tensor, Rows rows, uint32_t operand) : start(tensor.data()), rows(rows), operand(operand) {}

    float read(Flow& flow, uint32_t row, uint32_t column) const
    {
        return flow.read(operand, start + rows.at(row, column));
    }

    float max(Flow& flow, uint32_t row) const
    {
        float most = -__builtin_inff();
        for (uint32_t column = 0; column < rows.used; ++column) most = rule::Max::apply(most, read(flow, row, column));
        return most;
    }

    // Of `term(column)`, over the columns that are not padding.
    template <typename Term>
    float sum(Term term) const
    {
        double total = 0;
        for (uint32_t column = 0; column < rows.used; ++column) total += term(column);
        return total;
    }

    // Each element depends on what had been read before, and on what `value(column)` reads. Gives their sum, as sum().
    template <typename Value>
    float write(Flow& flow, uint32_t row, Value value) const
    {
        const uint8_t of_row = flow.origin;
        double total = 0;
        for (uint32_t column = 0; column < rows.columns; ++column) {
            const float result = value(column);
            flow.write(operand, start + rows.at(row, column), rounded<T>(result));
            flow.origin = of_row;
            if (column < rows.used) total += result;
        }
        return total;
    }
};

// One value for each row, which is repeated to fill a block unless `lanes` is 1.
template <typename T>
struct Column {
    T* start;
    uint32_t operand, lanes;

    Column(const Tensor<T>& tensor, uint32_t operand, uint32_t lanes = PER_BLOCK<T>)
        : start(tensor.data()), operand(operand), lanes(lanes)
    {
    }

    float read(Flow& flow, uint64_t row) const { return flow.read(operand, start + row * lanes); }

    void write(Flow& flow, uint64_t row, float value) const
    {
        for (uint32_t lane = 0; lane < lanes; ++lane)
            flow.write(operand, start + row * lanes + lane, rounded<T>(value));
    }
};

}  // namespace spmd::adv
