"""The scalar unit must wait for the V pipe before it reads a result that the pipe leaves in a register."""

import numpy as np
import pytest
from c_api import A2, INCLUDE
from device import switch_cases
from programs import cited, kernels, marked, run

import spmd_ascend

pytestmark = pytest.mark.full

# By the reading call: the statement that sets its register, the one that reads it, and the value.
PAIRS = {
    "asc_get_reduce_max_cnt": (
        "asc_repeat_reduce_max_only_value(z, x, 64)",
        "float best; uint32_t at; asc_get_reduce_max_cnt(best, at); *out = at",
        63,
    ),
    "asc_get_reduce_min_cnt": (
        "asc_repeat_reduce_min_only_value(z, x, 64)",
        "float best; uint32_t at; asc_get_reduce_min_cnt(best, at); *out = best",
        1,
    ),
    "asc_get_rsvd_count": (
        "asc_reduce((uint32_t*)z, (uint32_t*)x, nullptr, 1, 1, 1, 8, 0)",
        "*out = asc_get_rsvd_count()",
        32,
    ),
    "asc_get_vms4_sr": (
        "__ubuf__ float* queues[] = {x + 48, x, x, x}; asc_mrgsort4(z, queues, 1, 3, 3, 0, 0, true, 3)",
        "uint16_t taken[4]; asc_get_vms4_sr(taken); *out = taken[0]",
        3,
    ),
}
WAITS = ["asc_sync()", "asc_sync_notify(PIPE_V, PIPE_S, EVENT_ID0); asc_sync_wait(PIPE_V, PIPE_S, EVENT_ID0)"]
NO_WAITS = ["", "asc_sync_pipe(PIPE_V)", "asc_sync_mte2(0)"]


def kernel(call, write, read):
    return f"""
__global__ __vector__ void with_{call}(int wait, __gm__ float* in, __gm__ int* out) {{
    __ubuf__ float x[64], z[64];
    asc_copy_gm2ub_sync(x, in, 256);
    for (int round = 0; round < 2; ++round) {{
        {write};  // HERE
        switch (wait) {{ {switch_cases(WAITS + NO_WAITS)} }}
        {read};  // HERE
        asc_sync_pipe(PIPE_V);
    }}
}}"""


SOURCE = INCLUDE + "".join(kernel(call, write, read) for call, (write, read, _) in PAIRS.items())


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE, device=A2)


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("call", PAIRS)
def test_a_read_with_no_wait_is_a_race(ops, call, seed):
    value, values, out = PAIRS[call][2], np.arange(1, 65, dtype=np.float32), np.zeros(1, np.int32)
    own_lines = set(sorted(marked(SOURCE))[2 * list(PAIRS).index(call) :][:2])
    for wait in range(len(WAITS + NO_WAITS)):
        with spmd_ascend.Runtime(backend="local", workers=1, device=A2, check=True, seed=seed):
            if wait < len(WAITS):
                ops[f"with_{call}"][1](wait, values, out)
                assert out[0] == value
                continue
            with pytest.raises(spmd_ascend.AclError) as caught:
                ops[f"with_{call}"][1](wait, values, out)
        (finding,) = caught.value.findings
        assert (finding.kind, cited([finding])) == ("pipe-race", own_lines)
        assert f"reads it ({call}, pipe S)" in str(finding) and "asc_sync_notify(PIPE_V, PIPE_S, id)" in str(finding)


UNSYNCHRONISED = """
__simd_vf__ inline void keep() {
    Reg::RegTensor<int> all, kept;
    Reg::Duplicate(all, 1);
    Reg::Squeeze<int, Reg::GatherMaskMode::STORE_REG>(kept, all, Reg::CreateMask<int>());  // HERE
}
__global__ __vector__ void k(__gm__ int* out) {
    ClearSpr<SpecialPurposeReg::AR>();
    asc_vf_call<keep>();
    *out = GetSpr<SpecialPurposeReg::AR>();  // HERE
}
int main() { aclrtSetDevice(0); int* out = Device<int>(1); k<<<1, 0>>>(out); aclrtSynchronizeDevice(); aclrtFree(out); }
"""


def test_the_tensor_apis_reads_wait_unless_that_is_turned_off(tmp_path):
    assert run(tmp_path, UNSYNCHRONISED, command="check").status == 0
    result = run(tmp_path, UNSYNCHRONISED, "--cce-auto-sync=off", command="check")
    assert marked(UNSYNCHRONISED) <= result.lines_of("pipe-race") and "HardEvent::V_S" in result.stderr
