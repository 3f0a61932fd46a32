"""Generated kernels, against a model that builds their whole happens-before graph and tries every pair of accesses."""

import itertools
import random
from collections import defaultdict, namedtuple

import numpy as np
import pytest
from programs import HEADERS, kernels

import spmd_ascend

pytestmark = pytest.mark.full

TYPES = {1: "char", 2: "short", 4: "int"}
PIPES = ("V", "MTE2", "MTE3")
RACES = ("gm-race", "ub-race", "pipe-race")


@pytest.fixture
def count(pytestconfig):
    return pytestconfig.getoption("--modelled-kernels")


class Model:
    """Events are made in an order in which they could run, so each one's past is known when it is made."""

    def __init__(self):
        self.lines, self.accesses, self.past = [], [], defaultdict(frozenset)

    def access(self, agent, cells, kind, knows_itself=True):
        """Records an access on the last line so far. With `knows_itself`, the agent's later ones come after it."""
        event = len(self.accesses)
        self.accesses.append((len(self.lines) - 1, cells, kind, self.past[agent]))
        self.past[agent if knows_itself else (agent, "issued")] |= {event}

    def races(self):
        pairs = itertools.combinations(enumerate(self.accesses), 2)
        return {
            frozenset([line, other_line])
            for (event, (line, cells, kind, _)), (_, (other_line, other_cells, other_kind, past)) in pairs
            if cells & other_cells and event not in past and (kind != other_kind or kind == "write")
        }


def threads(seed):
    """One lane of each of two warps in two blocks: accesses, barriers, and signals through atomics, fenced or not."""
    dice, model = random.Random(seed), Model()
    model.lines.append("__global__ void k(int* gm) { __ubuf__ int ub[4]; int sum = 0; char* g = (char*)gm;")
    model.lines.append("if (threadIdx.x < 4) ub[threadIdx.x] = 0; asc_syncthreads(); char* u = (char*)ub;")
    agents, fenced, signals = list(itertools.product(range(2), (0, 32))), defaultdict(frozenset), []

    def step(agent, text):
        model.lines.append(f"if (blockIdx.x == {agent[0]} && threadIdx.x == {agent[1]}) {{ {text} }}")

    agent = agents[0]
    for _ in range(dice.randrange(3, 9)):
        previous, agent, link = agent, dice.choice(agents), dice.choices(["none", "barrier", "signal"], [1, 2, 6])[0]
        if link == "barrier":
            block = [other for other in agents if other[0] == agent[0]]
            model.lines.append(f"if (blockIdx.x == {agent[0]}) asc_syncthreads();")
            for table in (model.past, fenced):
                table.update(dict.fromkeys(block, table[block[0]] | table[block[1]]))
        elif link == "signal":
            if dice.random() < 0.85:
                step(previous, "asc_threadfence();")
                fenced[previous] = model.past[previous]
            flag = f"gm + {16 + len(signals)}"
            signals.append(fenced[previous])
            step(previous, f"asc_atomic_exch({flag}, 1);")
            step(agent, f"while ({dice.choice([f'asc_atomic_add({flag}, 0)', f'*(volatile int*)({flag})'])} == 0) {{}}")
            model.past[agent] |= signals[-1]
        kind, space = dice.choice(["read", "write", "atomic"]), dice.choice("ggu")
        size = 4 if kind == "atomic" else dice.choice([1, 2, 4])
        offset = dice.randrange(0, 8, size)
        cell = f"({TYPES[size]}*)({space} + {offset})"
        step(
            agent, {"read": f"sum += *{cell};", "write": f"*{cell} = 1;", "atomic": f"asc_atomic_add({cell}, 1);"}[kind]
        )
        model.access(agent, {(space, space == "u" and agent[0], offset + byte) for byte in range(size)}, kind)
    model.lines.append("}")
    return model, (2, 64)


def pipes(seed):
    """One core: copies and vector operations on overlapping ranges, with flags and barriers.

    Some take many whole lines at once. Some have a SyncAll that never runs, and so use the launch's shadow.
    """
    dice, model, unit = random.Random(seed), Model(), (8, 64, 64)[seed % 3]
    idle_meeting = "if (gm == nullptr) SyncAll();" if seed % 3 == 2 else ""
    model.lines.append(f"__global__ __mix__(0, 1) void k(__gm__ int* gm) {{ {idle_meeting}")
    model.lines.append(f"Duplicate(Ub<int>(0), 0, {8 * unit}); PipeBarrier<PIPE_ALL>();")
    pipe = "V"
    for _ in range(dice.randrange(3, 8)):
        previous, pipe, link = pipe, dice.choice(PIPES), dice.choices(["none", "all", "right", "any"], [1, 1, 8, 1])[0]
        source, target = (previous, pipe) if link == "right" else (dice.choice(PIPES), dice.choice(PIPES))
        if link == "all":
            model.lines.append("PipeBarrier<PIPE_ALL>();")
            model.past.update(dict.fromkeys(PIPES, frozenset(range(len(model.accesses)))))
        elif link != "none":
            model.lines.append(
                f"PipeBarrier<PIPE_{source}>();" if source == target else f"Order<HardEvent::{source}_{target}>();"
            )
            model.past[target] |= model.past[source] | model.past[source, "issued"]
        ub, gm, length = dice.randrange(4), dice.randrange(4), dice.randrange(1, 3)
        local, far = f"Ub<int>({4 * unit * ub})", f"Gm(gm + {unit * gm})"
        operands = {"V": f"{local}, 1", "MTE2": f"{local}, {far}", "MTE3": f"{far}, {local}"}[pipe]
        model.lines.append(f"{'Duplicate' if pipe == 'V' else 'DataCopy'}({operands}, {unit * length});")
        in_ub, in_gm = ({(space, start + block) for block in range(length)} for space, start in (("u", ub), ("g", gm)))
        model.access(pipe, in_ub, "read" if pipe == "MTE3" else "write", knows_itself=pipe == "V")
        if pipe != "V":
            model.access(pipe, in_gm, "write" if pipe == "MTE3" else "read", knows_itself=False)
    model.lines.append("}")
    return model, (1,)


def findings_of(launch, gm):
    try:
        launch(gm)
    except spmd_ascend.AclError as error:
        return error.findings
    return []


@pytest.mark.parametrize("generate", [threads, pipes])
def test_the_verdict_is_the_models(generate, count):
    cases, lines = [], []
    for seed in range(count):
        model, parts = generate(seed)
        first_line = len(HEADERS.splitlines()) + len(lines) + 2
        cases.append((first_line, model, parts))
        lines += [f"namespace case{seed} {{", *model.lines, "}"]
    ops = kernels("\n".join(lines))
    assert count / 5 < sum(bool(model.races()) for _, model, _ in cases) < count * 4 / 5
    for options in ({"workers": 2}, {"seed": 3}):
        # The model has no caches.
        with spmd_ascend.Runtime(backend="local", check=True, kinds=RACES, timeout=60, **options):
            for seed, (first_line, model, parts) in enumerate(cases):
                found = findings_of(ops[f"case{seed}::k"][parts], np.zeros(512, np.int32))
                shown = "\n".join([*model.lines, *map(str, found)])
                assert bool(found) == bool(model.races()), shown
                for finding in found:
                    pair = frozenset(detail.stack[0].line - first_line for detail in finding.details[:2])
                    assert finding.kind.endswith("race") and pair in model.races(), shown


STATEMENTS = {"read": "sum += {};", "write": "{} = 1;", "atomic": "asc_atomic_add(&{}, 1);"}


Access = namedtuple("Access", "cell block thread barriers_before kind line")


def is_race(one, other):
    """For two accesses of one cell."""
    conflict = one.kind != other.kind or one.kind == "write"
    same_block = one.block == other.block
    ordered = same_block and (one.thread == other.thread or one.barriers_before != other.barriers_before)
    return conflict and not ordered


def races_among(accesses):
    """The pairs of lines that race."""
    return {
        frozenset([one.line, other.line])
        for _, at_cell in itertools.groupby(sorted(set(accesses)), lambda access: access.cell)
        for one, other in itertools.combinations(at_cell, 2)
        if is_race(one, other)
    }


def ranges(seed):
    """Threads of two blocks go through runs of GM or UB, upwards, downwards or on one spot, some after a barrier."""
    dice, accesses, epoch = random.Random(seed), [], 0
    space = dice.choice(["gm", "ub"])
    lines = ["{ int sum = 0; const int t = threadIdx.x, b = blockIdx.x; __ubuf__ int ub[2048];"]
    lines.append("for (int i = 0; i < 32; ++i) ub[32 * t + i] = 0; asc_syncthreads();")
    for line in range(3, dice.randrange(5, 8)):
        if dice.random() < 0.3:
            lines.append("asc_syncthreads();")
            epoch += 1
        else:
            lines.append("")
        kind = dice.choice(["read", "read", "write", "write", "atomic"])
        first = dice.choice([130, 130, 193, 194, 400, 700]) + dice.choice([0, 0, 0, 1])
        across, along, turns = dice.choice([(1, 0, 1)] * 6 + [(2, 1, 2), (-2, 1, 2), (2, 0, 2), (0, 0, 1), (0, 1, 40)])
        apart = dice.choice([1024] * 5 + [0])
        cell = f"{space}[{first} + b * {apart} + t * {across} + i * {along}]"
        lines[-1] += f"for (int i = 0; i < {turns}; ++i) {STATEMENTS[kind].format(cell)}"
        for b, t, i in itertools.product(range(2), range(64), range(turns)):
            place = (first + b * apart + t * across + i * along, space == "ub" and b)
            accesses.append(Access(place, b, t, epoch, kind, line))
    return f"__global__ void k{seed}(int* gm) " + "\n".join(lines) + "}\n", space, races_among(accesses), 64


def scattered(seed):
    """As `ranges`, but threads jump about in one of a few areas, and some make their access in the other branch."""
    dice, accesses, epoch = random.Random(seed), [], 0
    space = dice.choice(["gm", "gm", "ub"])
    lines = ["{ int sum = 0; const int t = threadIdx.x, b = blockIdx.x; __ubuf__ int ub[4096];"]
    lines.append("for (int i = 0; i < 32; ++i) ub[32 * t + i] = 0; asc_syncthreads();")
    for line in range(3, dice.randrange(5, 8)):
        if dice.random() < 0.3:
            lines.append("asc_syncthreads();")
            epoch += 1
        else:
            lines.append("")
        kinds = dice.choices(list(STATEMENTS), [3, 2, 1], k=2)
        first, apart = dice.choice([0, 0, 511, 512, 1024, 1536]), dice.choice([2048] * 7 + [0])
        jump, turns, split = dice.choice([1, 37, 37, 37, 255]), dice.choice([1, 4]), dice.choice([128, 128, 70])
        cell = f"{space}[{first} + b * {apart} + (t + 128 * i) * {jump} % 512]"
        either = " else ".join(STATEMENTS[kind].format(cell) for kind in kinds)
        lines[-1] += f"for (int i = 0; i < {turns}; ++i) if (t < {split}) {either}"
        for b, t, i in itertools.product(range(2), range(128), range(turns)):
            place = (first + b * apart + (t + 128 * i) * jump % 512, space == "ub" and b)
            accesses.append(Access(place, b, t, epoch, kinds[0] if t < split else kinds[1], line))
    return f"__global__ void k{seed}(int* gm) " + "\n".join(lines) + "}\n", space, races_among(accesses), 128


@pytest.mark.parametrize("generate", [ranges, scattered])
def test_elements_which_take_the_short_paths(generate, count):
    cases = [generate(seed) for seed in range(count)]
    ops, first_line = kernels("".join(text for text, *_ in cases)), len(HEADERS.splitlines())
    assert count / 4 < sum(bool(races) for _, _, races, _ in cases) < count * 3 / 4
    with spmd_ascend.Runtime(backend="local", workers=1, check=True):
        for seed, (text, space, races, width) in enumerate(cases):
            found = findings_of(ops[f"k{seed}"][2, width], np.zeros(4096, np.int32))
            assert bool(found) == bool(races), text
            for finding in found:
                pair = frozenset(detail.stack[0].line - first_line for detail in finding.details[:2])
                assert finding.kind == f"{space}-race" and pair in races, f"{text}{finding}"
            first_line += text.count("\n")
