"""Each expected count is worked out in the comment beside it. A guilty line ends in `// NAME`."""

import itertools
import json
import os
import subprocess
from collections import Counter, defaultdict

import pytest
from programs import COMMAND, HEADERS, run

WARPS = """
struct Bytes { uint8_t r, g, b, a; };
struct alignas(4) Word { uint8_t r, g, b, a; };

__global__ void coalescing(const float* in, float* out, const Bytes* bytes, const Word* words) {
    const int t = threadIdx.x;
    float sum = in[t];  // DENSE
    sum += in[t + 1];  // SHIFTED
    sum += in[t * 32];  // STRIDED
    sum += in[7];  // SAME
    sum += asc_ldcg(in + t);  // UNCACHED
    const Bytes b = bytes[t];  // NARROW
    const Word w = words[t];  // WIDE
    out[t * 2] = sum + b.r + w.r;  // HALF
}

__global__ void banks(float* out) {
    __ubuf__ float tile[32][32], padded[32][34];
    const int t = threadIdx.x;
    for (int row = 0; row < 32; ++row) tile[row][t] = padded[row][t] = row;  // ROWS
    asc_syncthreads();
    float sum = tile[t][0];  // COLUMN
    sum += padded[t][0];  // PADDED
    sum += tile[0][0];  // BROADCAST
    out[t] = sum;
}

__global__ void diverging(int* out) {
    const int t = threadIdx.x;
    int n = 0;
    if (t < 32) ++n;  // BY_WARP
    if (t % 4 == 0) {  // BY_LANE
        out[t] = 1;  // SOME
    }
    for (int i = 0; i < t % 3; ++i) ++n;  // LOOP
    switch (t % 2) { case 0: case 1: ++n; break; default: --n; }  // ONE_CASE
    switch (t % 2) { case 0: ++n; break; default: --n; }  // TWO_CASES
    out[t] = n;  // JOINED
}

__global__ void sweeps(const float* in, float* out, int lines) {
    float sum = 0;
    for (int i = 0; i < 2 * lines; ++i) sum += in[i % lines * 32 + threadIdx.x];  // SWEEP
    out[threadIdx.x] = sum;
}

__global__ void refreshed(float* in) {
    float sum = in[0];
    sum += in[0];  // KEPT
    asc_dcci_entire(in);
    sum += in[0];  // DROPPED
    in[64] = sum;
}

__global__ void atomics(int* counts) {
    __ubuf__ int bins[8];
    if (threadIdx.x < 8) bins[threadIdx.x] = 0;
    asc_syncthreads();
    asc_atomic_add(&bins[threadIdx.x % 8], 1);  // BINS
    asc_atomic_add(counts, 1);  // HOT
    asc_atomic_add(counts + 32 + threadIdx.x, 1);  // APART
}

__global__ void uneven(float* out) { out[blockIdx.x * 32 + threadIdx.x] = 1; }

template <int N> __aicore__ inline void hold(float* data, int rounds) {
    float kept[N];
    _Pragma("unroll") for (int i = 0; i < N; ++i) kept[i] = data[threadIdx.x + 32 * i];
    for (int round = 0; round < rounds; ++round) {
        _Pragma("unroll") for (int i = 0; i < N; ++i) kept[i] = kept[i] * kept[(i + 1) % N] + 1;
    }
    _Pragma("unroll") for (int i = 0; i < N; ++i) data[threadIdx.x + 32 * i] = kept[i];
}
__global__ void cramped(float* data, int rounds) { hold<36>(data, rounds); }  // CRAMPED
__global__ __launch_bounds__(256) void roomy(float* data, int rounds) { hold<36>(data, rounds); }

__global__ void stacked(int* data, int count) {  // STACKED
    int table[300];
    for (int i = 0; i < count; ++i) table[i] = data[i];
    data[0] = table[count / 2];
}

int main() {
    aclrtSetDevice(0);
    float *in = Device<float>(1 << 16), *out = Device<float>(1 << 16);
    aclrtMemset(in, 4 << 16, 0, 4 << 16);
    coalescing<<<1, 64, 0, nullptr>>>(in, out, (Bytes*)(in + 4096), (Word*)(in + 8192));
    banks<<<1, 32, 0, nullptr>>>(out);
    diverging<<<1, 64, 0, nullptr>>>((int*)out);
    sweeps<<<1, 32, 0, nullptr>>>(in, out, 300);
    sweeps<<<1, 32, 216 * 1024, nullptr>>>(in, out, 300);
    refreshed<<<1, 1, 0, nullptr>>>(in);
    atomics<<<3, 64, 0, nullptr>>>((int*)out);
    for (int i = 0; i < 2; ++i) uneven<<<65, 32, 0, nullptr>>>(out);
    cramped<<<1, 32, 0, nullptr>>>(in, 2);
    roomy<<<1, 32, 0, nullptr>>>(in, 2);
    stacked<<<1, 1, 0, nullptr>>>((int*)in, 10);
    aclrtSynchronizeDevice();
    printf("done\\n");
    return 3;
}
"""

PIPES = """
__global__ __vector__ void staged(float* in, float* out) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    TBuf<TPosition::VECCALC> spare;
    pipe.InitBuffer(queue, 1, 4096);
    pipe.InitBuffer(spare, 4096);
    LocalTensor<float> x = queue.AllocTensor<float>(), y = spare.Get<float>();
    asc_prof_start();
    TRACE_START(PIPE_MTE2, TraceId::USER_DEFINE_1);
    DataCopy(x, Gm(in), 1024);  // IN
    TRACE_STOP(PIPE_MTE2, TraceId::USER_DEFINE_1);
    queue.EnQue(x);
    x = queue.DeQue<float>();
    Add(y, x, x, 100);  // TAIL
    Adds(y, x, 1.0f, 16, 3, {1, 1, 8, 8});  // MASKED
    Adds(y, x, 1.0f, 64, 1, {1, 16, 8, 8});  // READ_APART
    Adds(y, x, 1.0f, 64, 1, {8, 1, 8, 8});  // WRITTEN_APART
    asc_mark_stamp<PIPE_V>(7);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out)[GetBlockIdx() * 1024], y, {4, 2, 1, 3});  // OUT
    queue.FreeTensor(x);
    asc_prof_stop();
}

__global__ __mix__(0, 1) void meeting(float* in) {
    float sum = 0;
    for (int i = 0; i < 10 * GetBlockIdx(); ++i) sum += in[i];  // SCALAR
    SyncAll();
    in[1024 + 16 * GetBlockIdx()] = sum;
}

#ifndef OLDER_CHIP
__simd_vf__ void in_registers(__ubuf__ float* data, uint32_t count) {
    Reg::RegTensor<float> x;
    Reg::RegTensor<int32_t> indices;
    for (uint16_t i = 0; i < 2; ++i) {
        Reg::MaskReg mask = Reg::UpdateMask<float>(count);
        Reg::LoadAlign(x, data + 64 * i);  // LOADED
        Reg::StoreAlign(data + 64 * i, x, mask);  // STORED
    }
    Reg::MaskReg some = Reg::CreateMask<float, Reg::MaskPattern::VL8>();
    Reg::Arange(indices, 0);
    Reg::Muls(indices, indices, 64, some);
    Reg::Gather(x, data, (Reg::RegTensor<uint32_t>&)indices, some);  // GATHERED
}

__simt_vf__ __launch_bounds__(2048) void in_threads(__ubuf__ float* data, __gm__ float* out) {
    out[threadIdx.x] = data[threadIdx.x];  // THREADS
}

__global__ __vector__ void hybrid(float* out) {
    __ubuf__ float data[1024];
    asc_vf_call<in_registers>(data, 100);
    asc_vf_call<in_threads>(dim3(96), data, out);
}
#endif

__global__ __vector__ void accumulated(float* out) {
    Duplicate(Ub<float>(0), 1.0f, 64);
    Order<HardEvent::V_MTE3>();
    SetAtomicAdd<float>();
    DataCopy(Gm(out), Ub<float>(0), 64);
    SetAtomicNone();
}

int main() {
    aclrtSetDevice(0);
    aclrtStream first, second;
    aclrtEvent event;
    aclrtCreateStream(&first), aclrtCreateStream(&second), aclrtCreateEvent(&event);
    float *in = Device<float>(4096), *out = Device<float>(4096);
    aclrtMemsetAsync(in, 16384, 0, 16384, first);
    staged<<<2, 0, first>>>(in, out);
    aclrtRecordEvent(event, first);
    aclrtStreamWaitEvent(second, event);
    meeting<<<3, 0, second>>>(in);
#ifndef OLDER_CHIP
    hybrid<<<1, 1000, second>>>(out);
#endif
    aclrtSynchronizeStream(second);
    accumulated<<<200, 0, nullptr>>>(out);
    return aclrtSynchronizeDevice();
}
"""

ENDLESS = """
__global__ __vector__ void many(float* in, int copies) {
    for (int i = 0; i < copies; ++i) DataCopy(Ub<float>(0), Gm(in), 8);  // MANY
}

__global__ void stuck(volatile int* flag) {
    while (flag[threadIdx.x] == 0) {}  // STUCK
}

__global__ void relay(volatile int* turn) {
    if (threadIdx.x % 32 != 0) return;
    const int own = (gridDim.x - 1 - blockIdx.x) * 2 + 1 - threadIdx.x / 32;
    while (*turn != own) {}
    *turn = own + 1;
}

int main(int count, char**) {
    aclrtSetDevice(0);
    float* in = Device<float>(64);
    aclrtMemset(in, 256, 0, 256);
    if (count == 2) stuck<<<1, 64, 0, nullptr>>>((int*)in);
    if (count == 3) relay<<<8, 64, 0, nullptr>>>((int*)in);
    for (int i = 0; count == 1 && i < 5; ++i) many<<<2000, 0, nullptr>>>(in, 40);
    return aclrtSynchronizeDevice() != 0;
}
"""


class Profile:
    def __init__(self, folder, text, *words, **options):
        self.run = run(folder, text, "--trace", "trace.json", *words, command="profile", **options)
        assert "profile" in self.run.report, self.run.stderr
        self.kernels, self.trace = self.run.report["profile"], json.loads((folder / "trace.json").read_text())
        self.numbers = {line.rpartition("// ")[2]: i for i, line in enumerate((HEADERS + text).splitlines(), 1)}

    def of(self, name):
        (kernel,) = [kernel for kernel in self.kernels if kernel["kernel"] == name]
        return kernel

    def at(self, mark, kind, *fields):
        """A tuple for each kernel and shape that has the line."""
        lines = [line for kernel in self.kernels for line in kernel["lines"] if line["line"] == self.numbers[mark]]
        found = [tuple(line[field] for field in fields) for line in lines if line["kind"] == kind]
        return found[0] if len(found) == 1 else found

    def tracks(self):
        """The slices and instants of each process and thread, by their names."""
        events, tracks = self.trace["traceEvents"], defaultdict(list)
        processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
        threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
        for event in events:
            if event["ph"] in "Xi":
                tracks[processes[event["pid"]], threads[event["tid"]]].append(event)
        return tracks


@pytest.fixture(scope="module")
def warps_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("warps")


@pytest.fixture(scope="module")
def warps(warps_folder):
    return Profile(warps_folder, WARPS)


@pytest.fixture(scope="module")
def pipes_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pipes")


@pytest.fixture(scope="module")
def pipes(pipes_folder):
    return Profile(pipes_folder, PIPES)


def test_output_and_status_are_the_programs_own(warps):
    assert (warps.run.status, warps.run.stdout) == (3, "done\n")
    text = " ".join(warps.run.stderr.split())
    assert "profile of uneven (op.asc:" in text and "the sum of 2 launches of 65 blocks of 32 threads" in text
    assert f"load 2 256 64 3% 5% op.asc:{warps.numbers['STRIDED']} | sum += in[t * 32];" in text
    assert "DCache hits (est.)" in text and text.count("cycle") == 1 and "say nothing of a device's cycles" in text


def test_coalescing(warps):
    def lines(mark, kind="gm_load"):
        return warps.at(mark, kind, "requests", "bytes", "lines", "extra_lines")

    assert lines("DENSE") == (2, 256, 2, 0)  # two warps, of one line each
    assert lines("SHIFTED") == (2, 256, 4, 2)
    assert lines("STRIDED") == (2, 256, 64, 62)
    assert lines("SAME") == (2, 8, 2, 0)
    assert lines("NARROW") == (8, 256, 8, 0)  # four loads of a byte
    assert lines("WIDE") == (2, 256, 2, 0)
    assert lines("HALF", "gm_store") == (2, 256, 4, 2)


def test_the_dcache_has_the_size_that_is_left(warps):
    def hits(mark):
        return warps.at(mark, "gm_load", "dcache_hits", "dcache_misses")

    assert hits("DENSE") == (0, 2)
    assert hits("SHIFTED") == (3, 1)  # lines 0 and 1, then 1 and 2
    assert hits("STRIDED") == (3, 61)
    assert hits("UNCACHED") == (0, 0)
    assert (hits("KEPT"), hits("DROPPED")) == ((1, 0), (0, 1))
    assert hits("SWEEP") == [(300, 300), (0, 600)]  # 300 lines fit in 1,024, and evict each other from 256
    assert [kernel["ub"] for kernel in warps.kernels if kernel["kernel"] == "sweeps"] == [
        {"static": 0, "dynamic": 0, "reserved": 8192, "dcache": 128 << 10, "unused": 120 << 10},
        {"static": 0, "dynamic": 216 << 10, "reserved": 8192, "dcache": 32 << 10, "unused": 0},
    ]


def test_bank_conflicts_of_warps(warps):
    def passes(mark, kind="ub_load"):
        return warps.at(mark, kind, "requests", "passes", "bank_conflicts")

    assert warps.of("banks")["ub"]["static"] == 4 * 32 * (32 + 34)
    assert passes("ROWS", "ub_store") == (64, 64, 0)
    assert passes("COLUMN") == (1, 16, 15)  # rows of 128 bytes alternate between two subbanks
    assert passes("PADDED") == passes("BROADCAST") == (1, 1, 0)


def test_divergence(warps):
    def branch(mark):
        return warps.at(mark, "branch", "executions", "divergent", "lanes")

    assert branch("BY_WARP") == branch("ONE_CASE") == (2, 0, 64)
    assert branch("BY_LANE") == branch("TWO_CASES") == (2, 2, 64)
    assert branch("LOOP") == (6, 4, 64 + 42 + 21)  # the third test is by lanes that all leave
    assert warps.at("SOME", "gm_store", "requests", "lanes") == (2, 16)
    assert warps.at("JOINED", "gm_store", "requests", "lanes") == (2, 64)


def test_atomic_contention(warps):
    fields = "requests", "updates", "turns"
    assert warps.at("BINS", "ub_atomic", *fields) == (6, 192, 6 * 4)
    assert warps.at("HOT", "gm_atomic", *fields) == (6, 192, 192)
    assert warps.at("APART", "gm_atomic", *fields) == (6, 192, 6)
    assert warps.of("atomics")["hottest_sector_updates"] == 192


def test_waves_and_balance(warps):
    uneven = warps.of("uneven")
    assert (uneven["launches"], uneven["blocks"], uneven["waves"], uneven["ticks"]) == (2, 65, 2, 4)
    assert uneven["work_per_core"] == [4] + [2] * 63  # a block stores one line
    assert "2 waves; the last uses 1 of 64 cores" in warps.run.stderr


def test_registers_and_stack(warps):
    (cramped,), (roomy,), (stacked,), (small,) = (
        warps.of(name)["registers"] for name in ("cramped", "roomy", "stacked", "uneven")
    )
    assert (cramped["allowed"], roomy["allowed"]) == (32, 127)
    assert 36 < cramped["estimated"] == roomy["estimated"] <= 64 and small["estimated"] <= 8
    assert (stacked["estimated_stack_bytes"], cramped["estimated_stack_bytes"]) == (1200, 0)
    spill, stack = warps.run.report["warnings"]
    assert (spill["kind"], spill["locations"][-1]["line"]) == ("register-spill", warps.numbers["CRAMPED"])
    assert "estimated" in spill["message"] and "__launch_bounds__(512) allows 64" in spill["details"][-1]
    assert (stack["kind"], stack["locations"][0]["line"]) == ("simt-stack", warps.numbers["STACKED"])


def test_pipes_and_lanes(pipes):
    def vector(mark):
        return pipes.at(mark, "vector", "bytes_read", "bytes_written", "lanes", "lane_slots", "bank_conflicts")

    assert pipes.run.status == 0
    assert pipes.of("staged")["ub"] == {
        "static": 0,
        "dynamic": 8192,
        "reserved": 8192,
        "dcache": 0,
        "unused": 240 << 10,
    }
    assert pipes.at("IN", "copy_in", "api", "instructions", "bytes") == ("DataCopy", 2, 2 * 4096)  # two blocks
    assert pipes.at("OUT", "copy_out", "instructions", "bytes") == (2, 2 * 4 * 64)  # the gaps are not moved
    assert vector("TAIL") == (2 * 800, 2 * 400, 2 * 100, 2 * 128, 0)
    assert vector("MASKED") == (2 * 192, 2 * 192, 2 * 48, 2 * 192, 0)
    assert vector("READ_APART")[-1] == vector("WRITTEN_APART")[-1] == 2 * 7  # eight blocks in one bank, or one group
    assert pipes.at("SCALAR", "scalar_gm", "accesses", "bytes_read") == (30, 120)
    accumulated = pipes.of("accumulated")
    assert (accumulated["hottest_sector_updates"], accumulated["ticks"]) == (200, 4 * 4)  # four waves of four ticks


@pytest.mark.full
def test_the_older_chip_has_other_banks(tmp_path):
    older = Profile(tmp_path, PIPES, "--device", "ascend910b", "-DOLDER_CHIP")
    assert older.at("READ_APART", "vector", "bank_conflicts") == (2 * 7,)
    assert older.at("WRITTEN_APART", "vector", "bank_conflicts") == (2 * 3,)  # of 16 groups, they alternate between two
    assert (older.of("staged")["cores"], sum(older.of("staged")["ub"].values())) == (48, 192 << 10)


def test_vector_functions(pipes):
    assert pipes.at("LOADED", "register_load", "transfers", "bytes") == (2, 512)
    assert pipes.at("STORED", "register_store", "bytes", "lanes", "lane_slots") == (400, 100, 128)
    assert pipes.at("GATHERED", "register_indexed", "bytes_read", "lanes", "lane_slots", "bank_conflicts") == (
        32,
        8,
        64,
        7,
    )
    assert pipes.at("THREADS", "ub_load", "requests") == pipes.at("THREADS", "gm_store", "requests") == (3,)
    hybrid = pipes.of("hybrid")
    assert (hybrid["ub"]["static"], hybrid["ub"]["dynamic"], hybrid["ub"]["dcache"]) == (4096, 1000, 128 << 10)
    assert [(estimate["function"], estimate["allowed"]) for estimate in hybrid["registers"]] == [("in_threads", 16)]


def test_the_times_in_the_trace(pipes):
    tracks = pipes.tracks()

    def times(process, track, origin):
        return [(event["name"], event["ts"] - origin["ts"], event.get("dur")) for event in tracks[process, track]]

    (memset, staged, record), (wait, meeting, hybrid) = tracks["streams", "stream 1"], tracks["streams", "stream 2"]
    assert (memset["dur"], staged["name"], staged["ts"]) == (16384 // 256, "staged", memset["ts"] + 64)
    assert meeting["ts"] == wait["ts"] + wait["dur"] == record["ts"] + 2
    assert [track for process, track in tracks if process == "host"] == ["thread 0"]
    last_call = next(event for event in tracks["host", "thread 0"] if event["name"] == "aclrtSynchronizeStream")
    assert last_call["ts"] + last_call["dur"] == hybrid["ts"] + hybrid["dur"] + 1

    core = "core 1 for stream 1"
    assert times(core, "MTE2", staged) == [("DataCopy", 0, 16), ("EnQue", 16, 1)]
    assert times(core, "V", staged)[:5] == [
        ("DeQue", 0, 18),
        ("Add", 18, 2),
        ("Adds", 20, 3),
        ("Adds", 23, 8),
        ("Adds", 31, 8),
    ]
    assert times(core, "MTE3", staged) == [("WaitFlag", 0, 41), ("DataCopy", 41, 1)]
    assert times(core, "blocks", staged) == [("block 1", 0, 42)]
    assert times(core, "trace 1 on MTE2", staged) == [("trace 1 on MTE2", 0, 16)]
    assert times(core, "stamps on V", staged) == [("stamp 7", 39, None)]
    assert len(tracks[core, "asc_prof"]) == 1

    # Block 2 reads for 20 ticks, and arrives in one more.
    core = "core 0 for stream 2"
    assert times(core, "S", meeting) == [("SyncAll", 0, 1), ("SyncAll", 1, 21), ("scalar accesses", 22, 1)]
    assert times(core, "V", hybrid) == [("in_registers", 0, 4 + 8), ("in_threads", 12, 3 + 3)]


def test_slices_do_not_overlap_and_arrows_join_them(pipes):
    slices = {}
    for (process, _), track in pipes.tracks().items():
        ordered = sorted((event for event in track if event["ph"] == "X"), key=lambda event: event["ts"])
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(ordered))
        slices[track[0]["tid"]] = process, ordered

    def around(end):
        process, track = slices[end["tid"]]
        (found,) = [event for event in track if event["ts"] < end["ts"] < event["ts"] + event["dur"]]
        return process.split(" for ")[0], found["name"]

    starts, ends = ({event["id"]: event for event in pipes.trace["traceEvents"] if event["ph"] == ph} for ph in "sf")
    assert starts.keys() == ends.keys() and all(starts[key]["ts"] < ends[key]["ts"] for key in starts)
    arrows = {(*around(starts[key]), *around(ends[key])) for key in starts}
    for arrow in [
        ("host", "launch", "streams", "staged"),
        ("streams", "aclrtRecordEvent", "streams", "aclrtStreamWaitEvent"),
        ("streams", "hybrid", "host", "aclrtSynchronizeStream"),
        ("core 0", "EnQue", "core 0", "DeQue"),
        ("core 1", "SetFlag", "core 1", "WaitFlag"),
        ("core 2", "SyncAll", "core 0", "SyncAll"),
    ]:
        assert arrow in arrows


@pytest.mark.full
def test_all_is_the_same_again_with_more_workers(pipes, pipes_folder):
    other = Profile(pipes_folder, PIPES, "--workers", "3")
    assert (other.kernels, other.trace, other.run.stderr) == (pipes.kernels, pipes.trace, pipes.run.stderr)


@pytest.mark.full
def test_a_seed_that_defers_pipes_and_mixes_blocks_changes_no_count_or_time(pipes, pipes_folder):
    assert Profile(pipes_folder, PIPES, "--seed", "5").kernels == pipes.kernels


@pytest.mark.full
def test_a_seed_changes_no_count_of_threads_but_the_hits(warps, warps_folder):
    def without_hits(profile):
        lines = [line for kernel in profile.kernels for line in kernel["lines"]]
        return [{name: value for name, value in line.items() if not name.startswith("dcache")} for line in lines]

    assert without_hits(Profile(warps_folder, WARPS, "--seed", "5")) == without_hits(warps)


@pytest.mark.full
def test_a_cluster_gives_the_same_counts(warps, warps_folder):
    on_nodes = Profile(warps_folder, WARPS, "--nodes", "2", "--workers", "1", backend="ray")
    for kernel, expected in zip(on_nodes.kernels, warps.kernels, strict=True):
        assert (kernel["lines"], kernel["ticks"]) == (expected["lines"], expected["ticks"])


@pytest.mark.full
def test_a_large_run_has_all_its_counts_and_a_bounded_trace(tmp_path_factory):
    large = Profile(tmp_path_factory.getbasetemp(), ENDLESS)
    assert large.at("MANY", "copy_in", "instructions") == (5 * 2000 * 40,)
    kinds = Counter(event["cat"] for event in large.trace["traceEvents"] if event["ph"] == "X")
    assert (kinds["task"], kinds["block"], kinds["instruction"]) == (5, 2 * 1024, 2 * 32768)  # a third would not fit
    left_out = 5 * 2000 * 41 - 2 * (1024 + 32768)
    assert large.trace["otherData"]["left_out"] == left_out and f"leaves out {left_out} later" in large.run.stderr


@pytest.mark.full
def test_polling_ends_and_deadlocks_are_still_found(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    relays = [Profile(folder, ENDLESS, "--", "a", "b") for _ in range(2)]
    assert relays[0].run.status == 0 and relays[0].kernels == relays[1].kernels
    stuck = Profile(folder, ENDLESS, "--", "a")
    assert stuck.numbers["STUCK"] in stuck.run.lines_of("deadlock")
    assert stuck.of("stuck")["failed_launches"] == 1 and "1 did not finish" in stuck.run.stderr
    assert stuck.of("stuck")["ticks"] >= stuck.at("STUCK", "gm_load", "lines")[0] > 0


@pytest.mark.full
def test_an_executable_that_is_run_by_itself(pipes, tmp_path):
    (tmp_path / "op.asc").write_text(HEADERS + PIPES)
    subprocess.run([*COMMAND, "cc", "--npu-arch=dav-3510", "op.asc", "-o", "demo"], cwd=tmp_path, check=True)
    environment = os.environ | {"SPMD_ASCEND": "profile --backend local --json out.json"}
    done = subprocess.run(["./demo"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "") and "profile of staged (op.asc:" in done.stderr
    kernels = json.loads((tmp_path / "out.json").read_text())["profile"]
    assert [kernel["totals"] for kernel in kernels] == [kernel["totals"] for kernel in pipes.kernels]


@pytest.mark.full
@pytest.mark.parametrize(
    ("trace", "why"),
    [("no/t.json", "No such file"), ("op.asc", "one of the inputs"), ("report.json", "--json names it too")],
)
def test_a_trace_that_cannot_be_written_is_refused_first(tmp_path, trace, why):
    (tmp_path / "op.asc").write_text("int main() {}")
    done = subprocess.run(
        [*COMMAND, "profile", "op.asc", "--json", "report.json", "--trace", trace],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and f" {trace}" in done.stderr and why in done.stderr
    assert (tmp_path / "op.asc").read_text() == "int main() {}"
