"""Random programs of host threads, streams, events and captured graphs, each with its whole happens-before graph.

Each use of memory has a line of its own, and each cell of memory has two uses. So a program's races are exactly the
pairs of lines whose cell one of them writes, and that no path of the graph connects.
"""

import itertools
import random
from collections import defaultdict

PRELUDE = """
#include <unistd.h>
#include <atomic>
#include <mutex>
#include <thread>
constexpr auto D2D = ACL_MEMCPY_DEVICE_TO_DEVICE, D2H = ACL_MEMCPY_DEVICE_TO_HOST;

// The steps run in one fixed order. A relaxed atomic arranges that, and gives the threads no order of their own.
std::atomic<int> turn;
struct Turn {
    Turn(int own) { while (turn.load(std::memory_order_relaxed) != own) usleep(50); }
    ~Turn() { turn.fetch_add(1, std::memory_order_relaxed); }
};

struct Scene {
    int *cells = Device<int>(4096), *copies = Device<int>(4096), seen[256];
    aclrtStream streams[3], branches[3];
    aclrtEvent events[3], edges[3];
    aclmdlRI graphs[8];
    std::mutex locks[2];
    std::atomic<int> flags[2]{};

    Scene() {
        turn = 0;
        aclrtMemset(cells, 16384, 0, 16384);
        for (int i = 0; i < 3; ++i) {
            aclrtCreateStream(streams + i), aclrtCreateEventExWithFlag(events + i, ACL_EVENT_SYNC);
            aclrtCreateStream(branches + i), aclrtCreateEventExWithFlag(edges + i, ACL_EVENT_SYNC);
        }
    }
    ~Scene() { aclrtSynchronizeDevice(), aclrtFree(cells), aclrtFree(copies); }
};
"""

QUEUED_USES = {
    "aclrtMemsetAsync({cell}, 4, 0, 4, {stream});": True,
    "aclrtMemsetD32Async({cell}, 4, 0, 1, {stream});": True,
    "aclrtMemcpyAsync({copy}, 4, {cell}, 4, D2D, {stream});": False,
    "put{use}<<<1, 1, 0, {stream}>>>({cell});": True,
}
HOST_USES = {"aclrtMemset({cell}, 4, 0, 4);": True, "aclrtMemcpy(s.seen + {use}, 4, {cell}, 4, D2H);": False}
"""Whether each writes its cell."""

STEPS = {"use": 10, "host_use": 1, "record": 6, "wait": 8, "sync_stream": 2, "sync_event": 2, "lock": 5, "tell": 2}
STEPS |= {"hear": 2, "capture": 1, "replay": 2}
"""The methods of Program that add a step, with their weights."""


class Program:
    """A node of its graph is a number, and `past[node]` has every node from which a path leads to it."""

    def __init__(self, seed, threads, steps):
        self.dice, self.past = random.Random(seed), []
        self.lines = [[] for _ in range(threads)]
        self.last_steps = [self.node() for _ in range(threads)]
        self.queues = defaultdict(list)
        """For each stream: the host's step that queued each task, and the task."""
        self.records, self.releases, self.graphs = {}, defaultdict(list), []
        self.kernels, self.uses = [], []
        """For each: whether it writes, and its nodes, of which a captured one has one for each replay."""
        self.cells = [cell for cell in range(128) for _ in range(2)]
        self.cells.sort(key=lambda cell: cell + self.dice.uniform(0, 6))
        for turn in range(steps):
            self.thread = self.dice.randrange(threads)
            self.lines[self.thread].append(f"{{ Turn mine({turn});")
            getattr(self, self.dice.choices(list(STEPS), list(STEPS.values()))[0])()
            self.lines[self.thread].append("}")

    def node(self, *before):
        self.past.append(set(before).union(*(self.past[node] for node in before)))
        return len(self.past) - 1

    def host_step(self, line, *before):
        self.lines[self.thread].append(line)
        self.last_steps[self.thread] = self.node(self.last_steps[self.thread], *before)
        return self.last_steps[self.thread]

    def known_tasks(self, stream):
        """Those that this thread knows to be queued. Any other could as well be queued later."""
        last = self.last_steps[self.thread]
        return [task for step, task in self.queues[stream] if step == last or step in self.past[last]]

    def task(self, line, stream, *before):
        step = self.host_step(line)
        task = self.node(step, *self.known_tasks(stream), *before)
        self.queues[stream].append((step, task))
        return task

    def new_use(self, forms, stream=""):
        """Its line, and the list for its nodes."""
        use, (form, writes) = len(self.uses), self.dice.choice(list(forms.items()))
        self.uses.append((writes, []))
        line = form.format(
            cell=f"s.cells + {16 * self.cells[use]}", copy=f"s.copies + {16 * use}", stream=stream, use=use
        )
        if "<<<" in line:
            self.kernels.append(f"__global__ void put{use}(int* cell) {{ *cell = 1; }}  // use {use}")
            return line, self.uses[use][1]
        return f"{line}  // use {use}", self.uses[use][1]

    # The steps

    def use(self):
        stream = self.dice.randrange(3)
        line, nodes = self.new_use(QUEUED_USES, f"s.streams[{stream}]")
        nodes.append(self.task(line, stream))

    def host_use(self):
        line, nodes = self.new_use(HOST_USES)
        nodes.append(self.host_step(line))

    def record(self):
        stream, event = self.dice.randrange(3), self.dice.randrange(3)
        self.records[event] = [self.task(f"aclrtRecordEvent(s.events[{event}], s.streams[{stream}]);", stream)]

    def wait(self):
        stream, event = self.dice.randrange(3), self.dice.randrange(3)
        if event in self.records:
            self.task(f"aclrtStreamWaitEvent(s.streams[{stream}], s.events[{event}]);", stream, *self.records[event])

    def sync_stream(self):
        stream = self.dice.randrange(3)
        self.host_step(f"aclrtSynchronizeStream(s.streams[{stream}]);", *self.known_tasks(stream))

    def sync_event(self):
        event = self.dice.randrange(3)
        self.host_step(f"aclrtSynchronizeEvent(s.events[{event}]);", *self.records.get(event, ()))

    def lock(self):
        lock = f"s.locks[{self.dice.randrange(2)}]"
        self.releases[lock].append(self.host_step(f"{lock}.lock(), {lock}.unlock();", *self.releases[lock]))

    def tell(self):
        flag = f"s.flags[{self.dice.randrange(2)}]"
        self.releases[flag].append(self.host_step(f"{flag}.fetch_add(1, std::memory_order_release);"))

    def hear(self):
        flag = f"s.flags[{self.dice.randrange(2)}]"
        self.host_step(f"(void){flag}.load(std::memory_order_acquire);", *self.releases[flag])

    def capture(self):
        """Three branches, which fork from the first, wait for each other at random, and join the first again."""
        if len(self.graphs) == 8:
            return
        lines, steps = ["aclmdlRICaptureBegin(s.branches[0], ACL_MODEL_RI_CAPTURE_MODE_RELAXED);"], []
        middle = [self.dice.choices(range(3), k=2) for _ in range(self.dice.randrange(8))]
        for first, second in [(0, 0), (0, 1), (0, 2), *middle, (1, 1), (2, 2), (1, 0), (2, 0)]:
            if first == second:
                line, nodes = self.new_use(QUEUED_USES, f"s.branches[{first}]")
            else:
                line, nodes = f"aclrtRecordEvent(s.edges[{first}], s.branches[{first}]), ", []
                line += f"aclrtStreamWaitEvent(s.branches[{second}], s.edges[{first}]);"
            lines.append(line)
            steps.append((first, second, nodes))
        self.lines[self.thread] += [*lines, f"aclmdlRICaptureEnd(s.branches[0], s.graphs + {len(self.graphs)});"]
        self.graphs.append((self.thread, self.dice.randrange(3), steps))
        self.replay(len(self.graphs) - 1)

    def replay(self, number=None):
        """Only by the thread that captured it, and always on one stream: in no other case have replays an order."""
        own = [index for index, graph in enumerate(self.graphs) if graph[0] == self.thread]
        if not own:
            return
        number = self.dice.choice(own) if number is None else number
        _, stream, steps = self.graphs[number]
        start = self.task(f"aclmdlRIExecuteAsync(s.graphs[{number}], s.streams[{stream}]);", stream)
        last = [start] * 3
        for first, second, nodes in steps:
            last[second] = self.node(last[first], last[second])
            nodes.append(last[second])
        self.queues[stream].append((self.last_steps[self.thread], last[0]))

    # The results

    def text(self):
        """It defines the function `Run`."""
        threads = [f"std::thread([&] {{\naclrtSetDevice(0);\n{chr(10).join(lines)}\n}})," for lines in self.lines]
        body = ["Scene s;", "std::thread threads[] = {", *threads, "};", "for (auto& t : threads) t.join();"]
        return "\n".join([*self.kernels, "void Run() {", *body, "}"])

    def conflicts(self):
        """For each pair of uses of one cell, of which one writes: whether they race."""
        races = {}
        for one, other in itertools.combinations(range(len(self.uses)), 2):
            (one_writes, ones), (other_writes, others) = self.uses[one], self.uses[other]
            if self.cells[one] == self.cells[other] and (one_writes or other_writes):
                pairs = itertools.product(ones, others)
                races[one, other] = any(a not in self.past[b] and b not in self.past[a] for a, b in pairs)
        return races
