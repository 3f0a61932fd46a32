"""What is reported about tensor operations: findings of `check`, parameters out of range, and compile errors."""

import numpy as np
import pytest
from device import switch_cases
from programs import HEADERS, cited, kernels
from tensors import NEW, OLD, runtime

import spmd_ascend

pytestmark = pytest.mark.full

# x has 256 defined floats; y as many that nothing wrote; small has 8. SEND(t, n) makes n elements matter.
SCATTER = "Duplicate(at, 0, 8); CreateVecIndex(x, 1, 1 + 7 * BUG); Scatter(y, x, at, 0, 8); SEND(y, 1)"
LISTS = (
    "LocalTensor<float> to[16], from[16]; "
    "for (int i = 0; i < 16; ++i) to[i] = y[8 * i], from[i] = i < 16 - BUG ? x : small;"
)
PACK = "Cast(bits.ReinterpretCast<int4b_t>(), x.ReinterpretCast<half>(), RoundMode::CAST_RINT"

# Each has the finding if BUG is 1, and none if it is 0.
FINDINGS = {
    "a lane past the buffer": ("out-of-bounds", "Adds(small, x, 1, 8 + BUG, 1, {})"),
    "a masked bit past the buffer": ("out-of-bounds", "uint64_t m[] = {0x81ul << BUG}; Adds(y, small, 1, m, 1, {})"),
    "a repeat past the buffer": ("out-of-bounds", "Adds(small, x, 1, 8, 2, {1, 1, 0, 31 + BUG})"),
    "a gap in the mask stays undefined": (
        "uninitialized",
        "uint64_t m[] = {0xFF - 4ul * BUG}; Adds(y, x, 1, m, 1, {}); SEND(y, 8)",
    ),
    "lanes that are off are not read": (
        "uninitialized",
        "Adds(y, x, 1, 3); uint64_t m[] = {5ul + 8 * BUG}; Adds(x, y, 1, m, 1, {}); SEND(x, 8)",
    ),
    "a reduction of padding": ("uninitialized", "Adds(y, x, 1, 70); ReduceSum(small, y, x, 70 + BUG); SEND(small, 1)"),
    "scratch space is spoiled": ("uninitialized", "ReduceSum(small, x, BUG ? x : y, 64, 4, 8); SEND(x, 1)"),
    "a comparison of padding": (
        "uninitialized",
        "Adds(y, x, 1, 13); Compares(bits, y, 0, CMPMODE::LT, 64); "
        "Select(x, bits, x, 2, SELMODE(1), 13 + 4 * BUG); SEND(x, 17)",
    ),
    "a comparison of part of a repeat": (
        "uninitialized",
        "Compares(bits, x, 0, CMPMODE::LT, 72); Select(y, bits, x, 2, SELMODE(1), 72 + 8 * BUG); SEND(y, 72 + 8 * BUG)",
    ),
    "what Select does not choose": (
        "uninitialized",
        "Duplicate(bits, 255 - BUG, 8); Select(x, bits, x, y, SELMODE(2), 8); SEND(x, 8)",
    ),
    "a gather past the buffer": ("out-of-bounds", "Duplicate(at, 1020 + 4 * BUG, 8); Gather(small, x, at, 0, 8)"),
    "GatherMask keeps too many": (
        "out-of-bounds",
        "uint64_t n; GatherMask(small, x, 3, true, 32 + BUG, {1, 1, 8, 0}, n)",
    ),
    "two values for one place": ("uninitialized", SCATTER),
    "a transpose of several buffers": ("uninitialized", f"{LISTS} TransDataTo5HD(to, from, {{}}); SEND(y, 128)"),
    "strides that skip a copy": ("pipe-race", "DataCopy(y[8], Gm(gm), 8); Adds(y, x, 1, 16, 1, {2 - BUG, 1, 8, 8})"),
    "partial overlap": ("overlap", "Adds(x, x[8], 1, 8 + BUG, 1, {})"),
    "a repeat reads an earlier one": ("overlap", "Adds(x[64], x, 1, 64 + BUG)"),
    "the first source accumulates": (
        "overlap",
        "Add(x, BUG ? x : y, BUG ? y : x, 64, 2, {1, 1, 1, 0, 8 - 8 * BUG, 8 * BUG})",
    ),
    "widening in place": ("overlap", "Cast(x, x.ReinterpretCast<half>()[256 - 256 * BUG], RoundMode::CAST_NONE, 256)"),
    "Brcb in place": ("overlap", "Brcb(x, x[64 - 8 * BUG], 1, {1, 8})"),
}

FAULTS = {
    "Adds(y, x, 1, 64, 256, {})": "repeatTime of Adds is 256, and must be 0 to 255",
    "Adds(y, x, 1, -1)": "the count of Adds is -1",
    "Adds(y[1], x, 1, 8)": "4 bytes past a 32-byte boundary",
    "Adds(y, x, 1, 64, 255, {1, 1, 255, 0})": "past the end of UB",
    "Cast(x, y.ReinterpretCast<half>(), RoundMode::CAST_RINT, 8)": "does not take CAST_RINT",
    f"{PACK}, 7)": "count of Cast is 7, and must be a multiple of 2",
    f"uint64_t m[] = {{0b11110111, 0}}; {PACK}, m, 1, {{}})": "bits 2 and 3 of the mask",
    "Select(y, bits, x, x, SELMODE(1), 8)": "selMode of Select is 1",
    "Duplicate(at, 2, 8); Gather(y, x, at, 0, 8)": "an offset of Gather is 2, and must be a multiple of 4",
    "Duplicate(at, 1 << 20, 8); Gather(y, x, at, 0, 8)": "past the end of UB",
    "MrgSort(y, {x, x, x, x}, {{1, 1, 1, 1}, false, 5, 1})": "validBit of MrgSort is 5",
}

SHIFT = "auto n = at.ReinterpretCast<int>(); Duplicate(n, -BUG, 8); ShiftLeft(n, n, n, 8)"
STATEMENTS = [*(statement for _, statement in FINDINGS.values()), *FAULTS, SHIFT]
SOURCE = """
#define SEND(t, n) sent = t, count = n
__global__ __vector__ void k(__gm__ float* gm, int which, int BUG) {
    InitSocState();
    LocalMemAllocator<> ub;
    auto x = ub.Alloc<float>(256), y = ub.Alloc<float>(256), small = ub.Alloc<float>(8);
    auto at = ub.Alloc<uint32_t>(8);
    auto bits = ub.Alloc<uint8_t>(32);
    auto sent = x;
    uint32_t count = 0;
    Duplicate(x, 1, 256);
    switch (which) {
"""
FIRST_LINE = (HEADERS + SOURCE).count("\n") + 1
SOURCE += switch_cases(STATEMENTS)
SOURCE += """}
    PipeBarrier<PIPE_ALL>();
    if (count != 0) DataCopyPad(Gm(gm), sent, DataCopyExtParams(1, 4 * count, 0, 0, 0));
}"""


@pytest.fixture(scope="module")
def findings_of():
    ops = kernels(SOURCE)

    def run(statement, bug=1):
        with runtime(check=True) as rt:
            try:
                ops.k[1](np.zeros(256, np.float32), STATEMENTS.index(statement), bug)
            except spmd_ascend.AclError as error:
                return error.findings
            return rt.findings

    return run


@pytest.mark.parametrize("name", FINDINGS)
def test_a_bug_is_found_and_its_twin_is_quiet(findings_of, name):
    kind, statement = FINDINGS[name]
    assert findings_of(statement, 0) == []
    (finding,) = findings_of(statement)
    assert finding.kind == kind, str(finding)
    assert "SEND" in statement or FIRST_LINE + STATEMENTS.index(statement) in cited([finding]), str(finding)


@pytest.mark.parametrize("statement", FAULTS)
def test_a_bad_parameter_is_named(findings_of, statement):
    found = findings_of(statement)
    named = [finding for finding in found if FAULTS[statement] in str(finding)]
    assert len(named) == 1 and FIRST_LINE + STATEMENTS.index(statement) in cited(named), "\n".join(map(str, found))


REFUSED = {
    NEW: {
        "Mul(Ub<int8_t>(0), Ub<int8_t>(0), Ub<int8_t>(0), 8)": "does not take this element type",
        "Abs(Ub<int64_t>(0), Ub<int64_t>(0), 8, 1, {})": "only with a count",
        "Cast(Ub<int8_t>(0), x, RoundMode::CAST_RINT, 8)": "no Cast between these two types",
        "Adds(x, 1.0f, 2.0f, 8)": "one of the two sources must be a tensor",
        "float a, b; GetReduceMaxMinCount(a, b)": "does not have this call",
    },
    OLD: {
        "Add(Ub<bfloat16_t>(0), Ub<bfloat16_t>(0), Ub<bfloat16_t>(0), 8)": "does not take this element type",
        "Neg(x, x, 8)": "does not have this call",
        "Adds(x, 1.0f, x, 8)": "the tensor comes first",
        "Cast(Ub<half>(0), Ub<bfloat16_t>(0), RoundMode::CAST_RINT, 8)": "no Cast between these two types",
    },
}


@pytest.mark.parametrize("device", REFUSED)
def test_what_a_chip_lacks_does_not_compile(device):
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(
            f"__global__ __vector__ void k() {{ auto x = Ub<float>(0); {';'.join(REFUSED[device])}; }}", device=device
        )
    assert [words for words in REFUSED[device].values() if words not in str(caught.value)] == []


def test_a_programs_own_names_may_come_before_the_header():
    names = "BOOL, BF16, F16, U32, S16, FLOATS, first, dense, masked, gather, merge, Walk"
    ops = spmd_ascend.compile(source=f"enum {{ {names} }};\n{HEADERS}__global__ __vector__ void k() {{}}")
    assert ops.k


def test_a_negative_shift_may_not_port(findings_of):
    assert findings_of(SHIFT, 0) == []
    with pytest.warns(RuntimeWarning, match=r"portability\]: ShiftLeft is given a shift of -1"):
        findings_of(SHIFT)
