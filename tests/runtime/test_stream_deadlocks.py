"""Waits that nothing can satisfy are reported with their calls, and those that something may yet are not."""

import threading

import pytest
from programs import code_of, marked, run

from host_runtime.scheduling import deadlock

PROGRAM = """
#include <pthread.h>
__global__ void poll(volatile int* flag) { asc_atomic_add((int*)flag + 1, 1); while (*flag == 0) {} }
__global__ void set(int* flag) { *flag = 1; }
void Nothing(void*) {}
int main() {
    aclrtStream a, b;
    aclrtEvent event, bit;
    aclrtNotify first, second;
    aclrtSetDevice(0), aclrtCreateStream(&a), aclrtCreateStream(&b), aclrtCreateEvent(&event);
    aclrtCreateEventWithFlag(&bit, ACL_EVENT_SYNC), aclrtCreateNotify(&first, 0), aclrtCreateNotify(&second, 0);
    int* gm = Device<int>(2);
    aclrtMemset(gm, 8, 0, 8), aclrtLaunchHostFunc(nullptr, Nothing, nullptr), aclrtSynchronizeDevice();
    switch (getchar() - 'a') {
CASES
    }
}"""

# The statements, of which the last gives the code; that code; and what the report must say.
CASES = {
    "a notify that is never recorded": (
        ["aclrtWaitAndResetNotify(first, a, 0);  // HERE", "aclrtSynchronizeStream(a);  // HERE"],
        107019,
        ["aclrtSynchronizeStream can never finish", "stream 1 in aclrtWaitAndResetNotify", "no record of the notify"],
    ),
    "a cycle": (
        [
            "aclrtWaitAndResetNotify(first, a, 0);  // HERE",
            "aclrtRecordEvent(event, a);  // HERE",
            "aclrtStreamWaitEvent(b, event);  // HERE",
            "aclrtRecordNotify(first, b);  // HERE",
            "aclrtSynchronizeEvent(event);  // HERE",
        ],
        107019,
        ["streams that wait for each other", "is queued on stream 1", "is queued on stream 2"],
    ),
    "a stream that waits for itself": (
        [
            "aclrtValueWait(gm, 3, 1, a);  // HERE",
            "aclrtValueWrite(gm, 3, 0, a);  // HERE",
            "aclrtSynchronizeDevice();",
        ],
        107019,
        ["for EQ 3 of a word that is 0", "a write of that word is queued on stream 1"],
    ),
    "a waiter that a reset stranded": (
        [
            "aclrtRecordEvent(bit, a), aclrtResetEvent(bit, a), aclrtSynchronizeStream(a);  // HERE",
            "aclrtStreamWaitEvent(b, bit);  // HERE",
            "aclrtSynchronizeStream(b);",
        ],
        107019,
        ["the event was reset"],
    ),
    "a waiter on an aborted stream": (
        [
            "aclrtWaitAndResetNotify(first, a, 0);",
            "aclrtRecordEvent(event, a);  // HERE",
            "aclrtStreamWaitEvent(b, event), aclrtStreamAbort(a);  // HERE",
            "aclrtSynchronizeStream(b);",
        ],
        107019,
        ["the event's record was dropped from stream 1"],
    ),
    "a record that was lost": (
        [
            "aclrtRecordNotify(second, a);",
            "aclrtRecordNotify(second, a), aclrtSynchronizeStream(a);  // HERE",
            "aclrtWaitAndResetNotify(second, b, 0);",
            "aclrtWaitAndResetNotify(second, b, 0);  // HERE",
            "aclrtSynchronizeStream(b);",
        ],
        107019,
        ["a notify is one bit"],
    ),
    "a kernel that polls for work queued behind it": (
        [
            "poll<<<1, 1, 0, a>>>(gm);  // HERE",
            "aclrtRecordEvent(event, a);  // HERE",
            "aclrtStreamWaitEvent(b, event);  // HERE",
            "set<<<1, 1, 0, b>>>(gm);",
            "aclrtSynchronizeDevice();",
        ],
        507034,
        ["poll can make no progress", "stream 2 in aclrtStreamWaitEvent"],
    ),
    "a kernel that has all the cores, and polls for one that has none": (
        [
            "poll<<<64, 1, 0, a>>>(gm);  // HERE",
            "for (int began = 0; began < 64;) aclrtMemcpy(&began, 4, gm + 1, 4, ACL_MEMCPY_DEVICE_TO_HOST);",
            "set<<<1, 1, 0, b>>>(gm);  // HERE",
            "aclrtSynchronizeDevice();",
        ],
        507034,
        ["stream 2, for a core to start set on"],
    ),
    "a callback that only the waiting thread could run": (
        [
            "aclrtSubscribeReport(pthread_self(), a);",
            "aclrtLaunchCallback(Nothing, nullptr, ACL_CALLBACK_BLOCK, a);  // HERE",
            "aclrtSynchronizeStream(a);",
        ],
        107019,
        ["its thread does not call aclrtProcessReport"],
    ),
    "a report that never comes": (
        ["aclrtSubscribeReport(pthread_self(), a);", "aclrtProcessReport(-1);  // HERE"],
        107019,
        ["aclrtProcessReport waits for ever"],
    ),
}


def program():
    cases = [
        "\n".join([f"case {index}:", *statements[:-1], f"int code{index} = {statements[-1]}"]).replace(
            ":\n", ": {\n", 1
        )
        + f'\nprintf("%d", code{index}); return 0; }}'
        for index, (statements, _, _) in enumerate(CASES.values())
    ]
    return PROGRAM.replace("CASES", "\n".join(cases))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("deadlocks")


@pytest.mark.parametrize("options", [(), ("--seed", "2")], ids=["free", "seeded"])
@pytest.mark.parametrize("case", CASES)
def test_reported(folder, case, options):
    index, text, (_, code, words) = list(CASES).index(case), program(), CASES[case]
    result = run(folder, text, "--timeout", "60", *options, input=chr(ord("a") + index))
    own = marked(text.partition(f"case {index + 1}:")[0]) - marked(text.partition(f"case {index}:")[0])
    assert (result.stdout, len(result.report["findings"])) == (str(code), 1), result.stderr
    assert own and own <= result.lines_of("deadlock") and all(word in result.stderr for word in words), result.stderr


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(deadlock, "PATIENCE_S", 0.2)


def test_a_thread_that_is_asleep_may_yet_help(each_rt, impatient):
    notify = each_rt.aclrtCreateNotify()
    each_rt.aclrtWaitAndResetNotify(notify)
    threading.Timer(1, each_rt.aclrtRecordNotify, (notify, each_rt.aclrtCreateStream())).start()
    each_rt.aclrtSynchronizeStream()


def test_a_thread_that_is_blocked_too_will_not(each_rt, impatient):
    never = threading.Event()
    threading.Thread(target=never.wait).start()
    each_rt.aclrtWaitAndResetNotify(each_rt.aclrtCreateNotify())
    assert code_of(each_rt.aclrtSynchronizeStream) == 107019
    never.set()


def test_a_loop_that_polls_a_stuck_stream_ends_and_other_streams_are_left_alone(each_rt, impatient):
    rt, notify, other = each_rt, each_rt.aclrtCreateNotify(), each_rt.aclrtCreateStream()
    rt.aclrtWaitAndResetNotify(rt.aclrtCreateNotify())
    rt.aclrtWaitAndResetNotify(notify, other)
    while rt.aclrtStreamQuery():
        pass
    assert code_of(rt.aclrtSynchronizeStream) == 107019
    rt.aclrtRecordNotify(notify)
    rt.aclrtSynchronizeStream(other)
