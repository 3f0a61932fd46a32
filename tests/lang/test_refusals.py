"""What a kernel cannot do is a CompileError at its Python line, in Python's terms."""

import re
import runpy
import textwrap

import numpy as np
import pytest

import spmd_ascend
from spmd_ascend import lang as ac

PROGRAM = """\
import math, random
import numpy as np
from spmd_ascend import lang as ac

RECORD = np.dtype([("n", "u4")])
TABLE = [1, 2, 3]
LARGE = np.zeros(1 << 20)

def plain(x):
    return x

@ac.aicore
def twice(x: ac.gm[np.float16]):
    return x[0] * 2

@ac.aicore
def endless(n):
    return endless(n)  # ENDLESS

@ac.aicore
def sometimes(n):
    if n > 0:
        return n  # SOMETIMES

@ac.simt_vf
def threads(x):
    pass

@ac.{decorator}
def kernel(x: ac.gm[np.float32], n: np.uint32, big: np.uint64, records: ac.gm[RECORD]):
{body}
"""
TENSOR = "t = ac.LocalTensor[np.float32]()\n"
QUEUES = "a, b = ac.TQue[ac.TPosition.VECIN, 1](), ac.TQue[ac.TPosition.VECIN, 1]()\n"

# Each body's last line is the guilty one, unless another is marked.
TRANSLATED = {
    "x[0] = len([i for i in range(3)])": "a list comprehension cannot run on the device",
    "f = lambda: 1": "a lambda cannot run",
    "try: pass  # HERE\nexcept ValueError: pass": "`try` cannot run on the device",
    "raise ValueError()": "`raise` cannot run",
    "import os": "`import` cannot run",
    "with open('f'): pass": "`with` cannot run",
    "def inner(): pass": "a nested function cannot run",
    "yield 1": "`yield` cannot run",
    "for v in TABLE: pass": "runs over range(...)",
    "for i in range(x[0]): pass": "an argument of range must be an integer, and is float32",
    "for i in range(0, n, 0): pass": "must not be zero",
    "x[0] = missing": "the name 'missing' is not defined",
    "x[0] = late  # HERE\nlate = 1": "'late' is read before it has a value",
    "x[0] = plain(n)": "plain is a plain Python function",
    "x[0] = random.random()": "random cannot run on the device",
    "x[0] = np.random.rand()": "rand cannot run on the device",
    "x[0] = math.exp(x[1])": "a thread has ac.expf",
    "x[0] = 'text'": "must be float32, and is str",
    "x[0] = 1j": "must be float32, and is complex",
    "x[0.5] = 1": "an index must be an integer, and is float",
    "x[0, 1] = 1": "too many indices",
    "x[0] = x[1:3][0]": "has only a start",
    "x[0] = x[0] & 1": "& does not take float32 and int",
    "x[0] = x * 2": "* does not take gm[float32] and int",
    "x[0] = n[0]": "uint32 cannot be indexed",
    "x[0] = x.size": "gm[float32] has no attribute 'size'",
    "x[0] = len((ac.GetBlockIdx(), n))": "this call would not run",
    "x[0] = len(x)": "gm[float32] has no len()",
    "x[0] = n + -1": "-1 does not fit in uint32",
    "x[0] = np.int8(200)": "200 does not fit in int8",
    "x[0] = n // 0": "divides an integer by zero",
    "x[0] = 1 / 0": "ZeroDivisionError",
    "x[0] = TABLE[3]": "IndexError",
    "x[0] = LARGE[n]": "an array of more than 262144 elements cannot be a constant",
    "TABLE[0] = 1": "TABLE is a constant on the device",
    "records[0].m = 1": "no field 'm', but only n",
    "a, b = n, n, n": "3 values to unpack, and 2 targets",
    "v = x if n else n": "may be gm[float32] or uint32 at run time",
    "v = big  # HERE\nif n: v = np.int64(n)\nx[0] = v": "'v' may be uint64 or int64",
    "v = [n, n]\nv[0] = 1": "a list cannot be changed",
    "v = ac.ubuf_array(np.float32, n)": "known at compile time",
    "v = ac.ubuf_array(np.complex128, 4)": "no type for NumPy's complex128",
    "return n": "cannot return a value",
    "x[0] = twice(x)": "'x' of twice must be gm[float16], and is gm[float32]",
    "x[0] = twice()": "missing a required argument: 'x'",
    "threads(x)": "ac.asc_vf_call[threads](ac.dim3(threads), ...)",
    "ac.DataCpy(x, x, 1)": "did you mean ac.DataCopy?",
    "ac.Mmad()": "is not emulated",
    "ac.InitSocState": "does nothing",
    "x[0] = ac.GetBlockIdx": "must be float32, and is ac.GetBlockIdx",
    "x[0] = ac.InitSocState()": "returns nothing",
    f"{TENSOR}ac.DataCopy(t, x, 8)": "ac.DataCopy does not take (LocalTensor[float32], gm[float32], int)",
    f"{TENSOR}t.Clear()": "LocalTensor.Clear is not emulated yet, or is not a name in Ascend C",
    f"{TENSOR}t = t + t": "tensors have calls such as ac.Add",
    f"{TENSOR}print(t)": "cannot be printed",
    f"{QUEUES}if n: a = b  # HERE\na.HasTensorInQue()": "cannot be kept in a variable that may hold another",
    "q = ac.TQue[ac.TPosition.VECIN, n]()": "must be known at compile time",
}
BUILT = [
    ("vector_kernel", "both = ac.TPipe(), n\npipe, m = both", "an ac.TPipe cannot be returned, or put in a tuple"),
    ("vector_kernel", "x[ac.threadIdx.x] = 1", "uses threadIdx, which only SIMT threads have"),
    ("vector_kernel", "ac.asc_syncthreads()", "calls the SIMT function asc_syncthreads"),
    ("simt_kernel", "ac.PipeBarrier[ac.PIPE_ALL]()", "calls PipeBarrier, which only a vector kernel's scalar code can"),
    ("simt_kernel", "ac.asc_atomic_and(x, 1)", "the manual does not list this type"),
]


def refusal(tmp_path, body, decorator="vector_kernel"):
    file = tmp_path / "kernels.py"
    file.write_text(PROGRAM.format(decorator=decorator, body=textwrap.indent(body, "    ")))
    kernel = runpy.run_path(str(file))["kernel"]
    with pytest.raises(spmd_ascend.CompileError) as raised:
        kernel[1, 1](None, 0, 0, None)
    lines = file.read_text().splitlines()
    assert not re.search(r"::|__\w+__|\w_t\b|spmd|candidate|template", str(raised.value).replace(str(tmp_path), ""))
    (finding,) = raised.value.findings
    assert {location.file for location in finding.locations} == {str(file)}
    return str(finding), [lines[location.line - 1].strip() for location in finding.locations]


@pytest.mark.parametrize(
    ("decorator", "body", "words"),
    [
        *(("vector_kernel", *case) for case in TRANSLATED.items()),
        *(pytest.param(*case, marks=pytest.mark.full) for case in BUILT),
    ],
)
def test_it_is_refused_at_its_line(rt, tmp_path, decorator, body, words):
    report, cited = refusal(tmp_path, body, decorator)
    lines = body.splitlines()
    assert words in report
    assert cited[0] == next((line for line in lines if line.endswith("# HERE")), lines[-1])


@pytest.mark.parametrize(("helper", "words"), [("endless", "has no recursion"), ("sometimes", "would return None")])
def test_an_error_in_a_helper_shows_the_call_too(rt, tmp_path, helper, words):
    report, (inner, outer) = refusal(tmp_path, f"x[0] = {helper}(n)")
    assert words in report and inner.endswith(helper.upper()) and outer == f"x[0] = {helper}(n)"


def test_a_kernels_parameters_need_types(rt):
    @ac.simt_kernel
    def untyped(x):
        pass

    @ac.simt_kernel
    def in_ub(x: ac.ubuf[np.int32]):
        pass

    for kernel, words in ((untyped, "'x' needs a type of the device"), (in_ub, "only pointers into GM")):
        with pytest.raises(spmd_ascend.CompileError, match=words):
            kernel[1, 1](None)


def test_device_code_does_not_run_on_the_host():
    @ac.aicore
    def helper():
        pass

    for call in (helper, ac.GetBlockIdx, lambda: ac.ubuf_array(np.int8, 4)):
        with pytest.raises(TypeError, match="only on the device"):
            call()
    with pytest.raises(TypeError, match="needs its launch configuration"):
        ac.simt_kernel(helper.__wrapped__)()


def test_a_function_with_no_source_is_refused():
    with pytest.raises(spmd_ascend.CompileError, match="Python has not kept the source of typed_in"):
        exec("@ac.simt_kernel\ndef typed_in(): pass")


@pytest.mark.full
def test_a_chip_without_simt_refuses_threads():
    @ac.simt_kernel
    def threads():
        pass

    runtime = spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b")
    with runtime, pytest.raises(spmd_ascend.CompileError, match="threads is @simt_kernel, and ascend910b has no SIMT"):
        threads[1, 1]()
