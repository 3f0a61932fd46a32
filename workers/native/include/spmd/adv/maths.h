// The high-level functions of numbers. A config chooses among the NPU's approximations, and changes nothing here.
#pragma once
#include "spmd/adv/elements.h"
#include "spmd/elements/adv_rules.h"
#include "tiling/sine_configs.h"

namespace AscendC {

enum class AtanAlgo { TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION };
enum class ErfAlgo { PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION };
enum class TanhAlgo { INTRINSIC, SUBSECTION_COMPENSATION };
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };

constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;

struct AtanConfig {
    AtanAlgo algo = AtanAlgo::TAYLOR_EXPANSION;
};

struct ErfConfig {
    ErfAlgo algo = ErfAlgo::PADE_APPROXIMATION;
};

struct TanhConfig {
    TanhAlgo algo = TanhAlgo::INTRINSIC;
};

struct PowerConfig {
    PowerAlgo algo = PowerAlgo::INTRINSIC;
};

struct FmodConfig {
    FmodAlgo algo = FmodAlgo::NORMAL;
    uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};

struct FmaConfig {
    bool isReuseSource;
};

struct RintConfig {
    bool isReuseSource;
};

struct SinCosConfig {
    bool isReuseSource;
};

struct ClampConfig {
    bool isReuseSource;
};

inline constexpr AtanConfig defaultAtanConfig{};
inline constexpr CosConfig defaultCosConfig{};
inline constexpr ErfConfig defaultErfConfig{};
inline constexpr PowerConfig defaultPowerConfig{};
inline constexpr SinConfig defaultSinConfig{};
inline constexpr ClampConfig DEFAULT_CLAMP_CONFIG{};
inline constexpr FmaConfig DEFAULT_FMA_CONFIG{};
inline constexpr FmodConfig DEFAULT_FMOD_CONFIG{};
inline constexpr RintConfig DEFAULT_RINT_CONFIG{};
inline constexpr SinCosConfig DEFAULT_SINCOS_CONFIG{};
inline constexpr TanhConfig DEFAULT_TANH_CONFIG{};

}  // namespace AscendC

namespace spmd::adv {

// One Cast rounds a float to a whole number, and shipped kernels that round floats leave no UB free.
template <typename T>
inline Scratch for_rounding(const Scratch& given)
{
    return std::is_same_v<T, float> && given.kind == Scratch::RestOfUb ? Scratch::not_needed() : given;
}

inline void check_reserve_used_on_2201()
{
    if (!ARCH_3510) tensor::check_reserve_used();
}

// Whether an algorithm is other than the default, which is the first.
template <auto algorithm>
constexpr bool is_chosen()
{
    static_assert(ARCH_3510 || int(algorithm) == 0, "the chosen chip has no choice of algorithm for this call");
    return int(algorithm) != 0;
}

template <typename Rule, auto algorithm, bool reuses_source = false, typename T>
inline void map_by(const Tensor<T>& dst, const Tensor<T>& src, const Scratch& scratch, uint32_t count)
{
    static_assert(!is_chosen<algorithm>() || sizeof(T) == 4 || !std::is_same_v<Rule, formula::Atan>,
                  "this algorithm takes only float");
    map_floats<Rule, Overlap::Refused, reuses_source>(dst, src, scratch, count);
}

template <const AscendC::PowerConfig& config, typename T, typename Base, typename Exponent>
inline void power(const Tensor<T>& dst, const Base& base, const Exponent& exponent, const Scratch& scratch,
                  uint32_t count)
{
    SPMD_TAKES(is_one_of<T, half, float, int32_t> || (ARCH_3510 && rule::any_number<T> && sizeof(T) < 8));
    static_assert(is_chosen<config.algo>() ? is_float<T> : !std::is_same_v<T, bfloat16_t>,
                  "DOUBLE_FLOAT_TECH takes only floating types, and bfloat16_t needs it");
    using Rule = std::conditional_t<is_float<T>, formula::FloatPower, formula::IntegerPower>;
    check_reserve_used_on_2201();
    map<Rule>(dst, scratch, count, source(base), source(exponent));
}

template <const AscendC::FmodConfig& config, typename T>
inline void remainder(const Tensor<T>& dst, const Tensor<T>& a, const Tensor<T>& b, const Scratch& scratch,
                      uint32_t count)
{
    SPMD_TAKES(half_or_float<T>);
    if constexpr (is_chosen<config.algo>()) {
        static_assert(sizeof(T) == 4, "this algorithm takes only float");
        static_assert(config.iterationNum >= 1 && config.iterationNum <= AscendC::FMOD_ITERATION_NUM_MAX,
                      "iterationNum must be 1 to 11");
    }
    map<formula::Fmod>(dst, scratch, count, source(a), source(b));
}

template <typename T>
inline void clamp_floats(const Tensor<T>& dst, const Tensor<T>& src, const Scratch& scratch, T least, T most,
                         uint32_t count)
{
    SPMD_TAKES(half_or_float<T>);
    map<formula::Clamp>(dst, scratch, count, source(src), source(least), source(most));
}

template <typename T>
inline void sine_and_cosine(const Tensor<T>& sines, const Tensor<T>& cosines, const Tensor<T>& src,
                            const Scratch& scratch, uint32_t count)
{
    SPMD_ONLY_3510(T);
    SPMD_TAKES(half_or_float<T>);
    call(scratch, ScratchSizes::for_elements(uint64_t(count) * sizeof(T)), Overlap::Refused,
         {writes(sines, count), writes(cosines, count), reads(src, count)},
         [sine = sines.data(), cosine = cosines.data(), from = src.data(), count](Flow& flow) {
             for (uint32_t i = 0; i < count; ++i) {
                 flow.next();
                 const T x = flow.read(2, from + i);
                 flow.write(0, sine + i, rule::on_vector_unit<formula::Sin>(x));
                 flow.write(1, cosine + i, rule::on_vector_unit<formula::Cos>(x));
             }
         });
}

}  // namespace spmd::adv

namespace AscendC {

#define SPMD_PLAIN_FUNCTION(Name)                                                           \
    SPMD_COUNTED_OR_WHOLE(Name, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), src, scratch, count, \
                          adv::map_floats<adv::formula::Name>(dst, src, scratch, count))
SPMD_PLAIN_FUNCTION(Acos)
SPMD_PLAIN_FUNCTION(Acosh)
SPMD_PLAIN_FUNCTION(Asin)
SPMD_PLAIN_FUNCTION(Asinh)
SPMD_PLAIN_FUNCTION(Atanh)
SPMD_PLAIN_FUNCTION(Cosh)
SPMD_PLAIN_FUNCTION(Erfc)
SPMD_PLAIN_FUNCTION(Frac)
SPMD_PLAIN_FUNCTION(Sinh)
SPMD_PLAIN_FUNCTION(Tan)
#undef SPMD_PLAIN_FUNCTION

#define SPMD_FUNCTION_WITH_CONFIG(Name, usual, reuses)                                                        \
    SPMD_COUNTED_OR_WHOLE(Name, (typename T, bool isReuseSource = false, const Name##Config& config = usual), \
                          SPMD_ONE_SOURCE(dst, src), src, scratch, count,                                     \
                          adv::map_by<adv::formula::Name, config.algo, reuses>(dst, src, scratch, count))
SPMD_FUNCTION_WITH_CONFIG(Atan, defaultAtanConfig, false)
SPMD_FUNCTION_WITH_CONFIG(Cos, defaultCosConfig, isReuseSource)
SPMD_FUNCTION_WITH_CONFIG(Erf, defaultErfConfig, false)
SPMD_FUNCTION_WITH_CONFIG(Sin, defaultSinConfig, isReuseSource)
SPMD_FUNCTION_WITH_CONFIG(Tanh, DEFAULT_TANH_CONFIG, false)
#undef SPMD_FUNCTION_WITH_CONFIG

#define SPMD_ROUNDING(Name, ...)                                              \
    SPMD_COUNTED(Name, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), scratch, count, \
                 adv::map_floats<__VA_ARGS__>(dst, src, adv::for_rounding<T>(scratch), count))
SPMD_ROUNDING(Ceil, adv::formula::Ceil)
SPMD_ROUNDING(Floor, adv::formula::Floor)
SPMD_ROUNDING(Round, adv::formula::Rint, adv::Overlap::Allowed)
#undef SPMD_ROUNDING

#define SPMD_GAMMA_FUNCTION(Name)                                                                                \
    SPMD_COUNTED(Name, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), scratch, count, adv::check_reserve_used_on_2201(); \
                 adv::map_floats<adv::formula::Name, adv::Overlap::Refused, isReuseSource>(dst, src, scratch, count))
SPMD_GAMMA_FUNCTION(Digamma)
SPMD_GAMMA_FUNCTION(Lgamma)
#undef SPMD_GAMMA_FUNCTION

#define SPMD_LOGARITHM_CALL(Name, Rule)                                                                     \
    SPMD_OVERLOAD(Name, SPMD_REUSE, (const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count), \
                  adv::map_floats<spmd::rule::Rule>(dst, src, adv::Scratch::not_needed(), count))           \
    SPMD_OVERLOAD(Name, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src),                                              \
                  adv::map_floats<spmd::rule::Rule>(dst, src, adv::Scratch::not_needed(), src.GetSize()))
SPMD_LOGARITHM_CALL(Log, Ln)
SPMD_LOGARITHM_CALL(Log10, Log10)
#undef SPMD_LOGARITHM_CALL

// clang-format off
SPMD_COUNTED_OR_WHOLE(Log2, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), src, scratch, count,
    adv::map_floats<spmd::rule::Log2>(dst, src, scratch, count))

SPMD_COUNTED(Exp, (typename T, uint8_t taylorExpandLevel, bool isReuseSource = false),
             SPMD_ONE_SOURCE(dst, src), scratch, count,
    adv::map_floats<spmd::rule::Exp, adv::Overlap::Refused, isReuseSource>(dst, src, scratch, count))

SPMD_COUNTED_OR_WHOLE(Trunc, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), src, scratch, count,
    adv::map_floats<adv::formula::Trunc, adv::Overlap::Allowed>(dst, src, adv::for_rounding<T>(scratch), count))

SPMD_COUNTED(Rint, (const RintConfig& config = DEFAULT_RINT_CONFIG, typename T),
             SPMD_ONE_SOURCE(dst, src), scratch, count,
    SPMD_ONLY_3510(T);
    adv::map_floats<adv::formula::Rint>(dst, src, scratch, count))

SPMD_COUNTED_OR_WHOLE(Sign, SPMD_REUSE, SPMD_ONE_SOURCE(dst, src), src, scratch, count,
    SPMD_TAKES(adv::half_or_float<T> || (spmd::ARCH_3510 && std::is_same_v<T, int64_t>));
    adv::check_reserve_used_on_2201();
    adv::map<adv::formula::Sign>(dst, scratch, count, adv::source(src)))

SPMD_COUNTED(SinCos, (const SinCosConfig& config = DEFAULT_SINCOS_CONFIG, typename T),
             (const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src), scratch, count,
    adv::sine_and_cosine(dst0, dst1, src, scratch, count))

SPMD_COUNTED_OR_WHOLE(Hypot, SPMD_REUSE, SPMD_TWO_SOURCES(dst, src0, src1), src0, scratch, count,
    SPMD_ONLY_3510(T);
    SPMD_TAKES(spmd::is_float<T>);
    adv::map<adv::formula::Hypot>(dst, scratch, count, adv::source(src0), adv::source(src1)))

SPMD_COUNTED_OR_WHOLE(Fmod, (typename T, bool isReuseSource = false, const FmodConfig& config = DEFAULT_FMOD_CONFIG),
                      SPMD_TWO_SOURCES(dst, src0, src1), src0, scratch, count,
    adv::remainder<config>(dst, src0, src1, scratch, count))

SPMD_COUNTED(Fma, (const FmaConfig& config = DEFAULT_FMA_CONFIG, typename T),
             (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
              const LocalTensor<T>& src2), scratch, count,
    SPMD_ONLY_3510(T);
    SPMD_TAKES(adv::half_or_float<T>);
    adv::map<spmd::rule::MultiplyAdd>(dst, scratch, count, adv::source(src0), adv::source(src1), adv::source(src2)))
// clang-format on

#define SPMD_POWER_CALL(Base, Exponent, whole)                                                                        \
    SPMD_COUNTED_OR_WHOLE(Power,                                                                                      \
                          (typename T, bool isReuseSource = false, const PowerConfig& config = defaultPowerConfig),   \
                          (const LocalTensor<T>& dst, const Base& src0, const Exponent& src1), whole, scratch, count, \
                          adv::power<config>(dst, src0, src1, scratch, count))
SPMD_POWER_CALL(LocalTensor<T>, LocalTensor<T>, src0)
SPMD_POWER_CALL(LocalTensor<T>, T, src0)
SPMD_POWER_CALL(T, LocalTensor<T>, src1)
#undef SPMD_POWER_CALL

#define SPMD_ONE_SIDED_CLAMP(Name, least, most)                                                                       \
    SPMD_OVERLOAD(                                                                                                    \
        Name, SPMD_REUSE,                                                                                             \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, SPMD_SHARED_TMP(scratch), T scalar, uint32_t count),   \
        adv::clamp_floats<T>(dst, src, scratch, least, most, count))                                                  \
    SPMD_OVERLOAD(Name, SPMD_REUSE, (const LocalTensor<T>& dst, const LocalTensor<T>& src, T scalar, uint32_t count), \
                  adv::clamp_floats<T>(dst, src, {}, least, most, count))
SPMD_ONE_SIDED_CLAMP(ClampMax, -__builtin_inff(), scalar)
SPMD_ONE_SIDED_CLAMP(ClampMin, scalar, __builtin_inff())
#undef SPMD_ONE_SIDED_CLAMP

template <const ClampConfig& config = DEFAULT_CLAMP_CONFIG, typename T, typename U, typename S>
__aicore__ inline void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const U& least, const S& most,
                             uint32_t count)
{
    namespace adv = spmd::adv;
    SPMD_ONLY_3510(T);
    SPMD_TAKES(spmd::rule::any_number<T>);
    static_assert(adv::is_tensor_or_scalar_of<U, T> && adv::is_tensor_or_scalar_of<S, T>,
                  "min and max must have the element type of dst");
    adv::map<adv::formula::Clamp>(dst, adv::Scratch::not_needed(), count, adv::source(src), adv::source(least),
                                  adv::source(most));
}

template <typename T, typename U, bool isReuseSource = false>
__aicore__ inline void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, U scalar, SPMD_SHARED_TMP(scratch),
                            uint32_t count)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::half_or_float<T> && adv::half_or_float<U> && sizeof(U) <= sizeof(T));
    const spmd::Operand apart[] = {adv::writes(dst, count), adv::reads(src, count)};
    adv::map<adv::formula::Axpy, adv::Overlap::Allowed>(dst, scratch, count, adv::source(dst), adv::source(src),
                                                        adv::source(scalar));
    adv::require_apart(apart, 2);
}

}  // namespace AscendC
