"""Virtual memory, registered host memory, and reductions."""

import mmap

import numpy as np
import pytest
from programs import code_of, is_held, kernels, new_gate, read

import spmd_ascend

PAGE = 2 << 20


@pytest.fixture(scope="module")
def ops():
    return kernels("__global__ void add(int* values, int first) { values[first + threadIdx.x] += 1 + threadIdx.x; }")


def mapped(rt, *memories):
    start = rt.aclrtReserveMemAddress(PAGE * len(memories))
    for index, memory in enumerate(memories):
        rt.aclrtMapMem(start + index * PAGE, PAGE, 0, memory)
    return start


def test_a_kernel_and_a_copy_cross_from_one_physical_block_into_another(each_rt, ops):
    rt = each_rt
    assert rt.aclrtMemGetAllocationGranularity(0) == PAGE
    low, high = rt.aclrtMallocPhysical(PAGE, 0), rt.aclrtMallocPhysical(PAGE, 0)
    both, swapped = mapped(rt, low, high), mapped(rt, high, low)
    rt.aclrtMemSetAccess(both, 2 * PAGE, {0: rt.ACL_RT_MEM_ACCESS_FLAGS_READWRITE})
    rt.aclrtFreePhysical(low)
    rt.aclrtMemcpy(both + (PAGE - 8), np.array([10, 20, 30, 40], np.int32))
    ops.add[1, 4](both, PAGE // 4 - 2)
    rt.aclrtSynchronizeStream()
    assert read(rt, both + (PAGE - 8), 4) == [11, 22, 33, 44]
    assert read(rt, swapped, 2) == [33, 44] and read(rt, swapped + (2 * PAGE - 8), 2) == [11, 22]


def test_addresses_with_no_memory_cannot_be_used(rt, ops):
    memory = rt.aclrtMallocPhysical(PAGE, 0)
    start = mapped(rt, memory)
    assert code_of(rt.aclrtReleaseMemAddress, start) == code_of(rt.aclrtMapMem, start, PAGE, 0, memory) == 107000
    ops.add[1, 1](start, 0)
    rt.aclrtSynchronizeStream()
    rt.aclrtUnmapMem(start)
    assert code_of(read, rt, start, 1) == code_of(rt.aclrtFree, start) == 107000
    ops.add[1, 1](start, 0)
    assert code_of(rt.aclrtSynchronizeStream) == rt.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
    rt.aclrtReleaseMemAddress(start)


def test_mapped_memory_stays_mapped_while_another_device_launches(rt, ops):
    memory = rt.aclrtMallocPhysical(PAGE, 0)
    start = mapped(rt, memory)
    rt.aclrtMemset(start, 0, 4)
    for _ in range(2):
        ops.add[1, 1](start, 0)
        rt.aclrtSynchronizeDevice()
        rt.aclrtSetDevice(1)
        ops.add[64, 1](np.zeros(1, np.int32), 0)
        rt.aclrtSetDevice(0)
    assert read(rt, start, 1) == [2]


def test_check_sees_through_two_addresses_of_one_block(ops):
    with spmd_ascend.Runtime(backend="local", check=True) as rt:
        memory = rt.aclrtMallocPhysical(PAGE, 0)
        one, other = mapped(rt, memory), mapped(rt, memory)
        rt.aclrtMemset(one, 0, 64)
        ops.add[1, 1, 0, rt.aclrtCreateStream()](one, 0)
        ops.add[1, 1](other, 1)
        rt.aclrtSynchronizeDevice()
        ops.add[1, 1, 0, rt.aclrtCreateStream()](one, 2)
        ops.add[1, 1](other, 2)
        with pytest.raises(spmd_ascend.AclError, match="stream-race"):
            rt.aclrtSynchronizeDevice()


def whole_pages():
    return np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE), np.int32)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_kernels_reach_registered_memory_and_it_keeps_its_values(each_rt, ops, is_pinned):
    rt = each_rt
    array = rt.aclrtMallocHost(100).view(np.int32) if is_pinned else whole_pages()
    array[:] = 10
    pointer = rt.aclrtHostRegister(array)
    assert rt.aclrtHostGetDevicePointer(array[3:]) == pointer + 12
    assert code_of(rt.aclrtHostRegister, array) == rt.ACL_ERROR_HOST_MEMORY_ALREADY_REGISTERED
    array[2] = 20
    ops.add[1, 2](pointer, 1)
    rt.aclrtSynchronizeStream()
    assert array[:4].tolist() == [10, 11, 22, 10]
    rt.aclrtHostUnregister(array)
    assert array[:4].tolist() == [10, 11, 22, 10]
    assert code_of(rt.aclrtHostUnregister, array) == rt.ACL_ERROR_HOST_MEMORY_NOT_REGISTERED


def test_a_copy_from_registered_memory_is_queued_and_the_array_outlives_the_runtime():
    array = whole_pages()
    with spmd_ascend.Runtime(backend="local", workers=1) as rt:
        assert code_of(rt.aclrtHostRegisterV2, array[:5], rt.ACL_HOST_REG_PINNED) == 107000
        assert code_of(rt.aclrtHostRegisterV2, array[1:], rt.ACL_HOST_REG_PINNED) == rt.ACL_ERROR_RT_ADDR_UNALIGNED
        rt.aclrtHostRegisterV2(array, rt.ACL_HOST_REG_PINNED)
        gm, release = rt.aclrtMalloc(array.nbytes), new_gate(rt, None)
        rt.aclrtMemcpyAsync(gm, array)
        assert is_held(rt, None)
        array[:] = 7
        release()
        rt.aclrtSynchronizeStream()
        assert read(rt, gm, 2) == [7, 7]
    assert set(array.tolist()) == {7}


@pytest.mark.parametrize(("kind", "combine"), [(10, np.add), (11, np.maximum), (12, np.minimum)])
@pytest.mark.parametrize(("data_type", "dtype"), [(0, np.float32), (1, np.float16), (2, np.int8), (3, np.int32)])
def test_a_reduction_combines_elements(rt, kind, combine, data_type, dtype):
    left, right = np.random.default_rng(1).integers(-50, 50, (2, 100)).astype(dtype)
    target, source, result = rt.aclrtMalloc(400), rt.aclrtMalloc(400), np.empty_like(left)
    rt.aclrtMemcpy(target, left)
    rt.aclrtMemcpy(source, right)
    rt.aclrtReduceAsync(target, source, left.nbytes, kind, data_type)
    rt.aclrtMemcpyAsync(result, target)
    assert result.tolist() == combine(left, right).tolist()
