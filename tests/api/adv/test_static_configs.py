"""Configs and traits that are passed by reference, as template arguments."""

import numpy as np
import pytest
from programs import kernels

pytestmark = pytest.mark.full

# Clang crashes on code that refers to a static variable of a template's pattern, which is what these arguments are.
CONFIGURED = """
struct Operator {
    LocalTensor<float> x = Ub<float>(0), y = Ub<float>(4096), z = Ub<float>(8192);
    SoftMaxTiling tiling;

    template <typename Unused>
    __aicore__ void run(__gm__ float* gm) {
        auto* floats = (__ubuf__ float*)x.GetPhyAddr();
        DataCopy(x, Gm(gm), 64), PipeBarrier<PIPE_ALL>();
        __VEC_SCOPE__ {
            static constexpr Reg::CastTrait down = {Reg::RegLayout::ZERO, Reg::SatMode::SAT,
                                                    Reg::MaskMergeMode::ZEROING, RoundMode::CAST_FLOOR};
            Reg::RegTensor<float> from;
            Reg::RegTensor<int> to;
            Reg::LoadAlign(from, floats);
            Reg::Cast<int, float, down>(to, from, Reg::CreateMask<int>());
            Reg::StoreAlign((__ubuf__ int*)floats, to, Reg::CreateMask<int>());
        }
        PipeBarrier<PIPE_ALL>(), DataCopy(Gm(gm), x, 64);
        if (gm == nullptr) [&] {
            static constexpr CumSumConfig sums{true, false, true};
            static constexpr SoftmaxConfig rows{false, 1, 64};
            static constexpr SyncAllConfig pipes{PIPE_MTE3, PIPE_MTE2};
            static constexpr NdDmaConfig copy{};
            CumSum<float, sums>(y, z, x, CumSumInfo{1, 64});
            SoftMax<float, false, false, rows>(y, x, tiling);
            SoftmaxFlashV2<float, false, false, false, false, rows>(y, z, z, x, z, z, z, tiling);
            SyncAll<true, pipes>();
            DataCopy<float, 1, copy>(x, Gm(gm), NdDmaParams<float, 1>{});
        }();
    }
};
__global__ __mix__(0, 1) void k(__gm__ float* gm) { Operator().run<int>(gm); }"""


def test_a_config_may_be_a_static_variable_inside_a_template(rt):
    x = np.linspace(-9, 9, 64, dtype=np.float32)
    wanted = np.floor(x)
    kernels(CONFIGURED).k[1](x)
    assert np.array_equal(x.view(np.int32), wanted)
