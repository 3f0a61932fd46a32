"""Writing and running the small programs that the tests are made of. `// HERE` marks a guilty line."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import spmd_ascend

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-P", "-m", "spmd_ascend"]

HEADERS = """\
#include <cstdlib>
#include "acl/acl.h"
#include "kernel_operator.h"
#include "simt_api/asc_simt.h"
using namespace AscendC;
template <typename T> __aicore__ inline auto Gm(T* at) { GlobalTensor<T> t; t.SetGlobalBuffer(at); return t; }
template <typename T> __aicore__ inline LocalTensor<T> Ub(uint32_t at) { return {TPosition::VECCALC, at, 1024}; }
template <HardEvent event> __aicore__ inline void Order() { SetFlag<event>(0); WaitFlag<event>(0); }
template <typename T> T* Device(size_t n) { T* p; aclrtMalloc(&p, n * sizeof(T)); return p; }
"""

# It prints "running" once its kernel is launched, and then waits for ever.
ENDLESS = """
__global__ void k() { for (;;) {} }

int main() {
    aclrtSetDevice(0);
    k<<<2, 1>>>();
    puts("running");
    fflush(stdout);
    aclrtSynchronizeDevice();
}"""


def kernels(text, **options):
    """Compiles the text, after HEADERS."""
    return spmd_ascend.compile(source=HEADERS + text, **options)


def marked(text):
    """The numbers of the lines that end in `// HERE`, as reports count them."""
    return {number for number, line in enumerate((HEADERS + text).splitlines(), 1) if line.endswith("// HERE")}


def cited(findings):
    """The numbers of the lines that the findings cite in a text that was given to `kernels`."""
    return {at.line for finding in findings for at in finding.locations if at.file.endswith("<source>")}


class Batch:
    """The rows of a table of kernels, built as one unit, because a build costs far more than a launch.

    `texts` has a text for each key. Each gets a namespace of its own, and defines a kernel named k.
    `prelude` comes before them all, and `options` are those of compile().
    """

    def __init__(self, texts, prelude="", **options):
        self._namespaces, self.marked, unit = {}, {}, prelude
        for number, (key, text) in enumerate(texts.items()):
            marked_before = marked(unit)
            unit += f"namespace row{number} {{\n{text}\n}}\n"
            self._namespaces[key], self.marked[key] = f"row{number}", marked(unit) - marked_before
        self._module = kernels(unit, **options)

    def __getitem__(self, key):
        return self._module[f"{self._namespaces[key]}::k"]


def failure(text, launch):
    """The one finding of a launch that must fail, which must cite every marked line."""
    ops = kernels(text)
    with pytest.raises(spmd_ascend.AclError) as caught:
        launch(ops)
    (finding,) = caught.value.findings
    assert marked(text) and marked(text) <= cited([finding]), str(finding)
    return caught.value.code, finding


def code_of(call, *arguments):
    """The aclError that the call would return in C++."""
    try:
        call(*arguments)
    except spmd_ascend.AclError as error:
        return error.code
    return 0


def read(rt, pointer, count):
    values = np.empty(count, np.int32)
    rt.aclrtMemcpy(values, pointer)
    return values.tolist()


def sharers(counts, blocks):
    """How many workers or nodes ran some of the blocks. How many each ran depends on the machine's load."""
    assert sum(counts) == blocks
    return np.count_nonzero(counts)


def new_gate(rt, stream):
    """Holds the stream up until the function that this returns is called."""
    word = rt.aclrtMalloc(8)
    rt.aclrtMemset(word, 0)
    rt.aclrtValueWait(word, 1, rt.ACL_STREAM_WAIT_VALUE_AND, stream)
    return lambda: rt.aclrtMemset(word, 1)


def findings_of(rt):
    """Those that a wait for the device raises."""
    try:
        rt.aclrtSynchronizeDevice()
    except spmd_ascend.AclError as error:
        return error.findings
    return []


def is_held(rt, stream):
    return code_of(rt.aclrtSynchronizeStreamWithTimeout, stream, 30) == 507046


@dataclass
class Run:
    """What a run of the command line left. `report` is its JSON report."""

    status: int
    stdout: str
    stderr: str
    report: dict

    def lines_of(self, kind):
        found = [finding for finding in self.report["findings"] if finding["kind"] == kind]
        return {at["line"] for finding in found for at in finding["locations"]}


def run_files(folder, *words, command="run", backend="local", **options):
    report = Path(folder, "report.json")
    words = [*COMMAND, command, "--backend", backend, "--json", report, *words]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace", timeout=600, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return Run(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()) if report.exists() else {})


def run(folder, text, *words, **options):
    """Saves HEADERS and the text as op.asc, and runs the command line on it."""
    Path(folder, "op.asc").write_text(HEADERS + text)
    return run_files(folder, "op.asc", *words, **options)
