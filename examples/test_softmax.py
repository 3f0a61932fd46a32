from pathlib import Path

import numpy as np
import pytest

import spmd_ascend


@pytest.mark.ascend_seeds(4)
def test_rows_sum_to_one(ascend):
    ops = spmd_ascend.compile(Path(__file__).with_name("softmax.asc"))
    x = np.random.default_rng(0).normal(size=(10, 70)).astype(np.float32)
    y = np.empty_like(x)
    ops.softmax[10, 32](x, y, 70)
    np.testing.assert_allclose(y.sum(axis=1), 1, rtol=1e-6)
