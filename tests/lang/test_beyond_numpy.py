"""What test_against_numpy.py cannot compare: results where NumPy raises or rounds otherwise, pointers and tensors."""

import numpy as np
import pytest

from spmd_ascend import lang as ac

pytestmark = pytest.mark.full


def test_where_python_raises_or_has_no_limit(rt):
    @ac.vector_kernel
    def beyond(integers: ac.gm[np.int64], floats: ac.gm[np.float64], n: int, zero: float):
        integers[0] = np.uint8(1) + n
        integers[1] = (n << 56) * 2
        integers[2] = n << -n
        integers[3] = np.int8(n)
        floats[0] = 1.0 / zero
        floats[1] = n % zero

    integers, floats = np.zeros(4, np.int64), np.zeros(2)
    beyond[1](integers, floats, 300, 0.0)
    assert integers.tolist() == [301 % 256, (600 << 56) % 2**64, 0, 300 - 256]
    np.testing.assert_array_equal(floats, [np.inf, np.nan])


def test_powers_of_floats_are_close(rt):
    @ac.simt_kernel
    def in_threads(x: ac.gm[np.float32], out: ac.gm[np.float32]):
        i = ac.threadIdx.x
        out[i], out[8 + i], out[16 + i] = x[i] ** 7, x[i] ** -0.3, 2 ** x[i]

    @ac.vector_kernel
    def in_scalar_code(x: ac.gm[np.float32], out: ac.gm[np.float32]):
        for i in range(8):
            out[24 + i] = x[i] ** 7

    x, out = np.linspace(0.1, 9, 8, dtype=np.float32), np.zeros((4, 8), np.float32)
    in_threads[1, 8](x, out)
    in_scalar_code[1](x, out)
    np.testing.assert_allclose(out, [x**7, x**-0.3, 2**x, x**7], rtol=1e-6)


def test_a_store_in_a_tensor_evaluates_the_value_first(rt):
    @ac.aicore
    def next_of(counter):
        counter[0] += 1
        return counter[0]

    @ac.vector_kernel
    def storing(out: ac.gm[np.int32]):
        tensor = ac.GlobalTensor[np.int32]()
        tensor.SetGlobalBuffer(out, 5)
        tensor[next_of(out)] = next_of(out)
        tensor[next_of(out)] += next_of(out)

    out = np.zeros(5, np.int32)
    storing[1](out)
    assert out.tolist() == [4, 0, 1, 4, 0]


def test_pointers_are_compared_and_tested(rt):
    @ac.aicore
    def plus(number, more=None):
        return number if more is None else number + more

    @ac.simt_kernel
    def comparing(out: ac.gm[np.int32]):
        maybe = out + 1 if out[0] else None
        answers = maybe is None, None is not maybe, maybe == out + 1, out < out + 1, not maybe
        for i in range(5):
            out[1 + i] = answers[i]
        out[6] = plus(out[0]) + plus(10, out[0])

    for first, expected in ((0, [1, 0, 0, 1, 1, 10]), (2, [0, 1, 1, 1, 0, 14])):
        out = np.full(7, first, np.int32)
        comparing[1, 1](out)
        assert out[1:].tolist() == expected
