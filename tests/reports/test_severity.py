"""A race is low if, and only if, both its sides have stored the same bytes."""

import contextlib

import numpy as np
import pytest
from programs import Batch

import spmd_ascend

WORDS = 4096
PRELUDE = """
struct alignas(16) Four { int a, b, c, d; };
__aicore__ inline void Meet(int* arrived) { asc_atomic_add(arrived, 1); while (*(volatile int*)arrived < 3) {} }
"""
SEND = """
__aicore__ inline void Send(int* to, int first, int step, uint32_t offset = 0) {
    LocalTensor<int> tile = Ub<int>(offset);
    for (int i = 0; i < 16; ++i) tile.SetValue(i, first + step * i);
    Order<HardEvent::S_MTE3>();
    DataCopy(Gm(to), tile, 16);
}
"""
THREADS = "__global__ void k(int* x) {{ const int t = threadIdx.x, b = blockIdx.x; {} }}"
CORES = "__global__ __mix__(0, 1) void k(int* x) {{ const int b = GetBlockIdx(); {} }}"

# Each has the kind of its race, and then the kernel. They run in 3 blocks, of 64 threads if they have threads.
LOW = {
    "one constant": ("gm-race", THREADS.format("x[0] = 7;")),
    "two lines": ("gm-race", THREADS.format("if (t) return;\n if (b) x[0] = 7;\n else x[0] = 7;")),
    "two widths": ("gm-race", THREADS.format("if (t) return;\n if (b) x[0] = 0x0102;\n else ((char*)x)[1] = 1;")),
    "volatile": ("gm-race", THREADS.format("*(volatile int*)x = 7;")),
    "each block computes all": ("gm-race", THREADS.format("x[t] = t * t;")),
    "bytes": ("gm-race", THREADS.format("((char*)x)[t + 3] = t;")),
    "doubles words": ("gm-race", THREADS.format("((long*)x)[t] = -t;")),
    "floats": ("gm-race", THREADS.format("((float*)x)[t] = t * 0.5f;")),
    "scattered": ("gm-race", THREADS.format("for (int i = t; i < 999; i += 64) x[i * 37 % 4096] = i;")),
    "a clamped index": ("gm-race", THREADS.format("int i = min(b * 64 + t, 150); x[i] = i * 3;")),
    "one value for each block": ("gm-race", THREADS.format("x[b] = b + 5;")),
    "structs": ("gm-race", THREADS.format("((Four*)x)[t] = Four{t, 1, 2, -t};")),
    "memset": ("gm-race", THREADS.format("__builtin_memset((char*)x + 1, 3, 41);")),
    "a flag in UB": ("ub-race", THREADS.format("__ubuf__ int s[1]; s[0] = b;")),
    "UB in each round": (
        "ub-race",
        THREADS.format("__ubuf__ int s[8]; for (int r = 0; r < 3; ++r) { s[t % 8] = t % 8 + r; asc_syncthreads(); }"),
    ),
    "UB of blocks that take turns": (
        "ub-race",
        THREADS.format("__ubuf__ int s[1]; s[0] = b; if (t == 0) Meet(x); asc_syncthreads();"),
    ),
    "tiles that overlap": ("gm-race", CORES.format("Send(x + 5 * b, 5 * b, 1);")),
    "copies of one pipe": ("pipe-race", CORES.format("x += 64 * b; Send(x, 0, 1); Send(x + 8, 8, 1, 4096);")),
    "the scalar unit": ("gm-race", CORES.format("Gm(x).SetValue(0, 9);")),
    "past the cache": ("gm-race", CORES.format("WriteGmByPassDCache(x, 9);")),
    "a flag in UB that is cleared and read": (
        "ub-race",
        THREADS.format(
            "__ubuf__ int s[1]; if (!t) s[0] = 0; asc_syncthreads(); s[0] = 1; asc_syncthreads(); x[64 * b + t] = *s;"
        ),
    ),
    "blocks that meet later": ("gm-race", CORES.format("Send(x, 0, 0); SyncAll();")),
}
HIGH = {
    "a lost update": ("gm-race", THREADS.format("if (t == 0) x[0] += 1;")),
    "a value that is read": ("gm-race", THREADS.format("if (t) return; if (b) x[0] = 0; else x[9] = x[0];")),
    "each block its own": ("gm-race", THREADS.format("x[0] = b;")),
    "the mean comes last": ("gm-race", THREADS.format("if (t == 0) x[0] = b == 2 ? 1 : 2 * b;")),
    "two constants": ("gm-race", THREADS.format("if (t) return;\n if (b) x[0] = 7;\n else x[0] = 8;")),
    "one element of many": ("gm-race", THREADS.format("x[t] = t + (b == 1 && t == 40);")),
    "the signs of zeros": ("gm-race", THREADS.format("((float*)x)[t] = b == 1 ? -0.0f : 0.0f;")),
    "one scattered": (
        "gm-race",
        THREADS.format("for (int i = t; i < 999; i += 64) x[i * 37 % 4096] = i + (i + b == 1000);"),
    ),
    "first another value": ("gm-race", THREADS.format("for (int r = 0; r < 2; ++r) ((volatile int*)x)[t] = r;")),
    "one field": ("gm-race", THREADS.format("((Four*)x)[t] = Four{t, 1, b, -t};")),
    "memset": ("gm-race", THREADS.format("__builtin_memset(x, b, 41);")),
    "an atomic": ("gm-race", THREADS.format("if (t) return; if (b) asc_atomic_add(x, 0); else x[0] = 0;")),
    "each thread its own in UB": ("ub-race", THREADS.format("__ubuf__ int s[1]; s[0] = t;")),
    "UB in a later round": (
        "ub-race",
        THREADS.format(
            "__ubuf__ int s[1]; for (int r = 0; r < 3; ++r) { s[0] = r == 1 && t == 9 && b == 2; asc_syncthreads(); }"
        ),
    ),
    "an atomic in UB": (
        "ub-race",
        THREADS.format("__ubuf__ int s[1]; if (t == 0) s[0] = 0; else asc_atomic_add(s, 1);"),
    ),
    "tiles that overlap": ("gm-race", CORES.format("Send(x + 5 * b, 0, 1);")),
    "copies of one pipe": ("pipe-race", CORES.format("x += 64 * b; Send(x, 0, 1); Send(x + 8, 0, 1, 4096);")),
    "the scalar unit": ("gm-race", CORES.format("Gm(x).SetValue(0, b);")),
    "a line that is shared too": ("cache-line", CORES.format("for (int i : {0, b + 1}) Gm(x).SetValue(i, 9);")),
}
# Each thread stores the same, but the first or the last thread also does something else to those bytes.
for memory, kind, start in (("UB", "ub-race", "__ubuf__ int s[1];"), ("GM", "gm-race", "int* s = x + 64 * b;")):
    for what, access in {"store": "*s = 5;", "read": "x[1000 + b] = *s;", "atomic": "asc_atomic_add(s, 1);"}.items():
        clear = f"{start} if (t == 0) *s = 0; asc_syncthreads();"
        HIGH[f"an earlier {what} in {memory}"] = kind, THREADS.format(f"{clear} if (t == 0) {access} *s = 1;")
    HIGH[f"a later store in {memory}"] = kind, THREADS.format(f"{start} *s = 1; if (t == 63) *s = 5;")
ROWS = {(severity, name): row for severity, rows in (("low", LOW), ("high", HIGH)) for name, row in rows.items()}
OTHERS = {
    "stores": "__global__ void k(int* x, int first, int step) { x[threadIdx.x] = first + step * threadIdx.x; }",
    "steps": "__global__ void k(int* x, int step) { x[0] = step * blockIdx.x; }",
    "spreads": "__global__ void k(int* x, int n) { for (int i = 0; i < n; ++i) x[2 * i] = i; }",
}


@pytest.fixture(scope="module")
def batch():
    return Batch({key: SEND + text for key, (_, text) in ROWS.items()} | OTHERS, PRELUDE)


def zeros(rt, words=WORDS):
    x = rt.aclrtMalloc(4 * words)
    rt.aclrtMemset(x, 0)
    return x


def found(rt):
    with contextlib.suppress(spmd_ascend.AclError):
        rt.aclrtSynchronizeDevice()
    return [(finding.kind, finding.severity) for finding in rt.findings]


@pytest.mark.parametrize(
    "options",
    [
        {"workers": 2},
        pytest.param({"workers": 1}, marks=pytest.mark.full),
        pytest.param({"seed": 3}, marks=pytest.mark.full),
        pytest.param({"nodes": 2, "workers": 1, "backend": "ray"}, marks=pytest.mark.full),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:warning.one-node")
def test_races_in_a_launch(batch, options):
    with spmd_ascend.Runtime(check=True, **{"backend": "local", **options}) as rt:
        wrong = {}
        for (severity, name), (kind, text) in ROWS.items():
            earlier = len(rt.findings)
            batch[severity, name][(3, 64) if "threadIdx" in text else (3,)](zeros(rt))
            own = found(rt)[earlier:]
            if (kind, severity) not in own or (severity == "low" and len(set(own)) > 1):
                wrong[severity, name] = own
    assert wrong == {}


@pytest.fixture
def rt():
    with spmd_ascend.Runtime(check=True, backend="local", workers=1) as runtime:
        yield runtime


def test_a_low_race_does_not_hide_a_later_high_one_at_its_line(batch, rt):
    for step in (0, 0, 1, 0, 1):
        batch["steps"][2, 1](zeros(rt), step)
        severities = found(rt)
    assert severities == [("gm-race", "low"), ("gm-race", "high")]
    assert ["the same bytes" in str(finding) for finding in rt.findings] == [True, False]


@pytest.mark.parametrize("steps", [(0, 1), (1, 0), (0, 1, 0)])
def test_one_bad_launch_among_harmless_ones_makes_the_finding_high(batch, rt, steps):
    x = zeros(rt)
    for step in steps:
        batch["steps"][2, 1](x, step)
    assert found(rt) == [("gm-race", "high")]


@pytest.mark.parametrize(("places", "severity"), [(1 << 17, "low"), ((1 << 17) + 1, "high")])
def test_the_limit_of_scattered_stores(batch, rt, places, severity):
    batch["spreads"][2, 1](zeros(rt, 2 * places), places)
    assert found(rt) == [("gm-race", severity)]


def launch(first, step):
    return lambda rt, batch, x, stream: batch["stores"][1, 64, 0, stream](x, first, step)


def fill(byte):
    return lambda rt, batch, x, stream: rt.aclrtMemsetAsync(x, byte, stream=stream)


def blocking_fill(byte):
    return lambda rt, batch, x, stream: rt.aclrtMemset(x, byte)


def copy(first):
    def queue(rt, batch, x, stream):
        source = rt.aclrtMalloc(256)
        rt.aclrtMemcpy(source, np.arange(first, first + 64, dtype=np.int32))
        rt.aclrtMemcpyAsync(x, source, stream=stream)

    return queue


def twice(*steps):
    return lambda *arguments: [step(*arguments) for step in steps]


@pytest.mark.parametrize(
    ("first", "second", "severity"),
    [
        (launch(3, 1), launch(3, 1), "low"),
        (launch(3, 1), launch(4, 1), "high"),
        (launch(0x05050505, 0), fill(5), "low"),
        (launch(5, 0), fill(5), "high"),
        (fill(1), blocking_fill(1), "low"),
        (fill(1), fill(2), "high"),
        (twice(fill(2), fill(1)), fill(1), "high"),
        (copy(3), copy(3), "low"),
        (copy(3), launch(3, 1), "low"),
        (copy(3), copy(4), "high"),
    ],
)
def test_races_of_streams(batch, rt, first, second, severity):
    x = zeros(rt, 64)
    first(rt, batch, x, rt.aclrtCreateStream())
    second(rt, batch, x, rt.aclrtCreateStream())
    assert found(rt) == [("stream-race", severity)]
