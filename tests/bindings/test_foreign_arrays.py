"""Arrays that are not NumPy's own, and what objects say of themselves."""

import array
import ctypes

import ml_dtypes
import numpy as np
import pytest
from programs import kernels

from spmd_ascend.bindings import arrays

SOURCE = """
__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
__global__ void twice_narrow(bfloat16_t* x) { x[threadIdx.x] *= bfloat16_t(2); }
__global__ void put(fp8_e4m3fn_t* x, fp8_e4m3fn_t value) { x[1] = x[0]; x[0] = value; }
struct Pair { char first; double second; };
__global__ void sum(Pair* pair) { pair->second += pair->first; }
__global__ void sum_bytes(GM_ADDR bytes) { ((Pair*)bytes)->second += bytes[0]; }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


class Tensor:
    """Has only DLPack. With a `code`, it exports a type that NumPy has no name for."""

    def __init__(self, values, code=None, device=1):
        self._values, self._code, self._device = values, code, device

    def __dlpack_device__(self):
        return self._device, 0

    def __dlpack__(self, **options):
        if self._code is None:
            return self._values.__dlpack__(**options)
        capsule = self._values.__dlpack__()
        ctypes.c_uint8.from_address(arrays._capsule_pointer(capsule, b"dltensor") + 20).value = self._code
        return capsule


def test_dlpack_and_buffers(rt, ops):
    plain, narrow, listed = (
        np.arange(4, dtype=np.float32),
        np.arange(4).astype(ml_dtypes.bfloat16),
        array.array("f", [5]),
    )
    ops.twice[1, 4](Tensor(plain))
    ops.twice_narrow[1, 4](Tensor(narrow.view(np.uint16), code=4))
    ops.twice[1, 1](listed)
    assert plain.tolist() == narrow.tolist() == [0, 2, 4, 6] and listed[0] == 10

    pointer, received = rt.aclrtMalloc(16), bytearray(16)
    rt.aclrtMemcpy(pointer, Tensor(plain))
    rt.aclrtMemcpy(received, pointer)
    assert received == plain.tobytes()
    with pytest.raises(ValueError, match="read-only"):
        rt.aclrtMemcpy(bytes(16), pointer)
    with pytest.raises(TypeError, match="not in the CPU's memory"):
        ops.twice[1, 4](Tensor(plain, device=2))
    with pytest.raises(TypeError, match="takes an array of float32, not of bfloat16"):
        ops.twice[1, 4](Tensor(narrow.view(np.uint16), code=4))


def test_the_older_dlpack_gives_outputs(rt, ops):
    class OlderTensor(Tensor):
        def __dlpack__(self, stream=None):
            return super().__dlpack__()

    plain, narrow = np.ones(4, np.float32), np.ones(4, ml_dtypes.bfloat16)
    ops.twice[1, 4](OlderTensor(plain))
    ops.twice_narrow[1, 4](OlderTensor(narrow.view(np.uint16), code=4))
    assert plain.tolist() == narrow.tolist() == [2] * 4
    pointer = rt.aclrtMalloc(16)
    rt.aclrtMemset(pointer, 0)
    rt.aclrtMemcpy(OlderTensor(plain), pointer)
    assert not plain.any()


def test_dlpack_does_not_make_a_read_only_array_writable(rt, ops):
    values = np.ones(4, np.float32)
    values.flags.writeable = False
    with pytest.raises((ValueError, TypeError), match=r"read-?only"):
        ops.twice[1, 4](Tensor(values))
    assert values.tolist() == [1] * 4


def test_a_ctypes_struct_behind_a_pointer(rt, ops):
    class Pair(ctypes.Structure):
        _fields_ = (("first", ctypes.c_int8), ("second", ctypes.c_double))

    pair = Pair(2, 0.5)
    ops.sum[1, 1](pair)
    ops.sum_bytes[1, 1](pair)
    assert pair.second == 4.5


def test_eight_bit_floats(rt, ops):
    x = np.array([1.5, 0], ml_dtypes.float8_e4m3fn)
    ops.put[1, 1](x, ml_dtypes.float8_e4m3fn(-2))
    assert x.tolist() == [-2, 1.5]
    with pytest.raises(TypeError, match="takes an array of fp8_e4m3fn_t, not of float8_e5m2"):
        ops.put[1, 1](x.astype(ml_dtypes.float8_e5m2), x[0])


def test_reprs(rt):
    pointer = rt.aclrtMalloc(100)
    assert repr(rt) == "<Runtime ascend950, 2 workers>" and repr(rt.aclrtCreateStream()).startswith("<Stream 0x")
    assert repr(pointer + 8).endswith(", byte 8 of 100 on device 0>")
    rt.aclrtFree(pointer)
    assert repr(pointer).endswith(", in no allocation>")
