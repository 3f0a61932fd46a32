"""Long, regular accesses that the checker takes in bulk, with one stray access that may race with one of them.

A short path that dropped or misplaced one element would lose a race or invent one. So each kernel is launched many
times, with the stray somewhere else. A race is shown only once for its lines, so the stray has many lines to run on.
"""

import itertools
import random
from collections import defaultdict, namedtuple

import pytest
from programs import Batch, code_of

import spmd_ascend

pytestmark = pytest.mark.full

BLOCKS, THREADS, GM_ELEMENTS, UB_ELEMENTS = 4, 128, 1 << 16, 10240
WAYS = [{"workers": 1}, {"workers": 2}, {"seed": 3}]
STATEMENTS = {"read": "sum += {};", "write": "{} = 1;", "atomic": "asc_atomic_add(&{}, 1);"}

# A fence that never runs still makes all blocks share one shadow.
IDLE_FENCE = "if (gm == nullptr) asc_threadfence();"

# Thread t of block b takes the element `index` for each i below `turns`. Both are C++ and Python alike.
Pattern = namedtuple("Pattern", "index turns")
UNSHARED = {
    "neighbours": Pattern("b * 1024 + i * 192 + t", "1"),
    "rows with gaps": Pattern("b * 1024 + i * 192 + t", "5"),
    "downwards": Pattern("b * 1024 + 1000 - t - i * 200", "3"),
    "a chunk for each thread": Pattern("b * 8192 + t * 64 + i", "60"),
    "ragged chunks": Pattern("b * 4096 + t * 32 + i", "t * 7 % 31"),
    "columns": Pattern("b * 10000 + i * 140 + t", "70"),
    "long columns": Pattern("b * 10000 + t * 2400 + i * 2", "(t < 4) * 1100"),
    "a permutation": Pattern("b * 1024 + (t + 128 * i) * 37 % 1024", "6"),
    "scattered and then neighbours": Pattern(
        "b * 10000 + (t < 9) * (t * 200 + i * 2) + (t == 9) * (2000 + i)", "(t < 9) * 50 + (t == 9) * 3000"
    ),
}
SHARED = {
    "one row for all threads": Pattern("b * 100 + i", "90"),
    "the same neighbours in all blocks": Pattern("t", "1"),
    "one element for all threads": Pattern("b * 2", "1"),
    "the same columns in all blocks": Pattern("i * 140 + t", "70"),
    "a whole table": Pattern("(t * 5 + i * 131 + b * 17) * 37 % 256", "4"),
    "a table that each block reads more of": Pattern("(t * 5 + i * 131) * 37 % (200 + 2 * b)", "6"),
    "a table and one more element": Pattern("(t * 8 + i) * 37 % 256 + (b * 1024 + t * 8 + i == 3907) * 81", "8"),
    "a table with holes": Pattern("(t * t + i * 131 + b * 17) * 37 % 1024", "3"),
}

# A launch's arguments after GM, and the two lines of the kernel's text that then race, or None.
Trial = namedtuple("Trial", "arguments race")
Access = namedtuple("Access", "block thread phase kind")


def is_race(one, other):
    is_ordered = one.block == other.block and (one.thread == other.thread or one.phase != other.phase)
    return (one.kind != other.kind or one.kind == "write") and not is_ordered


def accessors_of(pattern):
    """For each element, the blocks and threads that access it."""
    index, turns = (compile(text, "<pattern>", "eval") for text in pattern)
    accessors = defaultdict(list)
    for b, t in itertools.product(range(BLOCKS), range(THREADS)):
        for i in range(eval(turns, {"t": t})):
            accessors[eval(index, {"b": b, "t": t, "i": i})].append((b, t))
    return accessors


def kernel_with_strays(dice, pattern, kind, space, shares_shadow):
    """Returns its text and its trials. A stray is aimed at an element of the pattern, or next to one.

    It is made by the element's last accessor at first, and then by its neighbour or in another block, until it races.
    """
    in_ub = space == "ub"
    element = "int" if kind == "atomic" else dice.choice(["char", "short", "int", "int", "long"])
    if in_ub:
        pattern = pattern._replace(index=pattern.index.replace("b *", "0 *"))
    barriers = {side: dice.random() < 0.3 for side in ("before", "after")}
    clear_ub = f"for (int i = t; i < {UB_ELEMENTS}; i += {THREADS}) data[i] = 0; asc_syncthreads();"
    lines = [
        "__global__ void k(long* gm, int line, int block, int thread, int cell) {",
        f"long sum = 0; const int t = threadIdx.x, b = blockIdx.x; {IDLE_FENCE if shares_shadow else ''}",
        f"__ubuf__ {element} data[{UB_ELEMENTS}]; {clear_ub}" if in_ub else f"{element}* data = ({element}*)gm;",
    ]
    strays = {}

    def add_strays(side):
        for stray_kind in ("read", "write", "write"):
            strays[len(lines)] = side if barriers[side] else "main", stray_kind
            statement = STATEMENTS[stray_kind].format("data[cell]")
            lines.append(f"if (line == {len(lines)} && b == block && t == thread) {statement}")

    add_strays("before")
    lines.append("asc_syncthreads();" if barriers["before"] else "")
    main_line = len(lines)
    lines.append(f"for (int i = 0; i < {pattern.turns}; ++i) {STATEMENTS[kind].format(f'data[{pattern.index}]')}")
    # A fence orders nothing by itself, but the pattern's batches have been checked by the time of the strays after it.
    lines.append("asc_syncthreads();" if barriers["after"] else dice.choice(["", "asc_threadfence_block();"]))
    add_strays("after")

    accessors, trials = accessors_of(pattern), []
    cells = list(accessors)
    rarest = min(reversed(cells), key=lambda cell: len(accessors[cell]))
    first_write = next(line for line, (_, stray_kind) in strays.items() if stray_kind == "write")
    for line, (phase, stray_kind) in strays.items():
        for attempt in range(4):
            cell = rarest if line == first_write else dice.choice(cells) + dice.choice([0, 0, 1])
            block, thread = (accessors.get(cell) or [(0, 0)])[-1]
            if line == first_write or (attempt > 0 and dice.random() < 0.5):
                block = (block + 1) % BLOCKS
            elif attempt > 0:
                thread ^= 1
            others = [Access(b, t, "main", kind) for b, t in accessors.get(cell, ()) if b == block or not in_ub]
            races = any(is_race(Access(block, thread, phase, stray_kind), other) for other in others)
            trials.append(Trial((line, block, thread, cell), {line, main_line} if races else None))
            if races:
                break
    return "\n".join([*lines, "}"]), trials


def assert_verdicts(cases, blocks=BLOCKS, threads=THREADS):
    """`cases` has a kernel's text and its trials for each key."""
    trials = [trial for _, trials in cases.values() for trial in trials]
    assert len(trials) / 8 < sum(trial.race is not None for trial in trials) < len(trials) * 7 / 8
    batch = Batch({key: f"// HERE\n{text}" for key, (text, _) in cases.items()})
    for way in WAYS:
        with spmd_ascend.Runtime(backend="local", check=True, timeout=120, **way) as rt:
            gm = rt.aclrtMalloc(8 * GM_ELEMENTS)
            rt.aclrtMemset(gm, 0)
            for key, (text, trials) in cases.items():
                first_line = min(batch.marked[key]) + 1
                for trial in trials:
                    known = len(rt.findings)
                    batch[key][blocks, threads](gm, *trial.arguments)
                    code_of(rt.aclrtSynchronizeStream)
                    findings = rt.findings[known:]
                    shown = "\n".join([f"{key} {way} {trial}", text, *map(str, findings)])
                    pairs = [{side.stack[0].line - first_line for side in found.details[:2]} for found in findings]
                    assert pairs == ([trial.race] if trial.race else []), shown
                    assert all(finding.kind.endswith("race") for finding in findings), shown


@pytest.mark.parametrize(("space", "shares_shadow"), [("gm", False), ("gm", True), ("ub", False)])
def test_exactly_the_strays_that_race_are_reported(pytestconfig, space, shares_shadow):
    rows = [(name, kind) for name in UNSHARED for kind in ("read", "write")]
    rows += [(name, "read") for name in SHARED] + [("neighbours", "atomic"), ("a table with holes", "atomic")]
    seeds = range(max(len(rows), pytestconfig.getoption("--modelled-kernels")))
    patterns = UNSHARED | SHARED
    cases = {
        (name, kind, seed): kernel_with_strays(random.Random(seed), patterns[name], kind, space, shares_shadow)
        for seed, (name, kind) in zip(seeds, itertools.cycle(rows))
    }
    assert_verdicts(cases)


def test_the_last_block_may_read_exactly_what_was_fenced():
    """Only the threads from `low` to `high` fence. No fence covers the stores that come after it."""
    lines = [
        "__global__ void k(long* gm, int line, int low, int high, int cell) {",
        "long sum = 0; const int t = threadIdx.x, b = blockIdx.x;",
        "gm[b * 256 + t] = 1;",
        "if (t >= low && t < high) asc_threadfence();",
        "gm[1024 + b * 256 + t] = 1;",
        "gm[2048 + b * 256 + t] = 1;",
        "asc_syncthreads();",
        "if (t != 0 || asc_atomic_add((int*)(gm + 4000), 1) % 4 != 3) return;",
    ]
    dice, trials = random.Random(0), []
    for line in range(len(lines), len(lines) + 24):
        lines.append(f"if (line == {line}) for (int i = 0; i < 4; ++i) sum += gm[cell + i * 256];")
        low, high = dice.choice([0, 1, 32, 40]), dice.choice([41, 96, 255, 256])
        fenced, unfenced = range(low, high), [*range(low), *range(high, 256)]
        trials += [Trial((line, low, high, cell), None) for cell in (low, high - 1, dice.choice(fenced))]
        if unfenced and dice.random() < 0.7:
            trials.append(Trial((line, low, high, dice.choice(unfenced)), {2, line}))
        else:
            trials.append(Trial((line, low, high, 2048 + dice.choice(fenced)), {5, line}))
    assert_verdicts({"last block": ("\n".join([*lines, "}"]), trials)}, threads=256)


def test_a_read_far_below_the_others_is_met_by_writes_that_come_up_to_it():
    text = """__global__ void k(long* gm, int cell) { long sum = 0; const int t = threadIdx.x;
        for (int i = 0; i < 8; ++i) sum += gm[t == 5 && i == 3 ? cell : 20000 + (t * 8 + i) * 37 % 512];
        gm[t] = 1;
    }"""
    assert_verdicts({"k": (text, [Trial((128,), None), Trial((100,), {1, 2})])}, blocks=1)


def test_the_shared_shadow_keeps_an_earlier_blocks_reads_of_the_same_lines():
    text = f"""__global__ void k(long* gm, int cell) {{ {IDLE_FENCE}
        const long value = gm[threadIdx.x];
        asc_syncthreads();
        if (blockIdx.x == 1 && threadIdx.x == 0) gm[cell] = value;
    }}"""
    assert_verdicts({"k": (text, [Trial((128,), None), Trial((100,), {1, 3})])}, blocks=2)


def test_reads_that_outgrow_their_log_are_not_forgotten():
    """One read of gm[1] is made early or late, among half a million of other elements."""
    text = """__global__ void k(long* gm, int reader, int turn, int cell) { long sum = 0; const int t = threadIdx.x;
        for (int i = 0; i < 4000; ++i) sum += gm[t == reader && i == turn ? 1 : (i * i + t) % 1000 * 2];
        if (t == 127) gm[cell] = 1;
    }"""
    reads = [(9, 5), (126, 3999)]
    cases = {read: (text, [Trial((*read, 3), None), Trial((*read, 1), {1, 2})]) for read in reads}
    assert_verdicts(cases, blocks=1)
