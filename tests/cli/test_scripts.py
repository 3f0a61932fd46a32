"""A script that starts several programs is one run, in which they share memory, events and notifies."""

import subprocess
import sys

import pytest
from programs import COMMAND, HEADERS, marked, run, run_files

pytestmark = pytest.mark.full

PAIR = r"""
#include <unistd.h>
#include <string>
__global__ void put(int* data) { *data = 42; }  // HERE

struct Keys {
    char memory[65], notify[65];
    aclrtIpcEventHandle event;
    uint64_t physical;
};

int* Map(aclrtDrvMemHandle memory) {
    void* start;
    aclrtReserveMemAddress(&start, 2 << 20, 0, nullptr, 0);
    aclrtMapMem(start, 2 << 20, 0, memory, 0);
    return (int*)start;
}

void Produce(std::string how) {
    Keys keys;
    aclrtEvent event;
    aclrtNotify notify;
    aclrtDrvMemHandle physical;
    aclrtPhysicalMemProp properties{{}, {}, ACL_HBM_MEM_HUGE, {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    int* data = Device<int>(1);
    aclrtMemset(data, 4, 0, 4);
    aclrtIpcMemGetExportKey(data, 4, keys.memory, 65, how == "uninvited" ? 0 : 1);
    aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC), aclrtIpcGetEventHandle(event, &keys.event);
    aclrtCreateNotify(&notify, 0), aclrtNotifyGetExportKey(notify, keys.notify, 65, 2);
    aclrtMallocPhysical(&physical, 2 << 20, &properties, 0);
    aclrtMemExportToShareableHandle(physical, ACL_MEM_HANDLE_TYPE_NONE, 1, &keys.physical);
    put<<<1, 1>>>(how == "physical" ? Map(physical) : data);
    aclrtRecordEvent(event, nullptr), aclrtRecordNotify(notify, nullptr);
    if (how == "message" || how == "physical") aclrtSynchronizeDevice();
    (void)!write(1, &keys, sizeof keys);
    char nothing;
    (void)!read(0, &nothing, 1);  // until the other process has ended
    aclrtSynchronizeDevice();
    _exit(0);
}

int Consume(std::string how) {
    Keys keys;
    aclrtEvent event;
    aclrtNotify notify;
    aclrtDrvMemHandle physical;
    int *data, seen;
    (void)!read(0, &keys, sizeof keys);
    if (aclrtIpcMemImportByKey((void**)&data, keys.memory, 0)) return 3;
    if (how == "event") aclrtIpcOpenEventHandle(keys.event, &event), aclrtStreamWaitEvent(nullptr, event);
    if (how == "notify") aclrtNotifyImportByKey(&notify, keys.notify, 0), aclrtWaitAndResetNotify(notify, nullptr, 0);
    if (how == "physical") aclrtMemImportFromShareableHandle(keys.physical, 0, &physical), data = Map(physical);
    aclrtMemcpyAsync(&seen, 4, data, 4, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);  // HERE
    aclrtIpcMemClose(keys.memory);
    fprintf(stderr, "seen %d\n", seen);
    return 0;
}

int main(int, char** words) {
    aclrtSetDevice(0);
    if (words[1][0] == 'p') Produce(words[2]);
    return Consume(words[2]);
}
"""

SCRIPT = """#!/usr/bin/env bash
rm -f back; mkfifo back
"$1" p "$2" <back | "$1" c "$2" >back
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    (folder / "pair.asc").write_text(HEADERS + PAIR)
    subprocess.run([*COMMAND, "cc", "pair.asc", "-o", "pair"], cwd=folder, check=True)
    return folder / "pair"


def run_pair(folder, program, how, *words, command="check"):
    (folder / "run.sh").write_text(SCRIPT)
    return run_files(folder, *words, "run.sh", "--", program, how, command=command)


@pytest.mark.parametrize("how", ["event", "notify", "message", "physical"])
def test_what_orders_two_processes(tmp_path, program, how):
    for words in ([], ["--seed", "3"]):
        result = run_pair(tmp_path, program, how, "--kinds", "stream-race,use-after-free,uninitialized", *words)
        assert (result.status, result.report["findings"]) == (0, []) and "seen 42" in result.stderr, result.stderr


def test_a_race_between_processes_is_found_and_seeds_show_it(tmp_path, program):
    result = run_pair(tmp_path, program, "nothing")
    assert marked(PAIR) <= result.lines_of("stream-race"), result.stderr
    assert run_pair(tmp_path, program, "nothing", "--seeds", "32", command="stress").status == 66
    assert run_pair(tmp_path, program, "event", "--seeds", "4", command="stress").status == 0


def test_only_an_invited_process_imports(tmp_path, program):
    result = run_pair(tmp_path, program, "uninvited", command="run")
    assert result.status == 3 and "aclrtIpcMemImportByKey" in result.report["findings"][0]["message"]


def test_a_forked_child_is_a_process_of_the_same_run(tmp_path):
    text = """
    #include <sys/wait.h>
    #include <unistd.h>
    int main() {
        int ends[2], *data, seen = 0;
        char key[65];
        (void)!pipe(ends);
        const bool is_child = fork() == 0;
        aclrtSetDevice(0);
        if (is_child) {
            (void)!read(ends[0], key, 65);
            aclrtIpcMemImportByKey((void**)&data, key, 0), aclrtMemset(data, 4, 1, 4);
            return aclrtIpcMemClose(key);
        }
        aclrtIpcMemGetExportKey(data = Device<int>(1), 4, key, 65, 1);
        (void)!write(ends[1], key, 65);
        wait(nullptr);
        aclrtMemcpy(&seen, 4, data, 4, ACL_MEMCPY_DEVICE_TO_HOST), aclrtIpcMemClose(key), aclrtFree(data);
        printf("%x", seen);
    }"""
    result = run(tmp_path, text, command="check")
    assert (result.status, result.stdout) == (0, "1010101"), result.stderr


@pytest.mark.parametrize(("name", "text"), [("none.sh", "true"), ("none", f"#!{sys.executable}\npass")])
def test_a_script_that_starts_no_program_is_no_all_clear(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = run_files(tmp_path, name, command="check")
    assert result.status != 0 and "no program that it started called the runtime" in result.stderr


def test_a_shell_script_from_windows_is_refused_by_its_cause(tmp_path):
    (tmp_path / "run.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    result = run_files(tmp_path, "run.sh")
    assert result.status == 2 and "save it with Unix line endings" in result.stderr
