"""Programs give the same bytes on nodes that share no memory, and move no more data than they must."""

import json
import math
import subprocess
import time

import numpy as np
import pytest
from device_arrays import download, is_spread, upload
from programs import COMMAND, ROOT, kernels, marked, read, run, sharers

import spmd_ascend

pytestmark = pytest.mark.full

MIB = 1 << 20
NODES = 3

KERNELS = r"""
#include <cmath>
#include <cstring>
#include <new>
#define I (blockIdx.x * blockDim.x + threadIdx.x)
struct Cell { Cell* next; long value; char padding[48]; };
__global__ void add(const int* x, const int* y, int* z) { z[I] = x[I] + y[I]; }
__global__ void stripe(uint8_t* out) { out[threadIdx.x * gridDim.x + blockIdx.x] = blockIdx.x; }
__global__ __vector__ void note(__gm__ uint8_t* out) { out[GetBlockIdx()] = GetBlockIdx(); }
__global__ void scatter(const int* to, uint32_t* out) { out[to[I]] = 1u << blockIdx.x % 32; }
__global__ void link(Cell* cells, int n) { cells[I] = {&cells[(I * 7919l + 1) % n], long(I), {}}; }
__global__ void follow(const Cell* cells, long* out) { out[I] = cells[I].next->next->value; }
struct Row { long words[4]; };
__aicore__ inline Row row_of(long i) { return {{i, i + 1, i + 2, i + 3}}; }
__global__ void build(Row* rows, long4* vectors) {
    new (rows + I) Row(row_of(4 * I));
    new (vectors + I) long4(make_long4(I, I, I, I));
}
__global__ void split(const float* x, float* sines, int* exponents) {
    float unused;
    sincosf(x[I], &sines[I], &unused);
    frexpf(x[I], &exponents[I]);
}
__global__ void wipe(char* out, long bytes) { memset(out + blockIdx.x * bytes, blockIdx.x + 1, bytes); }
__global__ void sweep(int* x, long n) {
    for (long i = blockIdx.x * n; i < (blockIdx.x + 1) * n; ++i) x[i] += i;
}

__simt_callee__ inline uint32_t bump(uint32_t* at) { return asc_atomic_add(at, 1); }
__global__ void tally(const uint32_t* x, uint32_t* out) {
    __ubuf__ uint32_t arrivals;
    if (threadIdx.x == 0) arrivals = 0;
    asc_syncthreads();
    if (asc_atomic_add(&arrivals, 1) == 5) asc_atomic_inc(out + 5, 10);
    asc_atomic_sub(out, x[I]);
    asc_atomic_max(out + 1, x[I]);
    asc_atomic_min(out + 2, x[I]);
    asc_atomic_xor(out + 3, x[I]);
    asc_atomic_or(out + 4, x[I] & 0xF0F);
    bump(out + 8 + x[I] % 1000);
}
__global__ void add_ones(float* sum, half* small) {
    asc_atomic_add(sum, 1.0f);
    asc_atomic_add(small, half(1));
}
__global__ void own_sum(int* sums, int* seen) {
    if (threadIdx.x == 0) sums[blockIdx.x] = 100;
    asc_syncthreads();
    asc_atomic_add(sums + blockIdx.x, 1);
    asc_syncthreads();
    seen[blockIdx.x] = sums[blockIdx.x];
}
__global__ __vector__ void accumulate(__gm__ int* sums) {
    Duplicate(Ub<int>(0), int(GetBlockIdx()), 64);
    Order<HardEvent::V_MTE3>();
    SetAtomicAdd<int>();
    DataCopy(Gm(sums), Ub<int>(0), 64);
    SetAtomicNone();
}
__global__ __vector__ void initialise(__gm__ int* x, uint32_t count) { InitOutput(Gm(x), count, 7); }
__global__ void straddle(char* x, long rows) {
    for (long i = 0; i < rows; ++i) *reinterpret_cast<Row*>(x + (2 * i + 1) * (2 << 20) - 16) = row_of(i);
}
__global__ __mix__(0, 1) void rotate(__gm__ int* x, int rounds) {
    const int own = GetBlockIdx(), next = (own + 1) % GetBlockNum();
    for (int round = 0; round < rounds; ++round) {
        DataCopy(Ub<int>(0), Gm(x + next * 8), 8);
        SyncAll();
        DataCopy(Gm(x + own * 8), Ub<int>(0), 8);
        SyncAll();
    }
}
__global__ void relay(volatile int* flags, int* x) {
    const int own = blockIdx.x;
    while (own > 0 && !flags[own - 1]) {}
    x[own << 16] = own > 0 ? x[(own - 1) << 16] + 1 : 1;
    asc_threadfence();
    flags[own] = 1;
}
__global__ void undefined(int* x) {
    int nothing[2];
    x[I] = nothing[1];
}
__global__ void occupy(int* resident, volatile int* flag) {
    asc_atomic_max(resident + 1, asc_atomic_add(resident, 1) + 1);
    while (*flag == 0) {}
    asc_atomic_sub(resident, 1);
}
__global__ void stride(int* x, int pages) {
    for (int i = 0; i < pages; ++i) x[(i << 19) + I] = i;
}
__global__ void wild(int* x) { x[I * (1l << 22)] = 1; }
__global__ void endless() { for (;;) {} }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(KERNELS)


@pytest.fixture(scope="module", params=[1, 2], ids=["one worker each", "two workers each"])
def cluster(request):
    with spmd_ascend.Runtime(nodes=NODES, workers=request.param, node_cache="80M", timeout=120) as runtime:
        yield runtime


def test_a_node_fetches_its_share_once(cluster, ops, monkeypatch):
    """A node that the machine holds up would hand blocks on, and their data with them. That is turned off."""
    monkeypatch.setattr("host_runtime.cluster.placement._LEAST_GAIN_S", math.inf)
    x = np.arange(12 * MIB, dtype=np.int32)
    dx, dy, dz = upload(cluster, x), upload(cluster, 2 * x), cluster.aclrtMalloc(x.nbytes)
    ops.add[len(x) // 1024, 1024](dx, dy, dz)
    ops.add[len(x) // 512, 512](dz, dy, dx)
    assert np.array_equal(download(cluster, dx, len(x)), 5 * x)
    first, second = cluster.launches[-2:]
    assert (first["blocks_per_node"], second["blocks_per_node"]) == ([4096] * NODES, [8192] * NODES)
    assert first["fetched_bytes_per_node"] == pytest.approx([2 * x.nbytes / NODES] * NODES, rel=0.02)
    assert sum(first["copied_bytes_per_node"]) == pytest.approx(x.nbytes, rel=0.02)
    assert sum(second["fetched_bytes_per_node"]) < x.nbytes / 50


def test_large_allocations_move_by_loans(cluster, ops, monkeypatch):
    """Whole bundles would bring two of the nodes at least twice their share. Most of each allocation is unused."""
    monkeypatch.setattr("host_runtime.cluster.placement._LEAST_GAIN_S", math.inf)
    monkeypatch.setattr("host_runtime.cluster.memory._LEAST_PART_BYTES", 64 * MIB)
    x = np.arange(24 * MIB, dtype=np.int32)
    dx, dz = cluster.aclrtMalloc(1 << 30), cluster.aclrtMalloc(1 << 30)
    cluster.aclrtMemcpy(dx, x)
    ops.add[len(x) // 1024, 1024](dx, dx, dz)
    assert np.array_equal(download(cluster, dz, len(x)), 2 * x)
    assert cluster.launches[-1]["fetched_bytes_per_node"] == pytest.approx([x.nbytes / NODES] * NODES, rel=0.5)
    cluster.aclrtFree(dx)
    cluster.aclrtFree(dz)


def test_more_than_the_caches_hold(cluster, ops):
    """One block alone writes more than its worker can keep."""
    per_block = 20 * MIB + 3
    x = cluster.aclrtMalloc(3 * per_block * 4)
    cluster.aclrtMemset(x, 1)
    for _ in range(2):
        ops.sweep[3, 1](x, per_block)
    assert np.array_equal(
        download(cluster, x, 3 * per_block), 0x01010101 + 2 * np.arange(3 * per_block, dtype=np.int32)
    )
    ops.wipe[3, 1](x, 4 * per_block)
    wiped = download(cluster, x, (3, 4 * per_block), np.uint8)
    assert np.array_equal(wiped, np.broadcast_to([[1], [2], [3]], wiped.shape))
    cluster.aclrtFree(x)


def test_a_launch_that_thrashes_says_so(cluster, ops, capsys, monkeypatch):
    monkeypatch.setattr("host_runtime.cluster.progress._IN_LOG", (0, 0))
    x = cluster.aclrtMalloc(80 * MIB)
    with pytest.warns(RuntimeWarning, match=r"warning\[thrashing\]: stride keeps fetching pages that it has evicted"):
        ops.stride[1, 8](x, 40)
        assert download(cluster, x + 78 * MIB, 9).tolist() == [39] * 8 + [0]
    assert capsys.readouterr().err.count("stride keeps fetching pages that it has evicted") == 1
    cluster.aclrtFree(x)


def test_a_launch_says_where_its_time_went(cluster, ops):
    x = np.ones(6 * MIB, np.int32)
    ops.add[len(x) // 1024, 1024](x, x, x)
    launch = cluster.launches[-1]
    total, *causes = launch["seconds"].values()
    assert list(launch["seconds"]) == ["total", "computing", "fetching", "committing", "idle"]
    assert min(causes[:3]) > 0 and sum(causes) == pytest.approx(total * len(launch["blocks_per_worker"]), rel=0.01)
    assert sum(launch["blocks_per_worker"]) == launch["blocks"] and (x == 2).all()


def test_a_fill_by_one_core_of_more_than_its_cache_holds(cluster, ops):
    x = cluster.aclrtMalloc(100 * MIB)
    ops.initialise[1](x, 25 * MIB)
    assert (download(cluster, x, 25 * MIB) == 7).all()
    cluster.aclrtFree(x)


def test_stores_across_the_ends_of_pages_survive_eviction(cluster, ops):
    """Each row of 32 bytes lies in two pages, and every second page is new to the cache."""
    x = cluster.aclrtMalloc(202 * MIB)
    ops.straddle[1, 1](x, 50)
    rows = np.empty((50, 4), np.int64)
    cluster.aclrtSynchronizeDevice()
    cluster.aclrtMemcpy2d(rows, 32, x + (2 * MIB - 16), 4 * MIB, 32, 50)
    assert rows.tolist() == [list(range(row, row + 4)) for row in range(50)]
    cluster.aclrtFree(x)


def test_neighbouring_bytes_from_different_nodes(cluster, ops):
    out = np.full((1024, 99), 7, np.uint8)
    ops.stripe[99, 1024](out)
    assert is_spread(cluster) and (out == np.arange(99)).all()
    # Two workers of one node would lose bytes here, as two cores do: each writes the whole line of its cache back.
    line = np.full(99, 7, np.uint8)
    ops.note[NODES](line)
    assert is_spread(cluster) and line.tolist() == [*range(NODES), *[7] * (99 - NODES)]


def test_a_word_that_several_nodes_store_has_one_of_their_values(cluster, ops):
    to = np.random.default_rng(1).integers(0, 3000, 96 * 256, np.int32) * 1000
    out = np.zeros(3_000_000, np.uint32)
    ops.scatter[96, 256](to, out)
    stored = set(zip(to.tolist(), (1 << np.arange(len(to)) // 256 % 32).tolist(), strict=True))
    assert is_spread(cluster) and np.array_equal(np.flatnonzero(out), np.unique(to))
    assert {(int(at), int(out[at])) for at in to} <= stored


def test_pointers_stored_in_gm(cluster, ops):
    n = 128 * 1024
    cells, out = cluster.aclrtMalloc(64 * n), np.zeros(n, np.int64)
    ops.link[128, 1024](cells, n)
    ops.follow[128, 1024](cells, out)
    assert is_spread(cluster) and np.array_equal(out, ((np.arange(n) * 7919 + 1) * 7919 + 1) % n)


def test_a_struct_that_is_returned_into_gm(cluster, ops):
    rows, vectors = np.zeros((2, 96 * 4), np.int64)
    rows, vectors = upload(cluster, rows), upload(cluster, vectors)
    ops.build[3, 32](rows, vectors)
    assert download(cluster, rows, 384, np.int64).tolist() == list(range(384))
    assert download(cluster, vectors, 384, np.int64).tolist() == np.arange(96).repeat(4).tolist()


def test_what_the_maths_library_stores(cluster, ops):
    x = np.linspace(1, 99, 96, dtype=np.float32)
    sines, exponents = np.zeros_like(x), np.zeros(96, np.int32)
    ops.split[3, 32](x, sines, exponents)
    assert np.allclose(sines, np.sin(x)) and np.array_equal(exponents, np.frexp(x)[1])


def test_atomics_whose_results_are_unused_are_spread(cluster, ops):
    x = np.random.default_rng(2).integers(1, 1 << 32, 96 * 256, np.uint32)
    out = upload(cluster, np.array([0, 0, 2**32 - 1] + [0] * 1005, np.uint32))
    for _ in range(2):
        ops.tally[96, 256](x, out)
    got = download(cluster, out, 1008, np.uint32)
    assert got[:6].tolist() == [-2 * int(x.sum()) % 2**32, x.max(), x.min(), 0, 0xF0F, 2 * 96 % 11]
    assert is_spread(cluster) and np.array_equal(got[8:], 2 * np.bincount(x % 1000))


def test_float_atomics_round_one_by_one(cluster, ops):
    """There are more than one log holds. Partial sums would get past 2**24 and 2048."""
    total, small = np.array([2**24 - 1000], np.float32), np.zeros(1, np.float16)
    ops.add_ones[2048, 1024](total, small)
    assert is_spread(cluster) and (total[0], small[0]) == (2**24, 2048)


def test_a_block_sees_its_own_atomics(cluster, ops):
    sums, seen = np.zeros(30, np.int32), np.zeros(30, np.int32)
    ops.own_sum[30, 64](sums, seen)
    assert is_spread(cluster) and sums.tolist() == seen.tolist() == [164] * 30


def test_dma_atomics_are_spread(cluster, ops):
    sums = np.arange(64, dtype=np.int32)
    ops.accumulate[40](sums)
    assert is_spread(cluster) and np.array_equal(sums, np.arange(64) + sum(range(40)))


def test_sync_all_is_spread(cluster, ops):
    x = np.arange(48 * 8, dtype=np.int32)
    ops.rotate[48](x, 30)
    assert is_spread(cluster) and np.array_equal(x, np.roll(np.arange(48 * 8), -30 * 8))


def test_blocks_that_poll_see_the_data_behind_the_flag(cluster, ops):
    x = np.zeros((100, 1 << 16), np.int32)
    ops.relay[60, 1](np.zeros(60, np.int32), x)
    assert is_spread(cluster) and x[:60, 0].tolist() == list(range(1, 61))
    with pytest.warns(RuntimeWarning, match="poll memory, and outnumber the device's 64 cores"):
        ops.relay[100, 1](np.zeros(100, np.int32), x)
    assert x[:, 0].tolist() == list(range(1, 101))


@pytest.mark.filterwarnings("ignore:.*one-node:RuntimeWarning")
def test_streams_share_the_devices_cores(cluster, ops):
    resident, flag = upload(cluster, np.zeros(2, np.int32)), upload(cluster, np.zeros(1, np.int32))
    for _ in range(3):
        ops.occupy[40, 1, 0, cluster.aclrtCreateStream()](resident, flag)
    while read(cluster, resident, 1)[0] < 64:
        pass
    cluster.aclrtMemset(flag, 1)
    assert download(cluster, resident, 2).tolist() == [0, 64]


def test_a_store_that_the_optimiser_drops_harms_nothing_else(cluster, ops):
    x = np.arange(200, dtype=np.int32)
    ops.undefined[3, 32](x)
    assert is_spread(cluster) and np.array_equal(x[96:], np.arange(96, 200))


def test_faults_and_deadlocks_are_reported_as_on_one_machine(cluster, ops):
    with pytest.raises(spmd_ascend.AclError, match=r"out-of-bounds.*past the end of x"):
        ops.wild[3, 1](np.zeros(4, np.int32))
    with pytest.warns(RuntimeWarning, match="its blocks meet"), pytest.raises(spmd_ascend.AclError, match="deadlock"):
        ops.rotate[65](np.zeros(65 * 8, np.int32), 1)
    stream = cluster.aclrtCreateStream()
    ops.endless[3, 1, 0, stream]()
    time.sleep(0.2)
    with pytest.warns(RuntimeWarning, match="may drop endless"):
        cluster.aclrtDestroyStreamForce(stream)
    x = np.ones(96, np.int32)
    ops.add[3, 32](x, x, x)
    assert (x == 2).all()


@pytest.mark.parametrize("seed", range(3))
def test_random_copies_and_launches_match_a_model(cluster, ops, seed):
    random, size = np.random.default_rng(seed), 6 * MIB
    models = [np.zeros(size, np.uint8) for _ in range(2)]
    pointers = [upload(cluster, model) for model in models]
    pinned = cluster.aclrtMallocHost(size)

    def place(length):
        start = int(random.choice([0, 2 * MIB, 2 * MIB - 5, random.integers(size)]))
        return int(random.integers(2)), min(start, size - length)

    for _ in range(120):
        length = int(random.choice([1, 9, 4000, 70_000, 2 * MIB, 4 * MIB + 1]))
        (a, at), (b, other), data = place(length), place(length), random.integers(0, 256, length, np.uint8)
        match random.integers(6):
            case 0:
                pinned[:length] = models[a][at : at + length] = data
                cluster.aclrtMemcpy(pointers[a] + at, pinned[:length] if length % 2 else data)
            case 1:
                models[a][at : at + length] = data[0]
                cluster.aclrtMemset(pointers[a] + at, int(data[0]), length)
            case 2:
                models[a][at : at + length] = models[b][other : other + length].copy()
                cluster.aclrtMemcpy(pointers[a] + at, pointers[b] + other, length)
            case 3 if length > 9:
                rows = length // 1000
                models[a][at : at + rows * 1000].reshape(rows, 1000)[:, :7] = data[: rows * 9].reshape(rows, 9)[:, :7]
                cluster.aclrtMemcpy2d(pointers[a] + at, 1000, data, 9, 7, rows)
            case 4 if length > 1:
                words, at = length // 8, at - at % 4
                models[a][at : at + words * 8].view(np.int32)[:] += np.arange(2 * words, dtype=np.int32)
                ops.sweep[2, 1](pointers[a] + at, words)
                cluster.aclrtSynchronizeDevice()
            case _:
                assert np.array_equal(
                    download(cluster, pointers[a] + at, length, np.uint8), models[a][at : at + length]
                )
    for pointer, model in zip(pointers, models, strict=True):
        assert np.array_equal(download(cluster, pointer, size, np.uint8), model)
        cluster.aclrtFree(pointer)


RACY = r"""
__global__ void fill(int* x, int* from_before) {
    x[blockIdx.x * 32 + threadIdx.x] = from_before[0] > 0;
    if (blockIdx.x % 63 == 0 && threadIdx.x == 0) x[64 * 32] = blockIdx.x;  // HERE
}
__global__ void put(int* x) { x[0] = 1; }
int main() {
    aclrtSetDevice(0);
    static int rows[3][5], big[10 << 20];
    int *x = Device<int>(64 * 32 + 1), *y = Device<int>(10 << 20);
    big[(10 << 20) - 1] = 9;
    aclrtMemcpy(y, sizeof big, big, sizeof big, ACL_MEMCPY_HOST_TO_DEVICE);
    aclrtMemcpy(rows[0] + 4, 4, y + (10 << 20) - 1, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    int* z = Device<int>(1);
    put<<<1, 1>>>(z);
    fill<<<64, 32>>>(x, z);
    aclrtSynchronizeDevice();
    aclrtMemcpy2d(rows, 20, x, 128, 8, 3, ACL_MEMCPY_DEVICE_TO_HOST);
    for (auto& row : rows) printf("%d%d%d%d%d ", row[0], row[1], row[2], row[3], row[4]);
    aclrtFree(x);
    aclrtFree(y);
    aclrtFree(z);
}"""


def test_check_finds_a_race_between_nodes(tmp_path):
    done = run(tmp_path, RACY, "--nodes", "2", "--workers", "2", command="check", backend="ray")
    assert (done.status, done.stdout) == (66, "11009 11000 11000 ")
    assert [finding["kind"] for finding in done.report["findings"]] == ["gm-race"]
    assert done.lines_of("gm-race") >= marked(RACY)
    assert "2 launches took" in done.stderr
    assert sharers(done.report["launches"][-1]["blocks_per_node"], 64) == 2


def test_stress_uses_every_node_and_gives_the_same_outcomes():
    racy = kernels("""
__global__ void k(int* x) {
    for (int i = 0; i < 9; ++i) x[0] += blockIdx.x;
}""")
    nodes = set()

    def once(rt):
        x = np.zeros(1, np.int32)
        racy.k[8, 2](x)
        nodes.add(rt.launches[-1]["blocks_per_node"].index(8))
        return int(x[0])

    expected = spmd_ascend.stress(once, 12, backend="local")
    assert len(expected) > 1 and nodes == {0}
    assert spmd_ascend.stress(once, 12, nodes=2, workers=2) == expected and nodes == {0, 1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--nodes", "0"], "nodes is 0, and must be 1 to 16"),
        (["--nodes", "2", "--backend", "local"], "a cluster needs the backend 'ray'"),
        (["--nodes", "2", "--address", "127.0.0.1:1"], "give only one of them"),
        (["--address", "ray://127.0.0.1:10001"], "a Ray Client cannot reach the object store"),
        (["--address", "127.0.0.1:1"], "cannot reach a Ray cluster at 127.0.0.1:1: Connection refused"),
        (["--nodes", "2", "--node-cache", "lots"], "must be a size such as 512M"),
        (["--nodes", "2", "--node-cache", "1M"], "must be at least 16777216 bytes"),
        (["--no-copies"], "settings of a cluster"),
    ],
)
def test_bad_options(tmp_path, words, message):
    command = [*COMMAND, "run", ROOT / "examples/vector_add.asc", "--json", tmp_path / "out.json", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
    assert message in json.loads((tmp_path / "out.json").read_text())["findings"][0]["message"]
