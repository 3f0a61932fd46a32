"""Waits that nothing can satisfy are reported with their calls, and those that something may yet are not."""

import threading

import pytest
from programs import code_of, marked, run

from host_runtime.scheduling import deadlock

pytestmark = pytest.mark.full

PROGRAM = """
#include <pthread.h>

__global__ void poll(volatile int* flag) {
    asc_atomic_add((int*)flag + 1, 1);
    while (*flag == 0) {}
}
__global__ void set(int* flag) { *flag = 1; }
void Nothing(void*) {}

aclrtStream a, b;
aclrtEvent event, bit;
aclrtNotify first, second;
int* gm;

// Each case returns the code of the call that waits.

int notify_that_is_never_recorded() {
    aclrtWaitAndResetNotify(first, a, 0);  // HERE
    return aclrtSynchronizeStream(a);  // HERE
}

int cycle() {
    aclrtWaitAndResetNotify(first, a, 0);  // HERE
    aclrtRecordEvent(event, a);  // HERE
    aclrtStreamWaitEvent(b, event);  // HERE
    aclrtRecordNotify(first, b);  // HERE
    return aclrtSynchronizeEvent(event);  // HERE
}

int stream_that_waits_for_itself() {
    aclrtValueWait(gm, 3, 1, a);  // HERE
    aclrtValueWrite(gm, 3, 0, a);  // HERE
    return aclrtSynchronizeDevice();
}

int waiter_that_a_reset_stranded() {
    aclrtRecordEvent(bit, a);
    aclrtResetEvent(bit, a);  // HERE
    aclrtSynchronizeStream(a);
    aclrtStreamWaitEvent(b, bit);  // HERE
    return aclrtSynchronizeStream(b);
}

int waiter_on_an_aborted_stream() {
    aclrtWaitAndResetNotify(first, a, 0);
    aclrtRecordEvent(event, a);  // HERE
    aclrtStreamWaitEvent(b, event);  // HERE
    aclrtStreamAbort(a);
    return aclrtSynchronizeStream(b);
}

int record_that_was_lost() {
    aclrtRecordNotify(second, a);
    aclrtRecordNotify(second, a);  // HERE
    aclrtSynchronizeStream(a);
    aclrtWaitAndResetNotify(second, b, 0);
    aclrtWaitAndResetNotify(second, b, 0);  // HERE
    return aclrtSynchronizeStream(b);
}

int kernel_that_polls_for_work_queued_behind_it() {
    poll<<<1, 1, 0, a>>>(gm);  // HERE
    aclrtRecordEvent(event, a);  // HERE
    aclrtStreamWaitEvent(b, event);  // HERE
    set<<<1, 1, 0, b>>>(gm);
    return aclrtSynchronizeDevice();
}

int kernel_with_all_cores_that_polls_for_one_with_none() {
    poll<<<64, 1, 0, a>>>(gm);  // HERE
    int began = 0;
    while (began < 64) aclrtMemcpy(&began, 4, gm + 1, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    set<<<1, 1, 0, b>>>(gm);  // HERE
    return aclrtSynchronizeDevice();
}

int callback_that_only_the_waiting_thread_could_run() {
    aclrtSubscribeReport(pthread_self(), a);
    aclrtLaunchCallback(Nothing, nullptr, ACL_CALLBACK_BLOCK, a);  // HERE
    return aclrtSynchronizeStream(a);
}

int report_that_never_comes() {
    aclrtSubscribeReport(pthread_self(), a);
    return aclrtProcessReport(-1);  // HERE
}

int main(int, char** words) {
    aclrtSetDevice(0);
    aclrtCreateStream(&a);
    aclrtCreateStream(&b);
    aclrtCreateEvent(&event);
    aclrtCreateEventWithFlag(&bit, ACL_EVENT_SYNC);
    aclrtCreateNotify(&first, 0);
    aclrtCreateNotify(&second, 0);
    gm = Device<int>(2);
    aclrtMemset(gm, 8, 0, 8);
    aclrtLaunchHostFunc(nullptr, Nothing, nullptr);  // the thread that this starts must not delay the verdict
    aclrtSynchronizeDevice();

    int (*const cases[])() = {CASE_NAMES};
    printf("%d", cases[atoi(words[1])]());
}"""

# For each function of the program: the code that it returns, and what the report must say.
CASES = {
    "notify_that_is_never_recorded": (
        107019,
        ["aclrtSynchronizeStream can never finish", "stream 1 in aclrtWaitAndResetNotify", "no record of the notify"],
    ),
    "cycle": (107019, ["streams that wait for each other", "is queued on stream 1", "is queued on stream 2"]),
    "stream_that_waits_for_itself": (
        107019,
        ["for EQ 3 of a word that is 0", "a write of that word is queued on stream 1"],
    ),
    "waiter_that_a_reset_stranded": (107019, ["the event was reset"]),
    "waiter_on_an_aborted_stream": (107019, ["the event's record was dropped from stream 1"]),
    "record_that_was_lost": (107019, ["a notify is one bit"]),
    "kernel_that_polls_for_work_queued_behind_it": (
        507034,
        ["poll can make no progress", "stream 2 in aclrtStreamWaitEvent"],
    ),
    "kernel_with_all_cores_that_polls_for_one_with_none": (507034, ["stream 2, for a core to start set on"]),
    "callback_that_only_the_waiting_thread_could_run": (107019, ["its thread does not call aclrtProcessReport"]),
    "report_that_never_comes": (107019, ["aclrtProcessReport waits for ever"]),
}


def marked_in(function):
    start = PROGRAM.index(f"int {function}()")
    end = PROGRAM.index("\n}", start)
    return marked(PROGRAM[:end]) - marked(PROGRAM[:start])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("deadlocks")


@pytest.mark.parametrize("options", [(), ("--seed", "2")], ids=["free", "seeded"])
@pytest.mark.parametrize("case", CASES)
def test_reported(folder, case, options):
    code, words = CASES[case]
    text = PROGRAM.replace("CASE_NAMES", ", ".join(CASES))
    result = run(folder, text, "--timeout", "60", *options, "--", str(list(CASES).index(case)))
    own = marked_in(case)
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
