"""One-line mistakes that stop a kernel. Those that need more than a line are in cases/."""

import re

import numpy as np
import pytest
from programs import ROOT, Batch, cited, kernels

import spmd_ascend
from host_runtime.launches import deadlock, faults

# The statement, and the message. `gm` has 64 zeros.
SCALAR = {
    "*(int*)(gm[0] + 16L) = 1;": "a null pointer plus 16 bytes",
    "gm[1 << 28] = 1;": "bytes past the end of gm",
    "gm[0] = gm[-(1 << 28)];": "the kernel accesses",
    "*(int*)(0x4000000000000000 + gm[0]) = 1;": "wild or misaligned pointer",
    "*(int*)(0x500000000000 + gm[0]) = 1;": "neither in GM nor in UB",
    "gm[0] = 7 / gm[1];": "division by zero",
    "if (!gm[0]) __builtin_trap();": "undefined behaviour",
    "__ubuf__ int a[8]; a[65536 + gm[0]] = 1;": "UB at offset 262144, outside its 262144 bytes",
    "assert(gm[0] == 1);": "assertion failed: gm[0] == 1",
    'ascendc_assert(gm[0] == 1, "");': "assertion failed: gm[0] == 1",
    "Trap();": "Trap was called",
    "DataCopy(Ub<int>(0), Gm(gm + (1 << 28)), 8);": "DataCopy accesses GM",
    "DataCopy(Ub<int>(0), GlobalTensor<int>(), 8);": "DataCopy needs an address in GM, and is given a null pointer",
    "Duplicate(LocalTensor<int>(), 1, 8);": "Duplicate needs an address in UB",
    "Duplicate(Ub<int>(0)[3], 1, 8);": "an operand of Duplicate is at UB offset 12",
    "DataCopy(Gm(gm), Ub<int>(16), 8);": "an operand of DataCopy is at UB offset 16",
    "DataCopy(Gm((int*)((char*)gm + 2)), Ub<int>(0), 8);": "2 bytes past a multiple of its 4-byte elements",
    "Duplicate(Ub<int>(32), 1, 65536);": "covers 262144 bytes from UB offset 32",
    "Duplicate(Ub<int>(0), 1, -1);": "the count of Duplicate is -1",
    "DataCopy(Ub<int>(0), Gm(gm), DataCopyParams{4096, 1, 0, 0});": "blockCount of DataCopy is 4096",
    "DataCopyPad(Gm(gm), Ub<int>(0), DataCopyExtParams{1, 6, 0, 0, 0});": "6 bytes, which is not a multiple",
    "DataCopyPad(Ub<int>(0), Gm(gm), {1, 4, 0, 0, 0}, {true, 9, 0, 0});": "a padding of DataCopyPad is 9",
    "SetFlag<HardEvent::V_S>(8);": "the event id of SetFlag is 8",
    "Mutex::Unlock<PIPE_V>(0);": "has not locked it",
    "Mutex::Lock<PIPE_V>(1); Mutex::Lock<PIPE_MTE2>(1);": "mutex 1 is locked again",
    "WriteGmByPassDCache(gm, 4); SyncAll(Gm(gm), Ub<int>(0));": "must be zeroed",
}
THREAD = {
    "*(int*)nullptr = 1;": "a null pointer",
    "gm[1 << 28] = 1, gm[1 << 29] = 2;": "bytes past the end of gm",
    "gm[1 << 28] = threadIdx.x;": "bytes past the end of gm",
    "if (threadIdx.x < blockDim.x) gm[1 << 28] = 1;": "bytes past the end of gm",
    "gm[threadIdx.x] = gm[1 << 28];": "bytes past the end of gm",
    "gm[threadIdx.x << 28] = 1;": "bytes past the end of gm",
    "asc_atomic_add((int*)((char*)gm + 1), 1);": "1 bytes past a multiple of its 4-byte type",
    "__ubuf__ uint64_t wide; asc_atomic_add(&wide, 1);": "works only in GM",
    "asc_shfl(1, 0, 12);": "the width of asc_shfl is 12",
    "__trap();": "__trap was called",
}


@pytest.fixture(scope="module")
def mistakes():
    texts = {}
    for qualifiers, statements in (("__global__ __vector__", SCALAR), ("__global__", THREAD)):
        for statement in statements:
            texts[statement] = f"{qualifiers} void k(int* gm) {{\n    {statement}  // HERE\n}}"
    return Batch(texts)


@pytest.mark.parametrize("statement", [*SCALAR, *THREAD])
def test_a_fault_names_its_cause_and_line(rt, mistakes, statement):
    with pytest.raises(spmd_ascend.AclError) as caught:
        mistakes[statement][1, 2](np.zeros(64, np.int32))
    (finding,) = caught.value.findings
    (guilty_line,) = mistakes.marked[statement]
    assert guilty_line in cited([finding]), str(finding)
    assert caught.value.code == 507035
    assert (SCALAR | THREAD)[statement] in finding.message


def test_a_fault_stops_the_other_blocks_and_later_work_still_runs(rt):
    ops = kernels("""
__global__ void bad(int* null) { if (blockIdx.x == 1) *null = 1; else for (;;) {} }
__global__ void good(int* out) { *out = 3; }""")
    out, seen = rt.aclrtMalloc(4), np.zeros(1, np.int32)
    ops.bad[2, 1](None)
    ops.good[1, 1](out)
    with pytest.raises(spmd_ascend.AclError, match="the argument null is null"):
        rt.aclrtSynchronizeStream()
    rt.aclrtSynchronizeStream()
    rt.aclrtMemcpy(seen, out)
    assert seen[0] == 3


def test_every_kind_that_native_code_names_has_wording():
    text = "".join(file.read_text() for file in (ROOT / "workers/native").rglob("*") if file.is_file())
    text = re.sub(r"//.*|#.*|SPMD_TAG\(.*?\)", "", text)
    named = set(re.findall(r'"([a-z]+(?:-[a-z]+)*)"', text))
    kinds = {name for name in named if "-" in name} | set(re.findall(r'(?:_fault|_warn|require_range)\("(.*?)"', text))
    worded = {*faults.WORDING, *faults.ADDRESS_WORDING, *deadlock.WORDING}
    readers = [*(ROOT / "host_runtime/checks").rglob("*.py"), ROOT / "host_runtime/launches/launch.py"]
    checks = "".join(file.read_text() for file in readers)
    assert worded - named == {"trap-instruction"}  # the compiler names that one
    assert not [kind for kind in kinds - worded if f'"{kind}"' not in checks and not kind.startswith("race-")]
