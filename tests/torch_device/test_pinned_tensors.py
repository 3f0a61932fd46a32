"""The host's own accesses to a pinned tensor race with the copies that it has not waited for."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from programs import findings_of

READS = {
    "sum": lambda host, array: host.sum(),
    "item": lambda host, array: host[5].item(),
    "tolist": lambda host, array: host.tolist(),
    "clone": lambda host, array: host.clone(),
    "equal": lambda host, array: torch.equal(host, torch.ones(len(host))),
    "an earlier array": lambda host, array: np.array(array),
}
WRITES = {
    "zero_": lambda host, array: host.zero_(),
    "the same values": lambda host, array: host.copy_(torch.ones(len(host))),
    "an earlier array": lambda host, array: array.fill(2),
}


def assert_race(runtime, access, copy_line):
    (finding,) = findings_of(runtime)
    assert finding.kind == "stream-race"
    assert {at.line for at in finding.locations if at.file == __file__} >= {access.__code__.co_firstlineno, copy_line}


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_reading_a_download(npu, read, waits):
    host = torch.zeros(256, pin_memory=True)
    array, line = host.numpy(), sys._getframe().f_lineno + 1
    host.copy_(torch.ones(256, device="npu"), non_blocking=True)
    if waits:
        torch.npu.current_stream().record_event().synchronize()
    read(host, array)
    if not waits:
        assert_race(npu, read, line)
    assert findings_of(npu) == [] and host.tolist() == [1] * 256


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_changing_an_uploads_source(npu, write, waits):
    host = torch.ones(256).pin_memory()
    array, line = host.numpy(), sys._getframe().f_lineno + 1
    host.to("npu", non_blocking=True)
    assert host.sum() == 256
    if waits:
        torch.npu.synchronize()
    write(host, array)
    if not waits:
        assert_race(npu, write, line)
    assert findings_of(npu) == []


def test_a_large_download_that_many_threads_read(npu):
    host = torch.ones(1 << 22, device="npu").to("cpu", non_blocking=True)
    host.sum()
    assert [finding.kind for finding in findings_of(npu)] == ["stream-race"]


def test_views_and_the_other_half_of_a_page_are_no_race(npu):
    host = torch.zeros(64, pin_memory=True)
    host[:32].copy_(torch.ones(32, device="npu"), non_blocking=True)
    array = host.view(2, 32).numpy()
    host[32:] += 5
    assert findings_of(npu) == []
    assert array.tolist() == [[1] * 32, [5] * 32]


def test_a_source_may_die_while_it_is_copied(npu):
    uploaded = [torch.full((64,), value).pin_memory().to("npu", non_blocking=True) for value in range(20)]
    assert [tensor[0].item() for tensor in uploaded] == list(range(20))


def test_dead_sources_are_not_watched_for_ever(npu):
    """Each would take two of the process's mappings, of which there are some 65,000."""
    torch.ones(8).pin_memory().to("npu", non_blocking=True)
    before = len(Path("/proc/self/maps").read_bytes().splitlines())
    for _ in range(500):
        torch.ones(8).pin_memory().to("npu", non_blocking=True)
    assert len(Path("/proc/self/maps").read_bytes().splitlines()) < before + 250


def test_a_pinned_tensor_outlives_its_runtime(npu_machine):
    with npu_machine.runtime(None) as runtime:
        host, _array = torch.arange(8).pin_memory(), runtime.aclrtMallocHost(8)
    with npu_machine.runtime(None):
        other = torch.zeros(8, dtype=torch.int64, pin_memory=True)
        host.copy_(host.to("npu", non_blocking=True) + 1)
        assert (host.tolist(), other.tolist()) == (list(range(1, 9)), [0] * 8)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_change_its_parents_tensor(npu):
    host = torch.ones(8).pin_memory()
    if (child := os.fork()) == 0:
        host.numpy().fill(2)
        os._exit(int(host[0]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert host.tolist() == [1] * 8
