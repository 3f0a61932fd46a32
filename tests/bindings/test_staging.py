"""Arrays that are passed to kernels lose no store: not the kernel's, and not anyone else's."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import eventually
from programs import kernels, read

import spmd_ascend

SOURCE = """
__global__ void through_const(const int* x) { ((int*)x)[threadIdx.x] = 7; }
struct Job { const uint8_t* bytes; };
__global__ void through_member(Job job) { ((int*)job.bytes)[threadIdx.x] = 8; }
__global__ void note_order(int* a, int* b) { *a = *b = (uint64_t)a < (uint64_t)b; }
__global__ void increment(int* x) { asc_atomic_add(x + threadIdx.x, 1); }
__global__ void store_on_signal(int* x, volatile int* flags) { flags[0] = 1; while (flags[1] == 0) {} x[0] = 5; }
__global__ void give_signal(int* x, volatile int* flags) { x[1] = 6; flags[1] = 1; }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


def test_stores_through_a_const_pointer_come_back(each_rt, ops):
    x = np.zeros(4, np.int32)
    ops.through_const[1, 3](x)
    ops.through_member[1, 1]({"bytes": x})
    assert x.tolist() == [8, 7, 7, 0]


def test_they_are_refused_for_a_read_only_array(rt, ops):
    x = np.zeros(4, np.int32)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="through_const wrote to 'x', and the array for it is read-only"):
        ops.through_const[1, 3](x)
    assert not x.any()


def test_their_order_in_gm_does_not_depend_on_where_the_host_has_them(ops):
    """Or one seed would give other addresses from run to run, and `stress` would take that for another outcome."""
    arrays, orders = np.zeros((2, 4), np.int32), []
    for first, second in (arrays, arrays[::-1]):
        with spmd_ascend.Runtime(backend="local", workers=1):
            ops.note_order[1, 1](first, second)
        orders.append(first[0])
    assert orders[0] == orders[1]


def test_launches_of_several_threads_see_each_others_stores(each_rt, ops):
    x = np.zeros(8, np.int32)

    def work(stream):
        for _ in range(25):
            ops.increment[1, 8, 0, stream](x)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [each_rt.aclrtCreateStream() for _ in range(4)]))
    assert x.tolist() == [100] * 8


@pytest.mark.parametrize("other_writer", ["the host", "a kernel", "another runtime"])
def test_what_others_store_during_a_launch_is_kept(rt, ops, other_writer):
    x, flags = np.zeros(2, np.int32), rt.aclrtMalloc(8)
    rt.aclrtMemset(flags, 0)
    thread = threading.Thread(target=ops.store_on_signal[1, 1, 0, rt.aclrtCreateStream()], args=(x, flags))
    thread.start()
    assert eventually(lambda: read(rt, flags, 1) == [1])
    if other_writer == "a kernel":
        ops.give_signal[1, 1](x, flags)  # it must not wait for its turn, as the first waits for it
    elif other_writer == "the host":
        x[1] = 6
    else:
        with spmd_ascend.Runtime(backend="local", workers=1):
            ops.give_signal[1, 1](x, np.zeros(2, np.int32))
    rt.aclrtMemset(flags + 4, 1)
    thread.join()
    assert x.tolist() == [5, 6]
