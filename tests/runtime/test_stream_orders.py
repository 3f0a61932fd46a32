"""Random graphs of streams, events, host threads and captured graphs, against the orders that their edges allow."""

import contextlib
import itertools
import random
import re

import pytest
from host_programs import PRELUDE, Program
from programs import HEADERS, kernels, read, run

import spmd_ascend

pytestmark = pytest.mark.full

LOG = "__global__ void note(int* log, int task) { log[asc_atomic_add(log, 1) + 1] = task; }"


def random_graph(seed, streams, tasks):
    """Steps for the host, and the pairs of tasks of which the first must run before the second."""
    dice = random.Random(seed)
    steps, edges, marks = [], set(), []
    before = [set() for _ in range(streams)]
    done = 0
    while done < tasks:
        stream, kind = dice.randrange(streams), dice.choices(["task", "record", "wait", "sync"], [6, 4, 5, 0.5])[0]
        if kind == "task":
            steps.append((kind, stream, done))
            edges |= {(earlier, done) for earlier in before[stream]}
            before[stream].add(done)
            done += 1
        elif kind == "record":
            # Half reuse an event, which must not move the waits that were already queued for it.
            event = dice.randrange(len(marks)) if marks and dice.random() < 0.5 else len(marks)
            marks[event : event + 1] = [set(before[stream])]
            steps.append((kind, stream, event))
        elif marks:
            event = dice.randrange(len(marks))
            steps.append((kind, stream, event))
            for waiter in before if kind == "sync" else [before[stream]]:
                waiter |= marks[event]
    return steps, edges


def execute(rt, ops, steps, streams):
    log, queues = rt.aclrtMalloc(512), [None, *(rt.aclrtCreateStream() for _ in range(streams - 1))]
    rt.aclrtMemset(log, 0)
    makers = (rt.aclrtCreateEvent, lambda: rt.aclrtCreateEventExWithFlag(1))
    events = {number: makers[number % 2]() for kind, _, number in steps if kind == "record"}
    for kind, stream, number in steps:
        if kind == "task":
            ops.note[1, 1, 0, queues[stream]](log, number)
        elif kind == "record":
            rt.aclrtRecordEvent(events[number], queues[stream])
        elif kind == "wait":
            rt.aclrtStreamWaitEvent(queues[stream], events[number])
        else:
            rt.aclrtSynchronizeEvent(events[number])
    rt.aclrtSynchronizeDevice()
    for stream in queues[1:]:
        rt.aclrtDestroyStream(stream)
    count, *order = read(rt, log, 128)
    return tuple(order[:count])


def respects(order, edges):
    return all(order.index(first) < order.index(second) for first, second in edges)


@pytest.fixture(scope="module")
def ops():
    return kernels(LOG)


@pytest.fixture(scope="module")
def runtimes():
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(spmd_ascend.Runtime(backend="local", seed=seed)) for seed in (None, 1, 2, 3, 4)]


@pytest.mark.parametrize("graph", range(20))
def test_no_order_breaks_an_edge(runtimes, ops, graph):
    steps, edges = random_graph(graph, streams=5, tasks=40)
    for rt in runtimes:
        order = execute(rt, ops, steps, 5)
        assert sorted(order) == list(range(40)) and respects(order, edges)


@pytest.mark.parametrize("graph", range(12))
def test_every_legal_order_of_a_small_graph_turns_up(runtimes, ops, graph):
    steps, edges = random_graph(graph, streams=3, tasks=5)
    legal = {order for order in itertools.permutations(range(5)) if respects(order, edges)}
    seen = set()
    for rt in itertools.islice(itertools.cycle(runtimes[1:]), 5000):
        seen.add(execute(rt, ops, steps, 3))
        if seen >= legal:
            break
    assert seen == legal


@pytest.mark.parametrize(("first", "seeding"), [(0, []), (20, ["--seed", "1"])])
def test_check_finds_exactly_the_races_of_the_model(tmp_path, first, seeding):
    programs = {seed: Program(seed, threads=1 + seed % 3, steps=70) for seed in range(first, first + 20)}
    functions = [f"namespace program{seed} {{\n{program.text()}\n}}" for seed, program in programs.items()]
    calls = [f"program{seed}::Run();" for seed in programs]
    text = "\n".join([PRELUDE, *functions, "int main() { aclrtSetDevice(0);", *calls, "}"])
    uses, seed = {}, None
    for number, line in enumerate((HEADERS + text).splitlines(), 1):
        if match := re.match(r"namespace program(\d+)", line):
            seed = int(match[1])
        elif match := re.search(r"// use (\d+)", line):
            uses[number] = seed, int(match[1])

    result = run(tmp_path, text, *seeding, command="check")
    assert {finding["kind"] for finding in result.report["findings"]} == {"stream-race"}, result.stderr
    cited = [{at["line"] for at in finding["locations"]} & uses.keys() for finding in result.report["findings"]]
    found = {tuple(sorted(uses[line] for line in lines)) for lines in cited}
    conflicts = {
        ((seed, one), (seed, other)): races
        for seed, program in programs.items()
        for (one, other), races in program.conflicts().items()
    }
    assert 30 < sum(conflicts.values()) < len(conflicts) - 30
    assert found == {pair for pair, races in conflicts.items() if races}
