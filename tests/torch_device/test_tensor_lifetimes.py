"""Tensors are freed as a caching allocator frees them, and `check` finds those that are reused too soon."""

import gc
import os
import sys

import pytest
import torch
from programs import findings_of

import spmd_ascend
from spmd_ascend.bindings.handles import DevicePointer


@pytest.fixture(scope="module")
def twice(torch_npu):
    source = "__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }"
    return spmd_ascend.compile(source=source).twice[1, 64]


@pytest.fixture
def another_runtime():
    with spmd_ascend.Runtime(backend="local", workers=1):
        yield


def next_line():
    return sys._getframe(1).f_lineno + 1


def own_lines(finding):
    return {at.line for at in finding.locations if at.file == __file__}


def side_stream():
    side = torch.npu.Stream()
    side.wait_stream(torch.npu.current_stream())
    return side


@pytest.mark.parametrize("size", [64, 10])
@pytest.mark.parametrize("by_kernel", [False, True])
def test_a_tensor_that_another_stream_still_reads_may_be_overwritten(npu, twice, size, by_kernel):
    x, y = torch.ones(64, device="npu"), torch.empty(64, device="npu")
    with torch.npu.stream(side_stream()):
        use = next_line()
        twice(x, y) if by_kernel else y.copy_(x)
    death = next_line()
    del x
    store = next_line()
    torch.zeros(size, device="npu")
    (finding,) = findings_of(npu)
    assert finding.kind == "stream-race"
    assert own_lines(finding) >= {use, death, store}
    assert "record_stream" in str(finding)


@pytest.mark.parametrize(
    "mend", ["record_stream", "wait before", "wait between", "synchronize", "empty_cache", "larger", "unused"]
)
def test_it_is_safe_once_something_protects_it(npu, twice, mend):
    x, y = torch.ones(64, device="npu"), torch.empty(64, device="npu")
    with torch.npu.stream(side := side_stream()):
        twice(x, y)
    if mend == "record_stream":
        x.record_stream(side)
    if mend == "wait before":
        torch.npu.current_stream().wait_stream(side)
    del x
    if mend == "synchronize":
        side.synchronize()
    if mend == "empty_cache":
        torch.npu.empty_cache()
    later = torch.empty(4096 if mend == "larger" else 64, device="npu")
    if mend == "wait between":
        torch.npu.current_stream().wait_stream(side)
    if mend != "unused":
        later.zero_()
    assert findings_of(npu) == []
    assert y.tolist() == [2] * 64


def test_a_blocking_upload_may_overwrite_it_too(npu, twice):
    x, y = torch.ones(64, device="npu"), torch.empty(64, device="npu")
    with torch.npu.stream(side_stream()):
        twice(x, y)
    del x
    with pytest.raises(spmd_ascend.AclError, match="may overwrite a freed tensor"):
        torch.zeros(64).npu()


@pytest.mark.parametrize("waits", [False, True])
def test_another_stream_must_wait_before_it_writes_a_new_tensor(npu, twice, waits):
    side, y = side_stream(), torch.empty(64, device="npu")
    twice(torch.ones(64, device="npu"), y)
    new = torch.empty(64, device="npu")
    if waits:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        new.zero_()
    assert [finding.kind for finding in findings_of(npu)] == ([] if waits else ["stream-race"])


@pytest.mark.parametrize(("allocated_between", "kinds"), [(0, []), (1 << 20, []), (64, ["use-after-free"])])
def test_the_address_of_a_dead_tensor_works_until_another_may_have_it(npu, twice, allocated_between, kinds):
    x = torch.ones(64, device="npu")
    workspace = DevicePointer(torch.empty(64, device="npu").data_ptr(), npu)
    torch.empty(allocated_between, device="npu")
    twice(x, workspace)
    assert [finding.kind for finding in findings_of(npu)] == kinds


def test_a_tensor_dies_at_once_while_a_fixture_has_another_runtime_open(another_runtime, npu):
    gc.disable()
    try:
        torch.ones(64, device="npu")
        assert torch.npu.memory_allocated() == 0
    finally:
        gc.enable()


def test_a_new_tensor_holds_junk_under_check(npu):
    with pytest.warns(RuntimeWarning, match="uninitialized"):
        assert torch.empty(64, device="npu").cpu().isnan().all()
        npu.aclrtSynchronizeDevice()


def test_a_loop_that_never_waits_keeps_little_memory(npu, twice):
    """300 tensors of 4 MiB, against a limit of 256 MiB on those that wait for queued work."""
    x = torch.ones(64, device="npu")
    for _ in range(300):
        twice(x, torch.empty(1 << 20, device="npu"))
    assert torch.npu.max_memory_reserved() < 280 << 20
    del x
    gc.collect()
    torch.npu.empty_cache()
    npu.aclrtSynchronizeDevice()
    assert torch.npu.memory_reserved() == npu._host.memory.gms[0].used == 0
    assert os.fstat(npu._host.memory.descriptor).st_blocks * 512 < 1 << 20
