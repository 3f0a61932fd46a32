"""The counts of one warp's random requests are those of a plain model, which goes byte by byte and line by line."""

import random
from collections import Counter

import pytest
from programs import HEADERS, run

pytestmark = pytest.mark.full

LINE, CACHED_LINES, REQUESTS, OFF = 128, 256, 1500, -1

# The offsets are read past the DCache, so only the marked lines use it.
PROGRAM = """
struct __attribute__((packed, aligned(8))) Word { uint64_t bits; };

__global__ void k(const int* offsets, const int* drops, char* gm, int* bins, uint64_t* out) {
    __ubuf__ uint16_t ub[512];
    uint64_t sum = 0;
    for (int request = 0; request < REQUESTS; ++request) {
        const int offset = asc_ldcg(offsets + request * 32 + threadIdx.x), drop = asc_ldcg(drops + request);
        if (offset >= 0) {
            Word word;
            word = *(Word*)(gm + offset);  // gm_load
            sum += word.bits + ub[offset % 1000 / 2];  // ub_load
            asc_atomic_add(bins + offset % 100, 1);  // gm_atomic
        }
        if (drop >= 0) asc_dcci_single(gm + drop);
        if (drop == -2) asc_dcci_entire(gm);
    }
    asc_stcg(out + threadIdx.x, sum);
}

int offsets[] = {OFFSETS}, drops[] = {DROPS};

template <int count> int* on_device(int (&values)[count]) {
    int* copy = Device<int>(count);
    aclrtMemcpy(copy, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE);
    return copy;
}

int main() {
    aclrtSetDevice(0);
    int *all_offsets = on_device(offsets), *all_drops = on_device(drops);
    char* gm = Device<char>(1 << 24);
    k<<<1, 32, 215 * 1024, nullptr>>>(all_offsets, all_drops, gm, Device<int>(100), Device<uint64_t>(32));
    return aclrtSynchronizeDevice();
}
"""


def random_request(rng):
    """An offset for each lane. Most are within twice the DCache, and some are far enough apart to share a hash."""
    start, reach = rng.randrange(2 * CACHED_LINES * LINE), rng.choice([40, 300, 2 * CACHED_LINES * LINE])
    offsets = rng.choice(
        [
            [start + lane * 8 for lane in range(32)],
            [start + (lane if lane != 9 else 3) * 8 for lane in range(32)],
            [start + (31 - lane) * 12 for lane in range(32)],
            [rng.randrange(reach) for _ in range(32)],
            [rng.randrange(2 * CACHED_LINES * LINE) for _ in range(32)],
            [rng.randrange(31) * 4096 * LINE + rng.randrange(20) * 1000 for _ in range(32)],
        ]
    )
    first, last = sorted(rng.sample(range(33), 2))
    active = rng.choice([range(32), range(32), range(first, last), rng.sample(range(32), last)])
    return [offset if lane in active else OFF for lane, offset in enumerate(offsets)]


def modelled(requests, drops):
    gm, ub, atomics, sectors = Counter(), Counter(), Counter(), Counter()
    cache = []  # the most recent last
    for request, drop in zip(requests, drops, strict=True):
        offsets = [offset for offset in request if offset != OFF]
        touched = {offset + byte for offset in offsets for byte in range(8)}
        lines = sorted({byte // LINE for byte in touched})
        gm.update(requests=1, lanes=len(offsets), bytes=len(touched), lines=len(lines))
        gm.update(extra_lines=len(lines) - -(-len(touched) // LINE))
        for line in lines:
            gm["dcache_hits" if line in cache else "dcache_misses"] += 1
            cache = [*(other for other in cache if other != line), line][-CACHED_LINES:]
        cache = [line for line in cache if drop != -2 and line != drop // LINE]

        halves = {offset % 1000 // 2 for offset in offsets}
        passes = max(Counter(word % 32 for word in {half // 4 for half in halves}).values())
        ub.update(requests=1, lanes=len(offsets), bytes=2 * len(halves), passes=passes, bank_conflicts=passes - 1)

        bins = Counter(offset % 100 for offset in offsets)
        atomics.update(requests=1, updates=len(offsets), turns=max(bins.values()))
        sectors.update(index * 4 // LINE for index in bins.elements())
    return {"gm_load": gm, "ub_load": ub, "gm_atomic": atomics}, max(sectors.values())


def test_random_requests(tmp_path):
    rng = random.Random(1)
    requests = [random_request(rng) for _ in range(REQUESTS)]
    drops = [rng.choices([OFF, max(request), rng.randrange(9999), -2], [300, 20, 20, 1])[0] for request in requests]
    text = PROGRAM.replace("REQUESTS", str(REQUESTS)).replace("DROPS", ",".join(map(str, drops)))
    text = text.replace("OFFSETS", ",".join(str(offset) for request in requests for offset in request))
    (kernel,) = run(tmp_path, text, command="profile").report["profile"]
    expected, hottest = modelled(requests, drops)
    assert kernel["ub"]["dcache"] == CACHED_LINES * LINE and kernel["hottest_sector_updates"] == hottest
    numbers = {line.rpartition("// ")[2]: number for number, line in enumerate((HEADERS + text).splitlines(), 1)}
    for kind, counts in expected.items():
        (line,) = [line for line in kernel["lines"] if (line["line"], line["kind"]) == (numbers[kind], kind)]
        assert {name: line[name] for name in counts} == counts
