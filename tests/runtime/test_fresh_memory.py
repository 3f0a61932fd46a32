"""Under a seed, large allocations get their poison when they are first touched, and no program can tell."""

import os
import threading

import numpy as np
import pytest
from programs import code_of, kernels, run

import spmd_ascend
from workers.abi import PAGE_BYTES as PAGE

POISON = 0x7FF57FF5
WORDS = PAGE // 4

SOURCE = """
__global__ void peek(const int* memory, long at, int* seen) { *seen = memory[at]; }
__global__ void poke(int* memory, long step) { memory[blockIdx.x * step] = 1; }
__global__ __vector__ void copy_in(int* memory, long at, int* seen) {
    DataCopy(Ub<int>(0), Gm(memory + at), 16);
    Order<HardEvent::MTE2_MTE3>();
    DataCopy(Gm(seen), Ub<int>(0), 16);
}"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


@pytest.fixture
def rt():
    with spmd_ascend.Runtime(backend="local", seed=1) as runtime:
        yield runtime


def words(rt, pointer, count):
    values = np.zeros(count, np.int32)
    rt.aclrtMemcpy(values, pointer)
    return values.tolist()


def peeked(ops, memory, at):
    seen = np.zeros(1, np.int32)
    ops.peek[1, 1](memory, at, seen)
    return seen[0]


def test_only_the_pages_that_are_touched_take_memory(rt, ops):
    workspace = rt.aclrtMalloc(256 * PAGE + 8)
    ops.poke[2, 1](workspace, 100 * WORDS)
    assert [peeked(ops, workspace, at) for at in (0, 1, 100 * WORDS, 256 * WORDS + 1)] == [1, POISON, 1, POISON]
    assert words(rt, workspace + (100 * PAGE - 4), 3) == [POISON, 1, POISON]
    assert os.fstat(rt._host.memory.descriptor).st_blocks * 512 < 8 * PAGE


def test_each_way_to_touch_a_page_finds_poison_and_loses_no_store(rt, ops):
    memory, seen = rt.aclrtMalloc(16 * PAGE), np.zeros(16, np.int32)
    ops.copy_in[1](memory, WORDS - 8, seen)
    assert seen.tolist() == [POISON] * 16
    rt.aclrtMemset(memory + 2 * PAGE, 0, 4)
    rt.aclrtMemsetD32(memory + 3 * PAGE, 3, 1)
    rt.aclrtMemcpy(memory + 4 * PAGE, np.int32([4]))
    rt.aclrtMemcpy(memory + 5 * PAGE, memory + 4 * PAGE, 4)
    rt.aclrtMemcpy(memory + 6 * PAGE, memory + 15 * PAGE, 4)
    rt.aclrtMemcpy2d(memory + 7 * PAGE, PAGE, np.int32([7, 8]), 4, 4, 2)
    for page, value in enumerate([0, 3, 4, 4, POISON, 7, 8], 2):
        assert [peeked(ops, memory, page * WORDS + at) for at in (0, 1)] == [value, POISON]


def test_physical_memory_has_its_poison_behind_a_mapping(rt, ops):
    start = rt.aclrtReserveMemAddress(2 * PAGE)
    rt.aclrtMapMem(start, 2 * PAGE, 0, rt.aclrtMallocPhysical(2 * PAGE, 0))
    assert peeked(ops, start, WORDS + 1) == POISON


def test_an_untouched_page_that_was_freed_still_faults(rt, ops):
    memory = rt.aclrtMalloc(4 * PAGE)
    assert peeked(ops, memory, 0) == POISON
    rt.aclrtFree(memory)
    assert code_of(peeked, ops, memory, 2 * WORDS) == 507035


def test_addresses_that_are_used_again_have_their_poison(rt, ops):
    memory = rt.aclrtMalloc(2 * PAGE)
    assert peeked(ops, memory, 0) == POISON
    ops.poke[1, 1](memory, 0)
    rt.aclrtFreeWithDevSync(memory)
    heap = rt._host.memory.gms[0]
    heap._next = heap._end
    again = rt.aclrtMalloc(2 * PAGE)
    assert again.address == memory.address and peeked(ops, again, 0) == POISON


def test_the_host_and_a_kernel_that_reach_a_page_together_keep_both_their_stores(rt, ops):
    pages = 32
    memory = rt.aclrtMalloc(pages * PAGE)
    ops.poke[pages, 1](memory, WORDS)
    waiter = threading.Thread(target=rt.aclrtSynchronizeDevice)
    waiter.start()
    rt._host.memory.touch(memory.address, pages * PAGE)
    rt.aclrtMemcpy2d(memory + 4, PAGE, np.full(pages, 2, np.int32), 4, 4, pages)
    waiter.join()
    assert [words(rt, memory + page * PAGE, 3) for page in range(pages)] == [[1, 2, POISON]] * pages


@pytest.mark.full
@pytest.mark.parametrize("command", ["run", "check"])
def test_a_programs_own_copies_go_through_poisoned_pages(tmp_path, command):
    text = """
    __global__ void next(int* at) { at[2] = at[0] + 1; }
    int main() {
        aclrtSetDevice(0);
        int *gm = Device<int>(4 << 20), seen[4] = {5};
        aclrtMemcpy(gm + (1 << 20), 4, seen, 4, ACL_MEMCPY_HOST_TO_DEVICE);
        next<<<1, 1>>>(gm + (1 << 20));
        aclrtSynchronizeDevice();
        aclrtMemcpy(seen, 16, gm + (1 << 20) - 1, 16, ACL_MEMCPY_DEVICE_TO_HOST);
        printf("%x %x %x %x", seen[0], seen[1], seen[2], seen[3]);
        aclrtFree(gm);
    }"""
    assert run(tmp_path, text, "--seed", "1", command=command).stdout == "7ff57ff5 5 7ff57ff5 6"
