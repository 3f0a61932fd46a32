"""The shapes of a launch, the ways to write one, and the launches that are refused."""

import numpy as np
import pytest
from programs import cited, kernels, marked, run

import spmd_ascend

SOURCE = """
__global__ __launch_bounds__(2048) void where(uint32_t* out) {
    const uint32_t block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    const uint32_t thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    uint32_t* mine = out + 6 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
    const uint32_t values[] = {blockIdx.z, blockIdx.y, blockIdx.x, threadIdx.z, threadIdx.y, threadIdx.x};
    for (int i = 0; i < 6; ++i) mine[i] = values[i];
}
__global__ __vector__ void blocks(__gm__ int64_t* out) {
    out[GetBlockIdx() * 8] = block_idx;
    out[GetBlockIdx() * 8 + 1] = GetBlockNum() + block_num;
}
__global__ void __launch_bounds__(96) bounded(int* out) { out[threadIdx.x] = 1; }  // HERE
__global__ void unbounded(int* out) { out[threadIdx.x] = 1; }
__global__ __maxnreg__(40) void few_registers(int* out) { out[threadIdx.x] = 1; }
__simt_vf__ inline void number(__gm__ int* out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = gridDim.x * 1000 + blockIdx.x * 100 + threadIdx.x;
}
__global__ __aicore__ void hybrid(__gm__ int* out) { asc_vf_call<number>(dim3(3), out); }
struct Named { int blockIdx, blockDim; };
__global__ __vector__ void own_names(__gm__ int* out) {
    int blockIdx = 7;
    Named named{1, 2};
    *out = blockIdx + named.blockDim;
}
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


@pytest.mark.parametrize(
    ("grid", "block"), [((2, 3, 4), (5, 3, 2)), ((3, 1, 1), (16, 16, 8)), ((65535, 1, 1), (1, 1, 1))]
)
def test_every_thread_of_a_grid_runs_once(rt, ops, grid, block):
    shape = (*grid[::-1], *block[::-1])
    out = np.zeros((*shape, 6), np.uint32)
    ops.where[grid, block, 0, None](out)
    np.testing.assert_array_equal(out, np.stack(np.indices(shape), axis=-1))


@pytest.mark.parametrize("parts", [(200,), (200, None), (200, 64, None)])
def test_more_blocks_than_cores(rt, ops, parts):
    out = np.zeros((200, 8), np.int64)
    ops.blocks[parts](out)
    assert out[:, :2].tolist() == [[block, 400] for block in range(200)]


def test_a_vf_sees_the_grid_of_its_kernel(rt, ops):
    out = np.zeros(6, np.int32)
    ops.hybrid[2](out)
    assert out.tolist() == [2000, 2001, 2002, 2100, 2101, 2102]


@pytest.mark.parametrize(
    ("qualifiers", "parts", "runs"),
    [
        ("", (2, 3), 6),
        ("", (2, 0), 2),
        ("", (2, 64, None), 2),
        ("__aicore__", (2, 64), 2),
        ("__aicore__", (2, 3, 0, None), 6),
    ],
)
def test_the_launch_decides_for_a_kernel_that_could_be_either(rt, capsys, qualifiers, parts, runs):
    kernels(f'__global__ {qualifiers} void k(int*) {{ printf("."); }}').k[parts](np.zeros(1, np.int32))
    assert capsys.readouterr().out == "." * runs


def test_programs_may_use_the_builtin_names_themselves(rt, ops):
    out = np.zeros(1, np.int32)
    ops.own_names[1](out)
    assert out[0] == 9


@pytest.mark.parametrize(
    ("name", "parts", "words"),
    [
        ("bounded", (1, 97, 0, None), ["97 threads", "__launch_bounds__(96)"]),
        ("unbounded", (1, (32, 33), 0, None), ["32 x 33 x 1 = 1056", "1024"]),
        ("few_registers", (1, 513, 0, None), ["513", "__maxnreg__(40) allows 512"]),
        ("unbounded", (1, 0, 0, None), ["0 threads"]),
        ("unbounded", (0, 1, 0, None), ["0 blocks", "65535"]),
        ("unbounded", (-1, 1, 0, None), ["-1 blocks"]),
        ("unbounded", ((256, 256), 1, 0, None), ["65536 blocks"]),
        ("unbounded", (1, 0, None), ["needs a thread count"]),
        ("hybrid", (1, 32, 0, None), ["not 4 parts"]),
        ("hybrid", ((2, 2), 0, None), ["more than one dimension"]),
        ("hybrid", (1, -8, None), ["dynUBufSize is -8"]),
    ],
)
def test_a_refused_launch_runs_nothing(rt, ops, name, parts, words):
    out, seen = rt.aclrtMalloc(8192), np.ones(2048, np.int32)
    rt.aclrtMemset(out, 0)
    with pytest.raises(spmd_ascend.AclError) as caught:
        ops[name][parts](out)
    assert caught.value.code == 107000
    assert all(word in str(caught.value) for word in words), str(caught.value)
    assert (cited(caught.value.findings) == marked(SOURCE)) == (name == "bounded")
    rt.aclrtSynchronizeDevice()
    rt.aclrtMemcpy(seen, out)
    assert not seen.any()


EVERY_WAY = """
struct Big { double d; char c[40]; float f; };
struct Small { float a, b; short c; };
struct Empty {};
namespace ns { template <typename T, int N> __global__ void add(T* out, T x) { asc_atomic_add(out, x * N); } }
template <typename T> __global__ void deduced(T* out, T x) { asc_atomic_add(out, x); }
__global__ void abs(int* out, int x) { asc_atomic_add(out, x); }
extern "C" __global__ __aicore__ void structs(__gm__ int* out, Big big, Empty, Small small,
                                              bool flag, half h, int8_t i) {
    AtomicAdd(out, int(big.d + big.c[39] + big.f + small.a + small.b + small.c + flag + float(h) + i));
}
__global__ void declared(int* out, int x = 1000);
#define LAUNCH(kernel, ...) kernel<<<1, \\
    1, 0, stream>>>(__VA_ARGS__)
int main() {
    aclrtSetDevice(0);
    aclrtStream stream;
    aclrtCreateStream(&stream);
    int* out = Device<int>(1);
    auto show = [&] {
        int value, code = aclrtSynchronizeDevice();
        aclrtMemcpy(&value, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST);
        aclrtMemset(out, 4, 0, 4);
        printf("%d ", code ? code : value);
    };
    aclrtMemset(out, 4, 0, 4);
    ns::add<int, 3><<<dim3(2), 5, 0, stream>>>(out, 1);
    show();
    deduced<<<2, dim3{2, 2}, size_t(0), nullptr>>>(out, 2);
    show();
    abs<<<3, 2>>>(out, 1);
    show();
    Big big{1, {}, 3};
    big.c[39] = 2;
    structs<<<2, nullptr, stream>>>(out, big, {}, {4, 5, 6}, true, 7.0f, -8);
    big.d = 1000;
    show();
    [&] { structs
        <<<1,
           0>>>(out, big, Empty{}, Small{}, false, 0, 0); }();
    show();
    LAUNCH(declared, out);
    show();
    void (*pointer)(int*, int) = abs;
    pointer<<<1, 4, 0, stream>>>(out, 11);
    show();
    pointer(out, 1);
    show();
}
__global__ void declared(int* out, int x) { *out = x; }
"""


def test_every_way_to_write_a_launch(tmp_path):
    assert run(tmp_path, EVERY_WAY).stdout == "30 16 6 42 1005 1000 44 107000 "


@pytest.mark.full
def test_kernels_and_main_in_separate_files(tmp_path):
    (tmp_path / "kernel.asc").write_text("""
static __global__ void mine(int* out) { out[0] = 1; }
__global__ void theirs(int* out) { out[1 + threadIdx.x] = 2; }
void start(int* out) { mine<<<1, 1, 0, nullptr>>>(out); }""")
    main = """
static __global__ void mine(int* out) { out[2] = 3; }
__global__ void theirs(int* out);
void start(int* out);
int main() {
    aclrtSetDevice(0);
    int *out = Device<int>(3), got[3];
    start(out);
    theirs<<<1, 1, 0, nullptr>>>(out);
    mine<<<1, 1, 0, nullptr>>>(out);
    aclrtSynchronizeDevice();
    aclrtMemcpy(got, 12, out, 12, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%d%d%d", got[0], got[1], got[2]);
}"""
    assert run(tmp_path, main, "kernel.asc").stdout == "123"
    missing = run(tmp_path, main)
    assert missing.status == 2 and "start(int*) is used, but none of the files defines it" in missing.stderr


def test_cpp_learns_of_a_refusal_once(tmp_path):
    text = """
__global__ void k() { printf("ran %u\\n", threadIdx.x); }
int main() {
    aclrtSetDevice(0);
    k<<<1, 2000, 0, nullptr>>>();  // HERE
    printf("%d ", aclrtSynchronizeStream(nullptr));
    printf("%d ", aclrtSynchronizeStream(nullptr));
    k<<<0, 1, 0, nullptr>>>();
    printf("%d ", aclrtGetLastError(ACL_RT_THREAD_LEVEL));
    printf("%d ", aclrtGetLastError(ACL_RT_THREAD_LEVEL));
    printf("%d", aclrtSynchronizeStream(nullptr));
}"""
    result = run(tmp_path, text)
    assert result.stdout == "107000 0 107000 0 0"
    assert marked(text) <= result.lines_of("launch") and result.report["launches"] == []
