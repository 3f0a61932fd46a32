"""When the emulator fails, the run is no success, even if the program looks at no code."""

import os

import pytest
from programs import run

pytestmark = pytest.mark.full

LOSES_A_WORKER = """
__global__ void k() {
    asm volatile("syscall" : : "a"(231), "D"(1) : "rcx", "r11");  // exit_group
}

int main() {
    aclrtSetDevice(0);
    k<<<1, 1>>>();
    aclrtSynchronizeDevice();
}"""

ALLOCATES = """
int main(int, char** words) {
    aclrtSetDevice(0);
    Device<char>(atol(words[1]));
}"""

FORKS = """
#include <sys/wait.h>
#include <unistd.h>

template <typename F> int InChild(F work) {
    int status;
    if (fork() == 0) _exit(work());
    wait(&status);
    return WEXITSTATUS(status);
}

int main() {
    for (int i = 0; i < 2; ++i) {
        printf("%d ", InChild([] { return aclInit(nullptr) != 0 || aclrtSetDevice(0) != 0; }));
    }
    printf("%d ", aclInit(nullptr));
    aclrtSetDevice(0);
    int *gm = Device<int>(1), *pinned;
    aclrtMallocHost((void**)&pinned, 4);
    *pinned = 1;
    const auto is_refused = [&] {
        *pinned += 1;
        aclrtSetDevice(0);
        return aclrtFree(gm) == 107002;
    };
    printf("%d ", InChild(is_refused));
    printf("%d %d", *pinned, aclrtFree(gm));
}"""


@pytest.mark.parametrize(
    ("command", "words", "status"), [("run", [], 2), ("profile", [], 2), ("check", ["--kinds", "gm-race"], 66)]
)
def test_a_lost_worker(tmp_path, command, words, status):
    result = run(tmp_path, LOSES_A_WORKER, *words, command=command)
    assert result.status == result.report["exit_code"] == status and result.lines_of("worker-lost")


@pytest.mark.parametrize(("size", "status"), [(1 << 10, 0), (2 << 20, 2), (1 << 40, 0)])
def test_the_machines_memory_but_not_the_devices(tmp_path, size, status):
    small = "from host_runtime import limits\nlimits.machine_memory = lambda: 1 << 20\n"
    (tmp_path / "sitecustomize.py").write_text(small)
    result = run(tmp_path, ALLOCATES, "--", str(size), env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.status == status and ("this machine has room" in result.stderr) == bool(status)


def test_a_forked_child_has_its_own_runtime_or_none(tmp_path):
    result = run(tmp_path, FORKS)
    assert (result.status, result.stdout) == (0, "0 0 0 1 1 0")
    assert result.stderr == "error: a forked child cannot use its parent's runtime\n"
