// The algorithms that a program can choose for the calls that divide or approximate.
#pragma once
#include "spmd/elements/traits.h"

namespace AscendC {

enum class LogAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class Log2Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class Log10Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class ExpAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class LnAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class ReciprocalAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
enum class SqrtAlgo {
    INTRINSIC,
    FAST_INVERSE,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};
enum class RsqrtAlgo {
    INTRINSIC,
    FAST_INVERSE,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};
enum class DivAlgo {
    INTRINSIC,
    DIFF_COMPENSATION,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};

}  // namespace AscendC

namespace spmd::rule {

// Here all algorithms of a call give the same results, except that some flush subnormals to zero.
template <typename Algo>
constexpr bool keeps_subnormals(Algo algo)
{
    if constexpr (is_one_of<Algo, AscendC::SqrtAlgo, AscendC::RsqrtAlgo>) {
        return algo != Algo::INTRINSIC && algo != Algo::PRECISION_1ULP_FTZ_TRUE;
    } else if constexpr (std::is_same_v<Algo, AscendC::DivAlgo>) {
        return algo == Algo::PRECISION_0ULP_FTZ_FALSE || algo == Algo::PRECISION_1ULP_FTZ_FALSE;
    } else {
        return algo == Algo::PRECISION_1ULP_FTZ_FALSE;
    }
}

}  // namespace spmd::rule
