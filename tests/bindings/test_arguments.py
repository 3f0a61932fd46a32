import collections
import ctypes
import dataclasses

import ml_dtypes
import numpy as np
import pytest
from programs import kernels

import spmd_ascend


@pytest.fixture(scope="module")
def ops():
    return kernels("""
__global__ void add(const float* x, float* y, float* z) { z[threadIdx.x] = x[threadIdx.x] + y[threadIdx.x]; }
__global__ void bytes(GM_ADDR a, void* b) { a[0] = *(uint8_t*)b; }
enum class Mode : int16_t { A, B };
__global__ void scalars(double* out, int8_t a, uint64_t b, bool c, half d, bfloat16_t e, float f, double g, Mode m) {
    const double all[] = {double(a), double(b), double(c), double(d), double(e), f, g, double(m)};
    for (int i = 0; i < 8; ++i) out[i] = all[i];
}
struct Base { char tag; };
struct Inner { int16_t sizes[2]; };
struct Tiling : Base { double scale; Inner inner; };
__global__ void tiled(double* out, Tiling t) { *out = t.tag + t.scale * t.inner.sizes[0] + t.inner.sizes[1]; }
struct Flat { uint8_t a; uint32_t b; };
__global__ void flat(uint32_t* out, Flat f) { *out = f.a * 1000 + f.b; }
__global__ void records(Flat* rows) { rows[threadIdx.x].b += rows[threadIdx.x].a; }
struct View { int* data; int value; View* next; };
__global__ void view(View v) { *v.data = v.value + (v.next == nullptr); }
union Either { int i; float f; };
__global__ void either(int* out, Either e) { *out = e.i; }
__global__ void narrow(half* h, bfloat16_t* b) { *h = half(float(*b)); }
template <typename T> __global__ void fill(T* out) { *out = sizeof(T); }
template __global__ void fill<int16_t>(int16_t*);
template __global__ void fill<float>(float*);
namespace inner { __global__ void hidden(int* out) { *out = 5; } }
""")


def floats(*values):
    return np.array(values, np.float32)


def test_arrays_go_in_and_come_back(rt, ops):
    x, z = floats(1, 2), floats(0, 0)
    ops.add[1, 2](x, x, z)
    assert (x.tolist(), z.tolist()) == ([1, 2], [2, 4])


def test_arrays_that_overlap_do_so_on_the_device(rt, ops):
    data = floats(1, 2, 3, 4)
    ops.add[1, 1](data[1:], data, data[2:3])
    ops.add[1, 1](data, data, data)
    assert data.tolist() == [2, 2, 3, 4]


def test_a_read_only_array_is_an_input(rt, ops):
    fixed, z = floats(1), floats(0)
    fixed.flags.writeable = False
    ops.add[1, 1](fixed, fixed, z)
    assert z[0] == 2
    with pytest.raises(ValueError, match="wrote to 'z'"):
        ops.add[1, 1](z, z, fixed)


def test_byte_pointers_take_any_dtype(rt, ops):
    a = np.zeros(1, np.int64)
    ops.bytes[1, 1](a, np.array([7], np.uint16))
    assert a[0] == 7


def test_scalars(rt, ops):
    out = np.zeros(8)
    ops.scalars[1, 1](out, -128, 2**63, np.True_, 0.1, 257.0001, 3, np.float32(0.5), 1)
    assert out.tolist() == [-128, 2**63, 1, float(np.float16(0.1)), 258, 3, 0.5, 1]


@pytest.mark.parametrize(
    ("given", "nearest"),
    [
        (257, 256),  # a tie goes to the even neighbour
        (257 + 2**-30, 258),  # as a float, this would first become the tie
        (-259 + 2**-30, -258),
        (2.0**-134 * (1 + 2**-40), 2.0**-133),
        (1e300, float("inf")),
    ],
)
def test_a_bfloat16_is_rounded_once(rt, ops, given, nearest):
    out = np.zeros(8)
    ops.scalars[1, 1](out, 0, 0, False, 0, given, 0, 0, 0)
    assert out[4] == nearest


class FlatStruct(ctypes.Structure):
    _fields_ = (("a", ctypes.c_uint8), ("b", ctypes.c_uint32))


FLAT = np.dtype([("a", "u1"), ("b", "u4")], align=True)


@pytest.mark.parametrize(
    "value",
    [
        (2, 3),
        {"b": 3, "a": 2},
        FlatStruct(2, 3),
        np.array([(2, 3)], FLAT)[0],
        np.array((2, 3), [("a", "i8"), ("b", "i8")]),
        dataclasses.make_dataclass("Flat", ["a", "b"])(2, 3),
        collections.namedtuple("Flat", "b a")(3, 2),
        b"\2\0\0\0\3\0\0\0",
    ],
)
def test_a_struct_by_value(rt, ops, value):
    out = np.zeros(1, np.uint32)
    ops.flat[1, 1](out, value)
    assert out[0] == 2003


def test_structs_with_bases_arrays_pointers_and_unions(rt, ops):
    out, number = np.zeros(1), np.zeros(1, np.int32)
    ops.tiled[1, 1](out, {"tag": 1, "scale": 0.5, "inner": {"sizes": [20, 300]}})
    ops.view[1, 1]((number, 4, None))
    assert (out[0], number[0]) == (311, 5)
    ops.either[1, 1](number, b"\1\1\0\0")
    assert number[0] == 257


def test_arrays_of_records_and_of_narrow_floats(rt, ops):
    rows, h = np.array([(1, 10), (2, 20)], FLAT), np.zeros(1, np.float16)
    ops.records[1, 2](rows)
    ops.narrow[1, 1](h, np.array([1.5], ml_dtypes.bfloat16))
    assert (rows["b"].tolist(), h[0]) == ([11, 22], 1.5)


OUT = np.zeros(8)
F = floats(0)


@pytest.mark.parametrize(
    ("name", "values", "error", "message"),
    [
        ("add", (F, F), TypeError, "takes 3 arguments, not 2: z is missing"),
        ("add", (F, F, F, F), TypeError, "takes 3 arguments, not 4"),
        ("add", (F, OUT, F), TypeError, "'y' .* float32, not of float64"),
        ("add", (F.astype(">f4"), F, F), TypeError, "'x' .* float32, not of >f4"),
        ("add", (F, F, np.zeros(4, np.float32)[::2]), ValueError, "'z' .* C-contiguous"),
        ("add", ([1.0], F, F), TypeError, "'x' .* not list"),
        ("add", (0x1000, F, F), TypeError, "'x' .* not int"),
        ("bytes", (np.array([None]), F), TypeError, "'a' .* not of object"),
        ("narrow", (np.zeros(1, np.float16),) * 2, TypeError, "'b' .* bfloat16_t, not of float16"),
        ("records", (np.zeros(1, [("a", "u1"), ("b", "u4")]),), TypeError, "'rows'"),
        ("scalars", (OUT, 128, 0, 0, 0, 0, 0, 0, 0), ValueError, "'a' .* -128 to 127, not 128"),
        ("scalars", (OUT, 0, -1, 0, 0, 0, 0, 0, 0), ValueError, "'b' .* not -1"),
        ("scalars", (OUT, 1.5, 0, 0, 0, 0, 0, 0, 0), TypeError, "'a' .* an integer, not float"),
        ("scalars", (OUT, 0, 0, 0, "1", 0, 0, 0, 0), TypeError, "'d' .* a number, not str"),
        ("scalars", (OUT, 0, 0, 0, 1 << 1024, 0, 0, 0, 0), ValueError, "'d' .* too large for a double"),
        ("tiled", (OUT, {"tag": 1}), TypeError, "'t' .* has the fields"),
        ("tiled", (OUT, (1, 2, ([1, 2**20],))), ValueError, r"'t\.inner\.sizes\[1\]'"),
        ("tiled", (OUT, b"short"), ValueError, "'t' .* 24 bytes, not 5"),
    ],
)
def test_a_mismatch_names_the_parameter(rt, ops, name, values, error, message):
    with pytest.raises(error, match=message):
        ops[name][1, 1](*values)


def test_finding_kernels_by_name(rt, ops):
    out, number = floats(0), np.zeros(1, np.int32)
    ops["fill<float>"][1, 1](out)
    ops.hidden[1, 1](number)
    assert (out[0], number[0]) == (4, 5)
    with pytest.raises(AttributeError, match=r"fill<short>.*fill<float>"):
        ops.fill  # noqa: B018
    with pytest.raises(KeyError, match=r"no kernel is named sub \(there are: add, "):
        ops["sub"]
    with pytest.raises(TypeError, match=r"add\[blocks\]"):
        ops.add(F, F, F)


def test_defines_and_include_dirs(rt, tmp_path):
    (tmp_path / "value.h").write_text("constexpr int value = 30;")
    text = '#include "value.h"\n__global__ void k(int* out) { *out = value + TWO + ONE; }'
    out = np.zeros(1, np.int32)
    spmd_ascend.compile(source=text, defines={"TWO": 2, "ONE": None}, include_dirs=[tmp_path]).k[1, 1](out)
    assert out[0] == 33
