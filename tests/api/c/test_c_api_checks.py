"""The C API's synchronisation, what the checker makes of its pointers, and what it refuses."""

import numpy as np
import pytest
from c_api import A2, INCLUDE, launch
from claims import on_device
from device import same, switch_cases
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full


def flag(source, target):
    return f"asc_sync_notify({source}, {target}, EVENT_ID2); asc_sync_wait({source}, {target}, EVENT_ID2)"


def locked(pipe, statement, mode=""):
    return f"asc_lock({pipe}, 31{mode}); {statement}; asc_unlock({pipe}, 31{mode})"


LOAD, STORE = "asc_copy_gm2ub(x, in, 256)", "asc_copy_ub2gm(out, x, 256)"
FREE = ", ASC_LOCK_NON_BLOCK"
# Each copies `in` to `out`, or else has a finding of this kind, with these words.
PROGRAMS = {
    f"{LOAD}; {STORE}": ("pipe-race", "asc_sync_notify(PIPE_MTE2, PIPE_MTE3, id) after (1)"),
    f"{LOAD}; asc_sync(); {STORE}": None,
    f"{LOAD}; asc_sync_vec(); {STORE}": None,
    f"{LOAD}; asc_sync_pipe(PIPE_ALL); {STORE}": None,
    f"{LOAD}; asc_sync_mte2(0); {STORE}": None,
    f"{LOAD}; asc_sync_mte3(0); {STORE}": ("pipe-race", ""),
    f"{LOAD}; asc_sync_pipe(PIPE_MTE2); {STORE}": ("pipe-race", ""),
    f"{LOAD}; {flag('PIPE_MTE2', 'PIPE_MTE3')}; {STORE}": None,
    f"{LOAD}; {flag('PIPE_MTE2', 'PIPE_V')}; {STORE}": ("pipe-race", ""),
    f"asc_copy_gm2ub_sync(x, in, 256); {STORE}": None,
    f"{LOAD}; asc_sync(); {STORE}; {LOAD}": ("pipe-race", ""),
    f"{LOAD}; asc_sync(); {STORE}; asc_sync_mte3(1); {LOAD}": None,
    f"{LOAD}; {LOAD}; asc_sync(); {STORE}": ("pipe-race", "unless asc_sync_pipe(PIPE_MTE2)"),
    f"{LOAD}; asc_sync_pipe(PIPE_MTE2); {LOAD}; asc_sync(); {STORE}": None,
    f"{locked('PIPE_MTE2', LOAD)}; {locked('PIPE_MTE3', STORE)}": None,
    f"{locked('PIPE_MTE2', LOAD, FREE)}; {locked('PIPE_V', '', FREE)}; {locked('PIPE_MTE3', STORE)}": None,
    f"{locked('PIPE_MTE2', LOAD)}; {locked('PIPE_MTE3', STORE, FREE)}": ("pipe-race", ""),
    f"asc_copy_gm2ub_sync(x, in, 288); {STORE}": ("out-of-bounds", "asc_copy_gm2ub_sync"),
    f"asc_copy_gm2ub_sync(x + 8, in, 256); {LOAD}; asc_sync(); {STORE}": ("out-of-bounds", ""),
    f"asc_copy_gm2ub_align(odd, in, 20); {LOAD}; asc_sync(); {STORE}": None,
    "auto* y = (__ubuf__ int*)asc_get_phy_buf_addr(8192); asc_copy_gm2ub_sync(y, in, 256);"
    "asc_copy_ub2gm(out, y, 256)": None,
    "asc_copy_gm2ub(x + 1, in, 32)": ("misaligned", "4 bytes past a 32-byte boundary"),
    "asc_copy_gm2ub(in, x, 32)": ("fault", "asc_copy_gm2ub needs an address in UB"),
    "asc_atomic_add(x, 1)": ("fault", "asc_atomic_add needs an address in GM"),
    "asc_sync_pipe(PIPE_S)": ("fault", "pipe of asc_sync_pipe is 0"),
    "asc_sync_inter_arrive(PIPE_S, 16)": ("fault", "flag_id of asc_sync_inter_arrive is 16"),
    "asc_sync_data_barrier(DSB_SEQ)": ("unsupported", "asc_sync_data_barrier"),
}
ORDERS = f"""{INCLUDE}
__global__ __mix__(0, 1) void ordered(int which, __gm__ int* in, __gm__ int* out) {{
    __ubuf__ int x[64], odd[5];
    switch (which) {{ {switch_cases(PROGRAMS)} }}
}}"""
ROTATE = """
__global__ __mix__(0, 1) void rotate(__gm__ int* cells, bool waits) {
    __ubuf__ int x[8];
    const int64_t own = asc_get_block_idx(), blocks = asc_get_block_num();
    asc_copy_gm2ub_sync(x, cells + 8 * own, 32);
    asc_copy_ub2gm(cells + 8 * (blocks + own), x, 32);
    if (waits) asc_sync_inter_arrive(PIPE_MTE3, 3), asc_sync_inter_wait(PIPE_S, 3);
    asc_sync();
    asc_copy_gm2ub_sync(x, cells + 8 * (blocks + (own + 1) % blocks), 32);
    asc_copy_ub2gm(cells + 8 * own, x, 32);
}"""


def sound(programs):
    """Only those have values to compare."""
    return [program for program, finding in programs.items() if finding is None]


def findings_of(runtime, kernel, *arguments):
    try:
        launch(runtime, kernel, *arguments)
    except spmd_ascend.AclError as error:
        return error.findings
    return []


@on_device("capi.sync", ORDERS + ROTATE, only=[*sound(PROGRAMS), ROTATE])
def test_each_order_is_quiet_and_each_mistake_is_named(ops, checked):
    for which, (program, wanted) in enumerate(PROGRAMS.items()):
        values, out = np.arange(80, dtype=np.int32), np.zeros(64, np.int32)
        found = findings_of(checked, ops.ordered[1], which, values, out)
        report = "\n".join([program, *map(str, found)])
        assert {finding.kind for finding in found} == set(wanted[:1] if wanted else ()), report
        if wanted:
            assert wanted[1] in str(found[0]), report
            assert "void ordered(" not in report, "equal calls in other cases must not cost a call its line"
        else:
            same(out, values[:64], program)
    cells = np.arange(64, dtype=np.int32)
    launch(checked, ops.rotate[4], cells, True)
    same(cells[:32], np.roll(np.arange(32), -8))
    assert {finding.kind for finding in findings_of(checked, ops.rotate[4], cells, False)} == {"gm-race"}


SUM = "asc_add(z, x, x, 64); asc_sync_pipe(PIPE_V)"
# After x is loaded and before z is stored. The first is first because, once z has had a bug, its undefined values are
# put down to that.
VECTOR_PROGRAMS = {
    "asc_add_sync(z, x, x, 63); if (z[63] > 0) asc_sync()": "uninitialized",
    f"{SUM}; asc_sync()": None,
    SUM: "pipe-race",
    "asc_add_sync(z, x, x, 64)": None,
    "asc_duplicate_sync(z, 1, 65)": "out-of-bounds",
    f"{SUM}; asc_set_vector_mask(0, 0xFF); asc_add(z + 56, x + 56, x + 56, 1, 1, 1, 1, 8, 8, 8); asc_sync()": None,
    f"{SUM}; asc_set_vector_mask(0, 0x1FF); asc_add(z + 56, x, x, 1, 1, 1, 1, 8, 8, 8); asc_sync()": "out-of-bounds",
    "asc_add_sync(z, x, x, 64); if (z[63] > 0) asc_sync()": None,
    f"{SUM}; asc_sync(); asc_reduce((uint32_t*)z, (uint32_t*)x, nullptr, 1, 1, 7, 8, 0)": "pipe-race",
}
VECTORS = f"""{INCLUDE}
__global__ __vector__ void doubled(int which, __gm__ int* in, __gm__ int* out) {{
    __ubuf__ int x[64], z[64];
    asc_copy_gm2ub_sync(x, in, 256);
    switch (which) {{ {switch_cases(VECTOR_PROGRAMS)} }}
    asc_copy_ub2gm(out, z, 256);
}}"""


@on_device("capi.vector_compute", VECTORS, only=sound(VECTOR_PROGRAMS), device=A2)
def test_the_checker_follows_vector_calls_through_pointers(ops, checked_a2):
    for which, (program, kind) in enumerate(VECTOR_PROGRAMS.items()):
        values, out = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
        found = findings_of(checked_a2, ops.doubled[1], which, values, out)
        assert {finding.kind for finding in found} == ({kind} if kind else set()), "\n".join(
            [program, *map(str, found)]
        )
        if not kind:
            same(out, 2 * values, program)


REFUSED = {
    None: {
        "asc_copy_gm2ub_align(f, f, 1, 4, 0, 0, 0, 0)": "asc_copy_gm2ub_align with gaps needs architecture 2201",
        "asc_copy_ub2gm_align((double*)f, (double*)f, 8)": "does not take this element type",
        "asc_copy_gm2ub_sync(f, f, 1, 1, 0, 0)": "asc_copy_gm2ub_sync does not have this form",
        "asc_copy_ub2gm_align(f, f, 1, 4, asc_load_l2_cache_mode::NOTALLOC_KEEP, 0, 0)": "a store an asc_store_l2",
        "asc_add(f, f, f, 8)": "asc_add on pointers needs architecture 2201",
        "asc_set_copy_pad_val(1.0)": "a padding value is",
    },
    A2: {
        "asc_lock(PIPE_V, 0)": "asc_lock needs architecture 3510",
        "asc_atomic_add(f, 1)": "atomics in scalar code or threads need architecture 3510",
        "asc_and(f, f, f, 8)": "does not take this element type",
        "asc_add(f, f, (half*)f, 8)": "the operands must have one element type",
        "asc_abs(f, f, 1, 1, 1)": "two strides for each operand",
        "asc_half2float(f, f, 8)": "the types in the name",
        "asc_get_vf_len()": "asc_get_vf_len needs architecture 3510",
        "asc_set_gm2ub_loop_size(1, 1)": "asc_set_gm2ub_loop_size needs architecture 3510",
    },
}


@pytest.mark.parametrize("device", REFUSED)
def test_what_a_chip_lacks_does_not_compile(device):
    calls = ";\n".join(REFUSED[device])
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(f"{INCLUDE}__global__ __vector__ void k(float* f) {{\n{calls}; }}", device=device)
    assert [words for words in REFUSED[device].values() if words not in str(caught.value)] == []


def test_the_scalar_unit_has_fewer_atomics_than_threads():
    with pytest.raises(spmd_ascend.CompileError, match="scalar code calls the __simt_callee__ function asc_atomic_add"):
        kernels(INCLUDE + "__global__ __vector__ void k(half* p) { asc_atomic_add(p, 1); }")
