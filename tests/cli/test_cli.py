import os
import subprocess
import sys

import pytest
from programs import COMMAND, HEADERS, ROOT, marked, run, run_files, sharers

EXAMPLE = ROOT / "examples/vector_add.asc"
EXAMPLE_OUTPUT = "SIMT: PASS\nSIMD: PASS\nhybrid: PASS\n"


def test_the_report(tmp_path):
    result = run_files(tmp_path, EXAMPLE, "--workers", "3")
    assert (result.status, result.stdout, result.stderr) == (0, EXAMPLE_OUTPUT, "")
    assert sharers(result.report["launches"][1].pop("blocks_per_worker"), 16) == 3
    seconds = result.report["launches"][1].pop("seconds")
    assert seconds["computing"] > 0 and seconds["fetching"] == seconds["committing"] == 0
    assert seconds["computing"] + seconds["idle"] == pytest.approx(3 * seconds["total"], abs=1e-5)
    assert result.report["launches"][1] == {
        "kernel": "add_tiles",
        "blocks": 16,
        "blocks_per_node": [16],
        "fetched_bytes_per_node": [0],
        "copied_bytes_per_node": [0],
        "replays": 0,
    }
    assert (result.report["format"], result.report["exit_code"], result.report["findings"]) == (1, 0, [])


def test_arguments_input_and_status_are_the_programs_own(tmp_path):
    text = """
int main(int count, char** words) {
    for (int i = 1; i < count; ++i) printf("[%s]", words[i]);
    printf("%c %s", getchar(), GREETING);
    exit(7);
}"""
    result = run(tmp_path, text, '-DGREETING="a $(b) c"', "--", "--json", "", "--", "中 文", input="x")
    assert (result.status, result.stdout) == (7, "[--json][][--][中 文]x a $(b) c")
    assert result.stderr == "spmd-ascend: the program exited with status 7\n"


@pytest.mark.full
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("gbk", "\r\n"), ("utf-8", "\r")])
@pytest.mark.parametrize("folder", ["算子 目录", "a;b $x#y'z\"", os.fsdecode("旧".encode("gbk"))], ids=ascii)
def test_files_as_people_save_them(tmp_path, folder, encoding, newline):
    header = (
        "#pragma once // 核函数 淺\n"
        "__global__ void k(int* p) {\n"
        "*p = 1; /* 错误 */ }\n"
        "inline void go() { k<<<1, 1>>>(nullptr); }\n"
    )
    main = (
        '#include "a b.h" // 誠\n'
        '#include "acl/acl.h"\n'
        "int main() { aclrtSetDevice(0); go(); return aclrtSynchronizeDevice() != 507035; }"
    )
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "a b.h").write_text(header, encoding=encoding, newline=newline)
    (tmp_path / folder / "主 程序.asc").write_text(main, encoding=encoding, newline=newline)
    result = run_files(tmp_path, f"{folder}/主 程序.asc")
    assert result.status == 0, result.stderr
    assert result.report["findings"][0]["locations"][0] == {"file": str(tmp_path / folder / "a b.h"), "line": 3}
    assert "a b.h:3 | *p = 1;" in result.stderr


def test_a_compile_error_quotes_the_users_text(tmp_path):
    text = "__global__ void k(float* x) {}\nint main() { k<<<1, 1, 0, nullptr>>>(1.5); }  // HERE"
    result = run(tmp_path, text)
    assert (result.status, result.stdout, result.report["exit_code"]) == (2, "", 2)
    assert marked(text) <= result.lines_of("compile")
    assert f"op.asc:{min(marked(text))} | int main() {{ k<<<1, 1, 0, nullptr>>>(1.5); }}" in result.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.asc"], "missing.asc: No such file"),
        (["."], "Is a directory"),
        ([sys.executable], "does not use the emulator"),
        (["wide.asc"], "has null bytes"),
        (["empty.asc"], "empty.asc has no main()"),
        (["empty.asc", "--device", "gpu"], "there is no device 'gpu'"),
        (["empty.asc", "--workers", "0"], "workers is 0"),
        (["empty.asc", "--timeout", "-1"], "not a positive number"),
        (["empty.asc", "-D", "1X"], "not NAME or NAME=VALUE"),
        (["empty.asc", "--json", "no/such.json"], "--json cannot write to no/such.json"),
        (["empty.asc", "--json", "empty.asc"], "which is one of the inputs"),
    ],
)
def test_usage_errors(tmp_path, words, message):
    (tmp_path / "empty.asc").touch()
    (tmp_path / "wide.asc").write_text("int main() {}", "utf-16")
    result = run_files(tmp_path, *words)
    assert result.status == 2 and message in result.stderr
    assert (tmp_path / "empty.asc").read_text() == ""


@pytest.mark.full
@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("*(volatile int*)nullptr = 1;", 139, "SIGSEGV (Segmentation fault): it used a null pointer"),
        ("gm[2] = 1;", 139, "it touched device memory"),
        ("abort();", 134, "SIGABRT"),
        ("throw 1;", 134, "SIGABRT"),
        ("assert(gm == nullptr);", 134, "SIGABRT"),
    ],
)
def test_a_crash_in_main(tmp_path, statement, status, message):
    text = f'int main() {{ aclrtSetDevice(0); int* gm = Device<int>(4); printf("so far");\n{statement}  // HERE\n}}'
    result = run(tmp_path, text)
    assert (result.status, result.stdout) == (status, "so far")
    assert message in result.stderr and marked(text) <= result.lines_of("crash")


@pytest.mark.full
@pytest.mark.parametrize(
    "text",
    [
        "int main() {\n for (;;) {}  // HERE\n}",
        "__global__ void k(int* p) {\n for (;;) ++p[threadIdx.x];  // HERE\n}\n"
        "int main() { aclrtSetDevice(0); k<<<9, 1>>>(Device<int>(1));\n aclrtSynchronizeDevice();  // HERE\n}",
        "__global__ __mix__(0, 1) void k() {\n for (;;) SyncAll();  // HERE\n}\n"
        "int main() { aclrtSetDevice(0); k<<<9, 0>>>(); aclrtSynchronizeDevice(); }",
    ],
    ids=["host", "kernel", "barriers"],
)
def test_an_endless_loop_is_located(tmp_path, text):
    result = run(tmp_path, text, "--timeout", "3")
    assert result.status == 124 and marked(text) <= result.lines_of("timeout")


@pytest.mark.full
def test_faults_in_a_ray_actor_are_caught_as_in_a_plain_worker(tmp_path):
    text = """
__global__ void wild(int* p) { p[threadIdx.x] = 1; }  // HERE
__global__ void endless() { for (;;) {} }  // HERE
int main() {
    aclrtSetDevice(0);
    int on_the_host[8];
    wild<<<2, 8>>>(on_the_host);
    printf("%d", aclrtSynchronizeDevice());
    endless<<<2, 8>>>();
    aclrtSynchronizeDevice();
}"""
    result = run(tmp_path, text, "--timeout", "6", backend="ray")
    assert (result.status, result.stdout) == (124, "507035")
    assert "accesses host memory, through the argument p" in result.stderr
    assert marked(text) <= result.lines_of("out-of-bounds") | result.lines_of("timeout")


def test_a_program_may_end_while_its_kernel_runs(tmp_path):
    result = run(
        tmp_path, "__global__ void k() { for (;;) {} }\nint main() { aclrtSetDevice(0); k<<<1, 1>>>(); exit(3); }"
    )
    assert result.status == 3 and "the program ended without waiting for k" in result.stderr


@pytest.mark.full
def test_without_a_system_compiler(tmp_path):
    """Zig builds its C++ library, which takes minutes."""
    text = """
#include <iostream>
#include <stdexcept>
__global__ void k(half* out, double x) { asc_syncthreads(); *out = x; printf("%g ", *out); }
int main() {
    aclrtSetDevice(0);
    k<<<1, 1>>>(Device<half>(1), 2049);
    try { throw std::runtime_error("caught"); } catch (const std::exception& error) {
        std::cout << aclrtSynchronizeDevice() << error.what();
    }
}"""
    (tmp_path / "op.asc").write_text(HEADERS + text)
    result = run_files(tmp_path, "op.asc", env={**os.environ, "PATH": str(tmp_path)})
    assert (result.status, result.stdout) == (0, "2048 0caught"), result.stderr


def test_version():
    assert subprocess.run([*COMMAND, "--version"], capture_output=True, text=True).stdout.startswith("spmd-ascend 0.")
