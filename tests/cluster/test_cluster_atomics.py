"""Atomics whose results are used are exact on all nodes, and their launch moves to one node if they are too slow."""

import numpy as np
import pytest
from device_arrays import download, is_spread, upload
from programs import kernels, marked, run, sharers

import spmd_ascend

pytestmark = pytest.mark.full

# A kernel's first thousand atomics are never refused. So a test that stays below that cannot depend on timing.
KERNELS = r"""
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void ticket(int* counter, int* out) {
    out[asc_atomic_add(counter, 1)] += 1;
    if (I == 0) printf("once\n");
}
__global__ void ticket_beside(int* counter, int* out) { out[asc_atomic_add(counter, 1)] += 1; }
__global__ void count(int* counter) { asc_atomic_add(counter, 1); }
__global__ void drain(int* next, int items, int* out) {
    for (int item; (item = asc_atomic_add(next, 1)) < items;) out[item] += item;
}
__global__ void insert(const uint32_t* keys, uint32_t* table, uint32_t* counts, uint32_t slots) {
    for (uint32_t slot = keys[I] % slots;; slot = (slot + 1) % slots) {
        const uint32_t found = asc_atomic_cas(table + slot, 0u, keys[I]);
        if (found != 0 && found != keys[I]) continue;
        asc_atomic_add(counts + slot, 1u);
        return;
    }
}
__global__ void dispatch(const int* expert_of, int* counts, int* tokens, int capacity) {
    tokens[expert_of[I] * capacity + asc_atomic_add(counts + expert_of[I], 1)] = I;
}
__global__ void last_block_sums(int* partial, int* arrived, int* total) {
    partial[blockIdx.x << 16] = blockIdx.x + 1;
    asc_threadfence();
    if (asc_atomic_add(arrived, 1) != gridDim.x - 1) return;
    asc_threadfence();
    for (int block = 0; block < gridDim.x; ++block) *total += partial[block << 16];
}
__global__ void locked_add(int* lock, volatile int* sum) {
    while (asc_atomic_cas(lock, 0, 1) != 0) {}
    asc_threadfence();
    *sum += blockIdx.x;
    asc_threadfence();
    if (blockIdx.x % 2) asc_atomic_exch(lock, 0); else *(volatile int*)lock = 0;
}
__global__ void own_word(int* words, int* seen) {
    int* word = words + blockIdx.x;
    *word = 100;
    seen[3 * blockIdx.x] = asc_atomic_add(word, 1);
    asc_atomic_add(word, 10);
    seen[3 * blockIdx.x + 1] = asc_atomic_add(word, 1);
    seen[3 * blockIdx.x + 2] = *word;
}
__global__ void wide(long* big, float* real, long* found) {
    found[2 * I] = asc_atomic_add(big, 1l << 40) >> 40;
    found[2 * I + 1] = asc_atomic_add(real, 0.5f) * 2;
}
__global__ void meet_in_pairs(volatile int* flags) {
    flags[blockIdx.x] = 1;
    while (blockIdx.x < 64 && !flags[63 - blockIdx.x]) {}
}
__global__ void announce_then_draw(volatile int* flags, int* counter, int* sums, int* starts) {
    if (blockIdx.x == 0) {
        *starts = clock();
        asc_threadfence();
        flags[0] = 1;
    }
    while (!flags[1]) {}
    for (int round = 0; round < 300; ++round) sums[blockIdx.x] += asc_atomic_add(counter, 1);
}
__global__ void answer(volatile int* flags, volatile int* starts, int* seen) {
    while (!flags[0]) {}
    *seen = *starts;
    flags[1] = 1;
    while (!flags[2]) {}
}
__global__ void flood(int* counter, int* out) {
    out[asc_atomic_add(counter, 1)] += 1;  // HERE
    if (I == 0) printf("once\n");
}
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(KERNELS)


@pytest.fixture(scope="module")
def cluster():
    with spmd_ascend.Runtime(nodes=2, workers=2, timeout=120) as runtime:
        yield runtime


def zeros(count, dtype=np.int32):
    return np.zeros(count, dtype)


def test_tickets(cluster, ops, capsys):
    counter, out = zeros(1), zeros(2 * 160)
    for _ in range(2):
        ops.ticket[20, 8](counter, out)
        assert is_spread(cluster)
    assert counter == 320 and (out == 1).all() and capsys.readouterr().out == "once\n" * 2


def test_a_work_queue(cluster, ops):
    taken, out = zeros(1), zeros(300)
    ops.drain[16, 1](taken, 300, out)
    assert is_spread(cluster) and taken == 316 and np.array_equal(out, np.arange(300))


def test_a_hash_table(cluster, ops):
    keys = np.random.default_rng(3).integers(1, 200, 256, np.uint32) * np.uint32(7919)
    table, counts = zeros(401, np.uint32), zeros(401, np.uint32)
    ops.insert[16, 16](keys, table, counts, 401)
    assert is_spread(cluster)
    assert sorted(zip(table[table > 0], counts[table > 0], strict=True)) == list(
        zip(*np.unique(keys, return_counts=True), strict=True)
    )


def test_dispatch_to_experts(cluster, ops):
    """The counts have more words than the driver keeps apart, and start in a bundle."""
    expert_of = np.random.default_rng(4).integers(0, 300, 768, np.int32)
    counts, tokens = zeros(1 << 14), np.full((300, 16), -1, np.int32)
    ops.dispatch[24, 32](expert_of, counts, tokens, 16)
    assert is_spread(cluster) and np.array_equal(counts, np.bincount(expert_of, minlength=len(counts)))
    for expert, row in enumerate(tokens):
        assert sorted(row[: counts[expert]]) == np.flatnonzero(expert_of == expert).tolist()


def test_a_fence_and_a_ticket_hand_data_to_the_last_block(cluster, ops):
    total = zeros(1)
    ops.last_block_sums[100, 1](zeros(100 << 16), zeros(1), total)
    assert is_spread(cluster) and total == 5050


@pytest.mark.filterwarnings("ignore:.*one-node:RuntimeWarning")
def test_a_lock(cluster, ops):
    lock, total = zeros(1), zeros(1)
    ops.locked_add[6, 1](lock, total)
    assert (lock, total) == (0, 15)


def test_a_result_follows_the_threads_own_stores_and_atomics(cluster, ops):
    words, seen = zeros(30), zeros((30, 3))
    ops.own_word[30, 1](words, seen)
    assert is_spread(cluster) and (words == 112).all() and (seen == [100, 111, 112]).all()


def test_other_types(cluster, ops):
    big, real, found = zeros(1, np.int64), zeros(1, np.float32), zeros((64, 2), np.int64)
    ops.wide[8, 8](big, real, found)
    assert is_spread(cluster) and (big, real) == (64 << 40, 32) and (np.arange(64) == np.sort(found, 0).T).all()


@pytest.mark.filterwarnings("ignore:.*one-node:RuntimeWarning")
def test_tickets_stay_distinct_beside_other_launches_on_the_same_word(cluster, ops):
    """The tickets get too frequent on the way, so the launches take every form."""
    word, tickets = upload(cluster, zeros(1)), upload(cluster, zeros(30 * 320))
    streams = [cluster.aclrtCreateStream() for _ in range(3)]
    for _ in range(10):
        ops.ticket_beside[20, 16, 0, streams[0]](word, tickets)
        ops.ticket_beside[20, 16, 0, streams[1]](word, tickets)
        ops.count[20, 16, 0, streams[2]](word)
    assert download(cluster, word, 1) == 30 * 320
    assert np.bincount(download(cluster, tickets, 30 * 320)).tolist() == [3200, 6400]


def test_a_launch_with_frequent_atomics_moves_to_one_node_and_says_so_once(cluster, ops, capsys):
    counter, out = zeros(1), zeros(2 << 20)
    with pytest.warns(RuntimeWarning, match=r"flood runs on one node, as .* asc_atomic_add") as caught:
        for _ in range(2):
            ops.flood[1024, 1024](counter, out)
            assert sorted(cluster.launches[-1]["blocks_per_node"]) == [0, 1024]
    assert [warning.lineno for warning in caught] == list(marked(KERNELS))
    assert (out == 1).all() and capsys.readouterr().out == "once\n" * 2


def test_a_launch_whose_writes_another_has_used_is_not_moved(cluster, ops):
    """It would start again, and write another time than the one that the other launch has read."""
    flags, counter, sums, start, seen = (upload(cluster, zeros(8)) for _ in range(5))
    first, second = cluster.aclrtCreateStream(), cluster.aclrtCreateStream()
    ops.announce_then_draw[8, 1, 0, first](flags, counter, sums, start)
    ops.answer[1, 1, 0, second](flags, start, seen)
    cluster.aclrtSynchronizeStream(first)
    assert is_spread(cluster)
    cluster.aclrtMemset(flags + 8, 1, 4)
    assert download(cluster, seen, 1) == download(cluster, start, 1) and download(cluster, counter, 1) == 2400


def test_a_launch_on_one_node_uses_all_its_workers(cluster, ops):
    """Its blocks poll, and outnumber the device's cores. The first 64 wait for each other, so each worker holds 32."""
    with pytest.warns(RuntimeWarning, match="meet_in_pairs runs on one node"):
        ops.meet_in_pairs[100, 1](zeros(100))
    assert np.count_nonzero(cluster.launches[-1]["blocks_per_worker"]) == 2


TICKETS_UNDER_CHECK = r"""
__global__ void draw(int* counter, int* out) {
    const int ticket = asc_atomic_add(counter, 1);
    out[ticket == 63 ? 0 : ticket] = ticket;  // HERE
}
int main() {
    aclrtSetDevice(0);
    int *counter = Device<int>(1), *out = Device<int>(64);
    aclrtMemset(counter, 4, 0, 4);
    draw<<<64, 1>>>(counter, out);
    aclrtSynchronizeDevice();
    aclrtFree(counter);
    aclrtFree(out);
}"""


def test_check_spreads_tickets_and_finds_their_race(tmp_path):
    done = run(tmp_path, TICKETS_UNDER_CHECK, "--nodes", "2", "--workers", "1", command="check", backend="ray")
    assert [finding["kind"] for finding in done.report["findings"]] == ["gm-race"] and not done.report["warnings"]
    assert done.lines_of("gm-race") >= marked(TICKETS_UNDER_CHECK)
    assert sharers(done.report["launches"][-1]["blocks_per_node"], 64) == 2
