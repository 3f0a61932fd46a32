"""What `run`, `check` and `stress` say of the order of streams and threads, and of calls that pass by luck."""

import json

import pytest
from programs import ROOT, marked, run, run_files

pytestmark = pytest.mark.full

PIPELINE = ROOT / "examples/pipeline.asc"


def traced(folder, seed, command="run"):
    result = run_files(folder, PIPELINE, "--seed", str(seed), "--trace", "trace.json", command=command)
    return result, json.loads((folder / "trace.json").read_text())["traceEvents"]


def tasks(events, name):
    streams = {event["pid"] for event in events if event["ph"] == "M" and event["args"].get("name") == "streams"}
    found = [event for event in events if event["pid"] in streams and (event["ph"], event["name"]) == ("X", name)]
    return sorted(found, key=lambda event: event["ts"])


def test_the_trace_shows_the_order_that_gave_the_result(tmp_path):
    totals = set()
    for seed in range(1, 5):
        result, events = traced(tmp_path, seed)
        kernel, upload = tasks(events, "accumulate")[0], tasks(events, "aclrtMemcpyAsync")[1]
        if kernel["ts"] + kernel["dur"] <= upload["ts"]:
            assert result.stdout == "total: 96\n"
        if upload["ts"] + upload["dur"] <= kernel["ts"]:
            assert result.stdout == "total: 128\n"
        totals.add((result.stdout, kernel["ts"] < upload["ts"]))
        assert [event["ph"] for event in events if event["name"] == "event"] == ["s", "f"] * 2
    assert totals >= {("total: 96\n", True), ("total: 128\n", False)}


def test_a_finding_is_marked_on_both_its_tasks(tmp_path):
    _, events = traced(tmp_path, 2, command="check")
    racing = tasks(events, "accumulate")[0], tasks(events, "aclrtMemcpyAsync")[1]
    marks = [event for event in events if event["name"] == "error[stream-race]"]
    assert {(mark["tid"], mark["ts"]) for mark in marks} == {(task["tid"], task["ts"]) for task in racing}


def test_the_order_of_threads_makes_no_outcomes_but_their_results_do(tmp_path):
    text = """
    #include <unistd.h>
    #include <thread>
    __global__ void put(int* word, int value) { *word = value; }
    void Serve(int value, bool waits) {
        aclrtSetDevice(0);
        aclrtStream stream;
        int* word = Device<int>(1);
        aclrtCreateStream(&stream);
        usleep(getpid() % 2 == value ? 50000 : 0);
        put<<<1, 1, 0, stream>>>(word, value);
        for (int turn = 0; turn < 20; ++turn) aclrtMemset(Device<int>(1), 4, 0, 4);
        if (waits) aclrtSynchronizeStream(stream);
        aclrtMemcpy(&value, 4, word, 4, ACL_MEMCPY_DEVICE_TO_HOST);
        aclrtDestroyStream(stream);
    }
    int main(int count, char**) {
        std::thread one(Serve, 0, count == 1), other(Serve, 1, count == 1);
        one.join(), other.join();
    }"""
    assert len(run(tmp_path, text, "--seeds", "8", command="stress").report["outcomes"]) == 1
    hasty = run(tmp_path, text, "--seeds", "32", "--", "hasty", command="stress")
    assert len(hasty.report["outcomes"]) > 1 and " against " in hasty.stderr


def test_misuse_that_passes_gets_a_remark_and_a_second_init_gets_none(tmp_path):
    text = """
    __global__ void idle() {}
    int main() {
        aclInit(nullptr);
        printf("%d", aclInit(nullptr));
        aclrtSetDevice(0);
        aclrtStream stream;
        int *gm = Device<int>(1), *pinned;
        aclrtCreateStream(&stream), aclrtMallocHost(&pinned, 4), *pinned = 1;
        aclrtMemcpy(gm, 4, pinned, 4, ACL_MEMCPY_DEVICE_TO_HOST);
        aclrtMemcpyAsync(gm, 4, pinned, 4, ACL_MEMCPY_DEVICE_TO_HOST, stream);  // HERE
        aclrtSynchronizeStream(stream);
        idle<<<1, 1, 0, stream>>>();
        aclrtDestroyStreamForce(stream);  // HERE
        aclrtFree(gm);
    }"""
    result = run(tmp_path, text, command="check")
    assert (result.status, result.stdout, result.report["findings"]) == (0, "100002", [])
    assert {warning["locations"][0]["line"] for warning in result.report["warnings"]} == marked(text)
