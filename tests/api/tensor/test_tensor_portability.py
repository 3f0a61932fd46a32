"""Operands that run here and that the manual forbids on the chip. Each has a twin that is allowed."""

import warnings

import pytest
from device import switch_cases
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

NEW, OLD = "ascend950", "ascend910b"
READS_OWN = "after it has written there itself"

# On the chips that are named, each has the warning if BUG is 1. None has any if it is 0.
ON_BOTH = {
    "Adds(y, x, 1.f, 1 - BUG)": ("the count of Adds is 0", NEW),
    "Abs(y, x, 64, 1 - BUG, {})": ("Abs has 0 repeats", NEW),
    "Compare(bits, x, y, CMPMODE::LT, 64 - 64 * BUG)": ("the count of Compare is 0", NEW),
    "ReduceSum(y, x, y[64], 1 - BUG)": ("the count of ReduceSum is 0", NEW),
    "WholeReduceSum(y, x, 1 - BUG, 1, 1, 1, 8)": ("the mask of WholeReduceSum has no element on", NEW),
    "BlockReduceMax(y, x, 1, 1 - BUG, 1, 1, 8)": ("the mask of BlockReduceMax has no element on", NEW),
    "Brcb(y, x, 1 - BUG, {1, 8})": ("Brcb has 0 repeats", NEW),
    "Sort32(y, x, at, 1 - BUG)": ("Sort32 has 0 repeats", NEW),
    "Gatherb(Ub<uint32_t>(2048), Ub<uint32_t>(0), at, 1, {uint8_t(1 - BUG), 8})": ("dstBlkStride of Gatherb", NEW),
    "Abs(y, x, uint64_t(0), 1, {}); DataCopy(y, x, 0)": ("",),
    "SetMaskCount(); SetVectorMask<float>(0, 8); Abs<float, false>(y, x, 8, 0, {}); SetMaskNorm()": ("",),
    "Abs(y, x, 8 + BUG, 1, {0, 1, 8, 8})": ("dstBlkStride of Abs is 0", NEW, OLD),
    "Gather(x[8], x, at, BUG ? 32 : 28, 8)": ("Gather reads UB offset 32, which is in its own destination", NEW, OLD),
    "Gather(x, x, at, 256 * BUG + 128, 8, 2, 12)": ("Gather reads UB offset 384", NEW, OLD),
    "Gather(at[64 * BUG], Ub<uint32_t>(0), at, 0, 128)": (READS_OWN, NEW, OLD),
    "Gatherb(Ub<uint32_t>(32 - 32 * BUG), Ub<uint32_t>(0), at, 1, {1, 8})": ("in its own destination", NEW, OLD),
    "uint64_t n; GatherMask(x[8 * BUG], x, uint8_t(1), false, 0, {1, 2, 8, 0}, n)": (READS_OWN, NEW, OLD),
    "WholeReduceSum(x[64 * BUG], x, 64, 2, 1, 1, 8)": (READS_OWN, NEW, OLD),
    "BlockReduceSum(x[64], x, 2 - !BUG, 64, 1, 1, 8)": (READS_OWN, NEW, OLD),
    "Compare(Ub<uint8_t>(256 * BUG), x, y, CMPMODE::LT, 128)": (READS_OWN, NEW, OLD),
    "Sort32(x, x, at, 1 + BUG)": (READS_OWN, NEW, OLD),
    "DataCopy(x[8 * BUG], x[8 - 8 * BUG], 16)": (f"DataCopy reads UB offset 32 {READS_OWN}", NEW, OLD),
    "DataCopy(x[8 + 8 * BUG], x, DataCopyParams(4, 1, 1, 1))": (READS_OWN, NEW, OLD),
    "Axpy(x, Ub<half>(BUG ? 128 : 256), half(2), 64)": ("a half source of Axpy overlaps", NEW, OLD),
    "BilinearInterpolation(Ub<half>(2048), Ub<half>(0), at, Ub<half>(32 - 32 * BUG), 128, 1, false, 1, 128, 1, bits)": (
        "two sources of BilinearInterpolation share UB offset 0",
        NEW,
        OLD,
    ),
}
ONLY_ON_NEW = {
    "Muls(x, y, x[8 - BUG], 8)": ("the scalar of Muls is the element at UB offset 28", NEW),
    "Scatter(x, x, at, 4 * BUG, 1 + BUG)": ("Scatter writes UB offset 4", NEW),
}
START = """
__global__ __vector__ void k(int which, int BUG) {
    const auto x = Ub<float>(0), y = Ub<float>(2048);
    const auto at = Ub<uint32_t>(4096);
    const auto bits = Ub<uint8_t>(5120);
    Duplicate(Ub<int>(0), 0, 1280);
    switch (which) {
"""


@pytest.mark.parametrize("device", [NEW, OLD])
def test_each_warning_is_at_its_line_and_its_twin_has_none(device):
    cases = ON_BOTH | ONLY_ON_NEW if device == NEW else ON_BOTH
    ops = kernels(START + switch_cases(cases) + "}}", device=device)

    def warnings_of(index, bug):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            ops.k[1](index, bug)
            runtime.aclrtSynchronizeDevice()
        return [str(warning.message) for warning in caught]

    with spmd_ascend.Runtime(backend="local", workers=1, device=device) as runtime:
        for index, (statement, (message, *chips)) in enumerate(cases.items()):
            assert warnings_of(index, 0) == [], statement
            found = warnings_of(index, 1)
            assert len(found) == (device in chips), (statement, found)
            for warning in found:
                assert warning.startswith("warning[portability]")
                assert message in warning
                assert statement[:40] in warning
