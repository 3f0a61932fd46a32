"""What Python means in a kernel. test_against_numpy.py has the arithmetic and the control flow."""

from __future__ import annotations

import math
import types
from pathlib import Path
from typing import Annotated

import ml_dtypes
import numpy as np
import pytest

import spmd_ascend
from spmd_ascend import lang as ac

full = pytest.mark.full

TILING = np.dtype([("rows", "u4"), ("scale", "f2"), ("shape", "i8", (3,)), ("new", [("low", "u1"), ("a b", "f4")])])
POINT = np.dtype([("x", "f4"), ("tag", "u1"), ("y", "f8")], align=True)
WEIGHTS = (0.25, 0.5, 0.125)
SQUARES = np.arange(12, dtype=np.int16).reshape(3, 4) ** 2
LARGE = np.zeros(1 << 20, np.int8)
SETTINGS = types.SimpleNamespace(offset=5)


def both_forms(kernel):
    """The kernel, and the one that its exported text compiles to."""
    module = spmd_ascend.compile(source=kernel.source)
    (name,) = dir(module)
    return kernel, module[name]


def test_any_name_can_be_used(rt):
    @ac.aicore
    def template(this, double):
        return this * double

    @ac.aicore
    def lesser(x):
        return -x

    @ac.simt_kernel
    def select(new: ac.gm[np.int32], int: np.int32, half: np.float16, 数据: np.int32):
        threadIdx, NULL, errno, __x, _Y, spmd_ub, linux = ac.threadIdx.x, 1, 2, 3, 4, 5, 6
        volatile = ac.ubuf_array(np.int32, 2)
        volatile[0] = min(int, 数据) + lesser(int)
        for default in range(2):
            NULL, errno, __x, _Y, spmd_ub, linux = errno, __x, _Y, 7 + default, linux, NULL
        int_2 = np.float16(int) * half
        new[threadIdx] = template(volatile[0], 1000) + np.int32(int_2) + NULL + errno + __x + _Y + spmd_ub + linux

    for kernel in both_forms(select):
        out = np.zeros(1, np.int32)
        kernel[1, 1](out, 4, 0.5, 3)
        assert out[0] == -1000 + 2 + (3 + 4 + 7 + 8 + 1 + 2)
    with pytest.raises(TypeError, match=r"select: parameter 'new' .* takes an array of int32"):
        select[1, 1](np.zeros(1), 4, 0.5, 3)


def scaling(dtype, factor):
    @ac.simt_kernel(launch_bounds=64)
    def scale(x: ac.gm[dtype]):
        if np.issubdtype(dtype, np.integer):
            x[ac.threadIdx.x] <<= factor  # which no float could do
        else:
            x[ac.threadIdx.x] *= dtype(factor) * ml_dtypes.finfo(dtype).bits / math.sqrt(256)

    return scale


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [(np.int16, 8), pytest.param(np.float32, 6, marks=full), pytest.param(ml_dtypes.bfloat16, 3, marks=full)],
)
def test_a_closure_specialises_a_kernel(rt, dtype, expected):
    x = np.arange(4).astype(dtype)
    scaling(dtype, 3)[1, 4](x)
    assert x.tolist() == [0, expected, 2 * expected, 3 * expected]


@full
def test_a_closure_may_use_a_type_only_in_annotations(rt):
    def copying(dtype):
        @ac.vector_kernel
        def copy(x: ac.gm[dtype]):
            y: dtype = x[0]
            x[1] = y

        return copy

    x = np.array([3, 0], np.uint8)
    copying(np.uint8)[1](x)
    assert x[1] == 3


def test_records_are_parameters_and_elements(rt):
    @ac.aicore
    def move(point, by):
        point.x += by

    @ac.vector_kernel
    def moving(tiling: TILING, in_gm: ac.gm[TILING], points: ac.gm[POINT], out: ac.gm[np.float64]):
        for i in range(tiling.rows):
            point = points[i]  # a view, as in NumPy
            before = point.copy()
            move(point, tiling["scale"])
            point["y"] = before.x + tiling.shape[i - 3] + in_gm[0].shape[i]
        out[0], out[1], out[2] = tiling.new.low, in_gm.new["a b"], len(tiling.shape)

    tiling = np.array((2, 0.5, (10, 20, 30), (7, 1.5)), TILING)
    points, out = np.array([(1, 9, 0), (2, 9, 0), (3, 9, 0)], POINT), np.zeros(3)
    moving[1](tiling, tiling, points, out)
    assert points.tolist() == [(1.5, 9, 21), (2.5, 9, 42), (3, 9, 0)] and out.tolist() == [7, 1.5, 3]
    assert "struct Point {" in moving.source


@full
def test_arrays_tables_and_tuples(checked_rt):
    @ac.aicore
    def trace(matrix):
        total = np.int32(0)
        for i in range(len(matrix)):
            total += matrix[i, i]
        return total, total / 2

    @ac.simt_kernel
    def mixed(out: ac.gm[np.float32], record: Annotated[np.void, POINT], last: int = -1):
        t = ac.threadIdx.x
        tile, ping, pong = ac.ubuf_array(np.int32, (3, 4)), ac.ubuf_array(np.int32, 3), ac.dynamic_ubuf(np.int32)
        for j in range(4):
            tile[t][j] = SQUARES[t, j]
        ping[t] = t
        for _ in range(3):
            ac.asc_syncthreads()
            pong[t] = ping[(t + 1) % 3] * 2
            ping, pong = pong, ping
        sums = np.zeros((2, 2), np.float32)
        listed = np.array([t, 5, SETTINGS.offset], np.int32)
        sums[1, last] += WEIGHTS[t] * listed[last]
        pair = trace(tile)
        choices = (out[t:], out + 3 + t)
        choices[t % 1][0] = sums[-1, 1] + sums[0, 0] + record.x
        choices[1][0] = pair[0] + pair[1] + ping[t] + (t in (0, 2))

    for kernel, more in zip(both_forms(mixed), ([], [-1]), strict=True):
        out = np.zeros(6, np.float32)
        kernel[1, 3, 32](out, (1, 2, 3), *more)
        assert out.tolist() == [2.25, 3.5, 1.625, 188.5, 195.5, 204.5]


@full
def test_a_helper_can_serve_any_type(rt, capfd):
    @ac.aicore
    def share(x, i):
        whole, rest = divmod(i + 1, 2)
        assert min(whole, 9) >= 0, f"{whole} is negative"
        x[i] = x.dtype.type(rest) + (x[i] / 2).astype(x.dtype) + whole

    @ac.simt_kernel
    def 两种(small: ac.gm[np.int8], real: ac.gm[np.float16]):
        grid = ac.ubuf_array(small.dtype, (2, 96 // ac.warpSize))
        share(small, ac.threadIdx.x)
        share(real, ac.threadIdx.x)
        print(grid.shape, LARGE.shape[0], end=";")

    for kernel in both_forms(两种):
        small, real = np.array([5, 7], np.int8), np.array([5, 7], np.float16)
        kernel[1, 2](small, real)
        assert small.tolist() == [3, 4] and real.tolist() == [3.5, 4.5]
        assert capfd.readouterr().out == "(2, 3) 1048576;" * 2


@full
def test_objects_are_shared_as_in_python(checked_rt):
    @ac.aicore
    def load(queue: ac.TQue, source: ac.GlobalTensor[np.int32]):
        tile = queue.AllocTensor[np.int32]()
        ac.DataCopy(tile, source, 8)
        queue.EnQue(tile)

    @ac.vector_kernel
    def sharing(x: ac.gm[np.int32], out: ac.gm[np.int32]):
        pipe, even, odd = ac.TPipe(), ac.TQue[ac.TPosition.VECIN, 1](), ac.TQue[ac.TPosition.VECIN, 1]()
        pipe.InitBuffer(even, 1, 32)
        pipe.InitBuffer(odd, 1, 32)
        rows = ac.GlobalTensor[np.int32]()
        same = rows
        same.SetGlobalBuffer(x, 16)
        for i in range(2):
            queue = odd if i % 2 else even
            load(queue, rows[8 * i :])
        first, second = even.DeQue[np.int32](), odd.DeQue[np.int32]()
        if x[0] == 0:
            first, second = second, first
        first[1] += 100
        out[0], out[1] = first[1], second[1]
        even.FreeTensor(second)
        odd.FreeTensor(first)

    for kernel in both_forms(sharing):
        out = np.zeros(2, np.int32)
        kernel[1](np.arange(16, dtype=np.int32), out)
        assert out.tolist() == [109, 1]


def test_print_prints_what_python_does(rt, capfd):
    def show(n: np.int64, u: np.uint8, x: np.float32, h: np.float16, d: np.float64):
        print('100% "text"\t数', n, u, x, h, d, n < 0, (u, 2.5), None)
        print(x * 0, d * 1e17, d * 1000, h / 1024, x / 0, sep=", ", end="!\n")
        print(f"{n:6d}|{u:<4}|{u:#x}|{x:.3f}|{d:10.2e}|{n=}|{WEIGHTS[0]:.1f}")
        print()

    values = np.int64(-7), np.uint8(200), np.float32(0.1), np.float16(0.01), np.float64(1 / 3)
    ac.vector_kernel(show)[1](*values)
    rt.aclrtSynchronizeDevice()
    assert capfd.readouterr().out.splitlines() == [
        '100% "text"\t数 -7 200 0.1 0.01 0.3333333333333333 True (200, 2.5) None',
        "0.0, 3.3333333333333332e+16, 333.3333333333333, 9.8e-06, inf!",
        "    -7|200 |0xc8|0.100|  3.33e-01|n=-7|0.2",
        "",
    ]


@full
def test_a_changed_constant_is_noticed(rt):
    settings, table, step = types.SimpleNamespace(offset=1), np.zeros(2, np.int32), 10

    @ac.vector_kernel
    def adding(out: ac.gm[np.int32]):
        out[0] = settings.offset + table[out[0] % 2] + step

    def result():
        adding[1](out := np.zeros(1, np.int32))
        return out[0]

    assert result() == 11
    settings.offset = 2
    assert result() == 12
    table[0] = 100
    assert result() == 112
    step = 20
    assert result() == 122


@full
def test_a_launch_takes_keywords_and_a_handle_can_be_had(rt):
    @ac.simt_kernel
    def fill(out: ac.gm[np.int32], *, value: np.int32 = 3):
        out[0] = value

    out = np.zeros(1, np.int32)
    fill[1, 1](out)
    assert out[0] == 3
    fill[1, 1](value=4, out=out)
    assert out[0] == 4
    with pytest.raises(TypeError, match=r"fill\(out, value\): missing a required argument: 'out'"):
        fill[1, 1]()
    assert rt.aclrtGetFunctionName(rt.aclrtGetFuncBySymbol(fill)) == "fill"


def test_the_exported_text_reads_like_a_programmers(assert_snapshot):
    ROWS = 64

    @ac.aicore
    def clamp(x, limit: np.float32):
        return min(x, limit)

    @ac.simt_kernel(launch_bounds=ROWS)
    def row_sums(x: ac.gm[np.float32], sums: ac.gm[np.float32], columns: np.uint32):
        """One thread sums one row."""
        shared = ac.ubuf_array(np.float32, 2 * ROWS)
        row = ac.blockIdx.x * ROWS + ac.threadIdx.x

        # The sum takes the type of its terms.
        total = 0
        for column in range(columns):
            total += x[row * columns + column]
        if total < 0:
            result = -total
        elif total < 1 and row % 2 == 0:
            result = 0.5
        else:
            result = clamp(total, 8)
        shared[ac.threadIdx.x] = sums[row] = result

    assert_snapshot(Path(__file__).with_name("row_sums.report"), row_sums.source)
