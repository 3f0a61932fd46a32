"""What orders two threads of the host, and what a flag in GM orders of two kernels."""

import pytest
from programs import Batch, cited, code_of, marked, run

import spmd_ascend

PRELUDE = """
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>
using namespace std;
struct Scene {
    int* gm = Device<int>(1);
    aclrtStream a, b;
    int ends[2];
    bool is_ready = false;
    volatile bool is_set = false;
    atomic<int> flag{0};
    mutex lock;
    shared_mutex shared;
    condition_variable changed;
    promise<void> promised;
    future<void> awaited = promised.get_future();
    sem_t semaphore;
    pthread_barrier_t barrier;
    Scene() {
        aclrtCreateStream(&a), aclrtCreateStream(&b), sem_init(&semaphore, 0, 0);
        pthread_barrier_init(&barrier, nullptr, 2), (void)!pipe(ends);
    }
    ~Scene() { aclrtSynchronizeDevice(), aclrtFree(gm); }
};
#define RELAXED_TELL s.flag.store(1, memory_order_relaxed);
#define RELAXED_HEAR while (!s.flag.load(memory_order_relaxed)) usleep(100);
"""

ORDERS = {
    "an atomic": ("s.flag = 1;", "while (!s.flag) usleep(100);"),
    "fences": (
        "atomic_thread_fence(memory_order_release); RELAXED_TELL",
        "RELAXED_HEAR atomic_thread_fence(memory_order_acquire);",
    ),
    "a volatile": ("s.is_set = true;", "while (!s.is_set) usleep(100);"),
    "a mutex": ("{ lock_guard g(s.lock); } RELAXED_TELL", "RELAXED_HEAR { lock_guard g(s.lock); }"),
    "a writer's lock": ("{ lock_guard g(s.shared); } RELAXED_TELL", "RELAXED_HEAR { shared_lock g(s.shared); }"),
    "a condition": (
        "{ lock_guard g(s.lock); s.is_ready = true; } s.changed.notify_one();",
        "{ unique_lock g(s.lock); s.changed.wait(g, [&] { return s.is_ready; }); }",
    ),
    "a future": ("s.promised.set_value();", "s.awaited.get();"),
    "a semaphore": ("sem_post(&s.semaphore);", "sem_wait(&s.semaphore);"),
    "a barrier": ("pthread_barrier_wait(&s.barrier);", "pthread_barrier_wait(&s.barrier);"),
    "a pipe": ('(void)!write(s.ends[1], "", 1);', "char c; (void)!read(s.ends[0], &c, 1);"),
    "a join": ("", "first.join();"),
}
NO_ORDERS = {
    "a relaxed atomic": ("RELAXED_TELL", "RELAXED_HEAR"),
    "two different locks": ("{ lock_guard g(s.lock); } RELAXED_TELL", "RELAXED_HEAR { lock_guard g(s.shared); }"),
    "two readers' locks": ("{ shared_lock g(s.shared); } RELAXED_TELL", "RELAXED_HEAR { shared_lock g(s.shared); }"),
}


def scene(tell, hear, is_racy, wait="aclrtSynchronizeStream(s.a);", stream="s.b"):
    mark = "  // HERE" if is_racy else ""
    return f"""{{
        Scene s;
        thread first([&] {{
            aclrtSetDevice(0);
            aclrtMemsetAsync(s.gm, 4, 1, 4, s.a);{mark}
            {wait} {tell}
        }});
        {hear}
        aclrtMemsetAsync(s.gm, 4, 2, 4, {stream});{mark}
        if (first.joinable()) first.join();
    }}"""


@pytest.mark.full
@pytest.mark.parametrize("seeding", [[], ["--seed", "1"]])
def test_each_way_in_which_threads_order_their_work_and_each_that_does_not(tmp_path, seeding):
    scenes = [scene(*pair, is_racy=False) for pair in ORDERS.values()]
    scenes += [scene(*ORDERS["a mutex"], is_racy=False, wait="", stream="s.a")]
    racy = [scene(*pair, is_racy=True) for pair in NO_ORDERS.values()]
    racy += [scene(*ORDERS["a mutex"], is_racy=True, wait="")]
    racy += [scene(*NO_ORDERS["a relaxed atomic"], is_racy=True, wait="", stream="s.a")]
    text = "\n".join([PRELUDE, "int main() { aclrtSetDevice(0);", *scenes, *racy, "}"])
    result = run(tmp_path, text, *seeding, command="check")
    assert [finding["kind"] for finding in result.report["findings"]] == ["stream-race"] * len(racy), result.stderr
    assert marked(text) <= result.lines_of("stream-race")
    assert "nothing orders thread" in result.stderr


@pytest.mark.full
def test_threads_that_unseen_code_may_have_ordered_count_as_one(tmp_path):
    racy = scene(*NO_ORDERS["a relaxed atomic"], is_racy=True)
    text = f'#include <dlfcn.h>{PRELUDE} int main() {{ aclrtSetDevice(0); dlopen("libm.so.6", RTLD_NOW); {racy} }}'
    assert run(tmp_path, text, command="check").status == 0


SIGNAL, POLL = "asc_atomic_exch(flag, 1);", "while (asc_atomic_add(flag, 0) == 0) {}"
STORE, LOAD, FENCE = "*data = 1;  // HERE\n", "*out = *data;  // HERE\n", "asc_threadfence();"
HAND_OVERS = {
    "in order": (STORE + FENCE + SIGNAL, POLL + FENCE + LOAD),
    "the flag before the data": (SIGNAL + FENCE + STORE, POLL + FENCE + LOAD),
    "the data before the poll": (STORE + FENCE + SIGNAL, LOAD + POLL),
    "no fence": (STORE + SIGNAL, POLL + FENCE + LOAD),
}


@pytest.fixture(scope="module")
def batch():
    signature = "__global__ void k(int* data, int* flag, int* out)"
    rows = {(key, side): pair[side] for key, pair in HAND_OVERS.items() for side in (0, 1)}
    return Batch({row: f"{signature} {{\n{body} }}" for row, body in rows.items()})


@pytest.mark.parametrize("seed", [None, *range(4)])
@pytest.mark.parametrize("key", HAND_OVERS)
def test_a_flag_orders_only_what_comes_before_its_store_and_after_its_poll(batch, key, seed):
    with spmd_ascend.Runtime(backend="local", check=True, seed=seed, timeout=60) as rt:
        pointers = [rt.aclrtMalloc(4) for _ in range(3)]
        for pointer in pointers:
            rt.aclrtMemset(pointer, 0)
        for side in (1, 0):
            batch[key, side][1, 1, 0, rt.aclrtCreateStream()](*pointers)
        code_of(rt.aclrtSynchronizeDevice)
        findings = rt.findings
    if key == "in order":
        assert not findings
    else:
        assert [finding.kind for finding in findings] == ["stream-race"]
        assert batch.marked[key, 0] | batch.marked[key, 1] <= cited(findings)
