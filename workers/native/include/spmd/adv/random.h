// PhiloxRandom: the Philox4x32 generator of Salmon and others, which makes four words from each value of a counter.
#pragma once
#include "spmd/adv/call.h"

namespace AscendC {

using PhiloxKey = uint32_t[2];
using PhiloxCounter = uint32_t[4];  // the lowest word first

// The first `column` numbers of each `stride` in the sequence, for `row` rows. They are stored with no gaps.
struct PhiloxRandomParams {
    uint32_t stride, row, column;
};

}  // namespace AscendC

namespace spmd::adv {

struct Philox {
    uint32_t key[2], counter[4];

    // The words for the counter's value after this many steps.
    template <uint16_t rounds>
    void generate(uint64_t steps, uint32_t (&words)[4]) const
    {
        for (uint32_t i = 0; i < 4; ++i, steps >>= 32) words[i] = steps += counter[i];
        for (uint32_t round = 0; round < rounds; ++round) {
            const uint64_t low = uint64_t(0xD2511F53) * words[0], high = uint64_t(0xCD9E8D57) * words[2];
            words[0] = (high >> 32) ^ words[1] ^ (key[0] + round * 0x9E3779B9);
            words[1] = high;
            words[2] = (low >> 32) ^ words[3] ^ (key[1] + round * 0xBB67AE85);
            words[3] = low;
        }
    }
};

// A float takes the low 23 bits of its word as a fraction, so it is at least 0 and less than 1.
template <typename T>
inline T from_random_word(uint32_t word)
{
    return std::is_same_v<T, float> ? T((word & 0x7FFFFF) * 0x1p-23f) : T(word);
}

template <uint16_t rounds, typename T>
inline void fill_randomly(const Tensor<T>& dst, Philox philox, AscendC::PhiloxRandomParams shape)
{
    SPMD_ONLY_3510(T);
    SPMD_TAKES(is_one_of<T, uint32_t, int32_t, float>);
    static_assert(rounds == 7 || rounds == 10, "Rounds must be 7 or 10");
    issue_flow(Pipe::V, {writes(dst, uint64_t(shape.row) * shape.column)}, [=, to = dst.data()](Flow& flow) {
        uint32_t words[4];
        for (uint64_t row = 0; row < shape.row; ++row) {
            for (uint32_t i = 0; i < shape.column; ++i) {
                if (i % 4 == 0) philox.generate<rounds>((row * shape.stride + i) / 4, words);
                flow.write(0, to + row * shape.column + i, from_random_word<T>(words[i % 4]));
            }
        }
    });
}

}  // namespace spmd::adv

namespace AscendC {

template <uint16_t Rounds = 7, typename T>
__aicore__ inline void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                                    uint16_t count)
{
    spmd::adv::fill_randomly<Rounds>(dst, {{key[0], key[1]}, {counter[0], counter[1], counter[2], counter[3]}},
                                     {count, 1, count});
}

template <uint16_t Rounds = 7, typename T>
__aicore__ inline void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                                    const PhiloxRandomParams& params)
{
    spmd::require_within("row", params.row, 1, INT32_MAX);
    spmd::require_within("column", params.column, 1, INT32_MAX);
    spmd::require_multiple("column", params.column, 4);
    spmd::require_multiple("stride", params.stride, 4);
    spmd::require_within("stride", params.stride, params.column, UINT32_MAX);
    spmd::adv::fill_randomly<Rounds>(dst, {{key[0], key[1]}, {counter[0], counter[1], counter[2], counter[3]}}, params);
}

}  // namespace AscendC
