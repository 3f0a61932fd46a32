"""`check` of a program from `cc`, whose host code g++ has compiled, finds what it finds in the source."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import COMMAND, run_files

from spmd_ascend.compiler.toolchain import clang

pytestmark = [pytest.mark.full, pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")]

PRELUDE = r"""#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>
#include "acl/acl.h"
static void* gm;
static volatile long seen;
static void Start() { aclrtSetDevice(0); aclrtMalloc(&gm, 64 << 20, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(gm, 64 << 20, 0, 64 << 20); }
static int* Pinned(size_t n) { void* p; aclrtMallocHost(&p, 4 * n); return (int*)memset(p, 0, 4 * n); }
static void Wait() { aclrtSynchronizeDevice(); }
#define UP(p, n) aclrtMemcpyAsync(gm, 4 * (n), p, 4 * (n), ACL_MEMCPY_HOST_TO_DEVICE, nullptr)
#define DOWN(p, n) aclrtMemcpyAsync(p, 4 * (n), gm, 4 * (n), ACL_MEMCPY_DEVICE_TO_HOST, nullptr)
#define MUST(holds) if (!(holds)) { std::printf("line %d fails\n", __LINE__); std::exit(1); }
"""


def build(folder, name, text, *flags):
    """Returns the marked lines."""
    Path(folder, name).write_text(PRELUDE + text)
    done = subprocess.run([*COMMAND, "cc", name, *flags], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {(name, number) for number, line in enumerate((PRELUDE + text).splitlines(), 1) if line.endswith("// HERE")}


def cited(report):
    """For each finding, its kind and its lines."""
    return [
        (finding["kind"], {(Path(at["file"]).name, at["line"]) for at in finding["locations"]})
        for finding in report["findings"]
    ]


def assert_one_race_for_each(marked, report):
    found = cited(report)
    assert {kind for kind, _ in found} == {"stream-race"}
    assert sorted(sorted(lines & marked) for _, lines in found) == [[line] for line in sorted(marked)]


RACY = r"""
int main() {
    Start();
    int *a = Pinned(64), *b = Pinned(64), *c = Pinned(64), *d = Pinned(64), *e = Pinned(4096), *f = Pinned(64);
    DOWN(a + 32, 32);
    for (int i = 0; i < 32; ++i) seen += a[i];
    seen += a[63];  // HERE
    Wait();
    UP(b, 32);
    seen += b[0], b[32] = 1;
    b[31] = 0;  // HERE
    Wait();
    UP(c + 3, 1);
    typedef int Four __attribute__((vector_size(16)));
    *(volatile Four*)c = Four{1, 2, 3, 4};  // HERE
    Wait();
    DOWN(d + 33, 1);
    std::vector<int> copy(d, d + 34 + seen % 1);  // HERE
    Wait();
    UP(e + 4095, 1);
    std::ifstream zeros("/dev/zero");
    zeros.read((char*)e, 4 * 4096);  // HERE
    Wait();
    DOWN(f, 64);
    std::thread([&] {
        seen += f[5];  // HERE
    }).join();
    Wait();
    return aclrtFree(gm) + (copy[33] == 12345);
}"""


@pytest.mark.parametrize("flags", ["-O0", "-O2 -D_FORTIFY_SOURCE=2 -no-pie"])
def test_host_code_that_touches_a_pending_copy(tmp_path, flags):
    marked = build(tmp_path, "main.cpp", RACY, *flags.split())
    built = run_files(tmp_path, "a.out", command="check")
    assert built.status == 66 and "writes bytes 0:16" in built.stderr
    assert_one_race_for_each(marked, built.report)
    assert cited(built.report) == cited(run_files(tmp_path, "main.cpp", command="check").report)


NEIGHBOURS = r"""
static std::atomic<bool> arrived;
static void Tell(void* pinned) { static_cast<int*>(pinned)[2] += 1, arrived = true; }
static void Refill(void* pinned) { std::fill_n(static_cast<int*>(pinned), 64, 3); }
static void OnCrash(int) { _exit(9); }
int main() {
    Start();
    const size_t n = 5000, bytes = 4 * n;
    int *own = Pinned(n + 64), *pending = own + n, file = open("data", O_RDWR | O_CREAT, 0600), ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    signal(SIGSEGV, OnCrash);
    DOWN(pending, 64);
    for (size_t i = 0; i < n; ++i) own[i] = i;
    MUST(write(file, own, bytes) == bytes && pread(file, own, bytes, 0) == bytes);
    iovec parts[] = {{own, 8}, {own + 2, bytes - 8}};
    MUST(pwritev(file, parts, 2, 0) == bytes && writev(ends[0], parts, 2) == bytes);
    MUST(recv(ends[1], own, bytes, MSG_WAITALL) == bytes);
    FILE* stream = fopen("data", "r+");
    setvbuf(stream, nullptr, _IONBF, 0);
    MUST(fread(own, 4, n, stream) == n && fwrite(own, 4, n, stream) == n);
    MUST(std::ofstream("copy").write((char*)own, bytes).flush().good());
    MUST(memmove(own + 1, own, bytes - 4 + seen) == own + 1 && own[n - 1] == n - 2);
    char* text = (char*)memset((char*)pending - 200, 'x', 200);
    text[199] = 0;
    for (int i = 0; i < 199; ++i) MUST(strlen(text + i) == 199 - i);

    std::vector<std::thread> threads;
    for (int t = 1; t <= 3; ++t) threads.emplace_back([=] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        volatile int* counter = pending - t;
        *counter = 0;
        for (int i = 0; i < 200; ++i) *counter = *counter + 1;
        MUST(*counter == 200);
    });
    for (auto& thread : threads) thread.join();
    int status;
    if (fork() == 0) _exit(read(ends[0], own, 0) + (own[n - 1] != 200));
    MUST(wait(&status) > 0 && status == 0);
    MUST(system("test \"$LD_PRELOAD\" = libm.so.6") == 0);

    aclrtLaunchHostFunc(nullptr, Tell, pending);
    while (!arrived) {}
    seen += pending[2];
    aclrtLaunchHostFunc(nullptr, Refill, pending), UP(pending, 64);
    Wait();
    aclrtMemcpy2dAsync(own, 64, gm, 32, 32, 300, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
    for (int i = 0; i < 300 * 16; ++i) if (i % 16 >= 8) own[i] = 1;
    Wait();
    std::puts("PASS");
    return aclrtFree(gm);
}"""


def test_a_correct_program_beside_pending_copies_runs_as_it_would_unwatched(tmp_path):
    build(tmp_path, "main.cpp", NEIGHBOURS, "-O3", "-w", "-D_FORTIFY_SOURCE=2")
    result = run_files(tmp_path, "a.out", command="check", env=os.environ | {"LD_PRELOAD": "libm.so.6"})
    assert (result.status, result.stdout, result.stderr) == (0, "PASS\n", "")


LONG = r"""
int main() {
    Start();
    const size_t n = 16 << 20;
    int *large = Pinned(n), *other = Pinned(n), *parts = Pinned(2000 * 4);
    DOWN(large, n);
    for (size_t i = 0; i < n; ++i) seen += large[i];  // spmd-ascend: ignore
    for (size_t i = 0; i < n; ++i) seen += large[i * 7919 % n];  // HERE
    Wait();
    UP(other, n);
    for (size_t i = n; i-- > 0;) other[i] = 1;  // HERE
    Wait();
    for (int i = 0; i < 2000; ++i) {
        parts[4 * i] = parts[4 * i + 3] = i;
        UP(parts + 4 * i, 4);
    }
    parts[4 * 1500] = 0;  // HERE
    Wait();
    return aclrtFree(gm);
}"""


def test_long_loops_end_and_hide_nothing_that_follows(tmp_path):
    marked = build(tmp_path, "main.cpp", LONG, "-O1")
    assert_one_race_for_each(marked, run_files(tmp_path, "a.out", command="check").report)


CALLBACKS = r"""
static void Refill(void* pinned) {
    static_cast<int*>(pinned)[1] = 3;  // HERE
}
int main() {
    Start();
    int *early = Pinned(64), *staging = Pinned(64), *own = Pinned(64);
    DOWN(early, 64);
    aclrtLaunchHostFunc(nullptr, Refill, own);
    usleep(20000);
    seen += early[0];  // HERE
    Wait();
    aclrtStream other;
    aclrtCreateStream(&other);
    UP(staging, 64);
    aclrtLaunchHostFunc(other, Refill, staging);
    aclrtSynchronizeStream(nullptr);
    Wait();
    return aclrtFree(gm);
}"""
PATIENT = """import runpy
from host_runtime.user_process.built_programs import CallbackDelay
CallbackDelay.FIRST_PATIENCE_S = 600
runpy.run_module("spmd_ascend", run_name="__main__")"""


def test_a_host_function_neither_hides_a_race_nor_escapes_one(tmp_path):
    marked = build(tmp_path, "main.cpp", CALLBACKS)
    words = ["check", "a.out", "--backend", "local", "--json", "report.json"]
    assert subprocess.run([sys.executable, "-c", PATIENT, *words], cwd=tmp_path, capture_output=True).returncode == 66
    assert_one_race_for_each(marked, json.loads((tmp_path / "report.json").read_text()))


LIBRARY = r"""
void Fetch(bool crashes) {
    Start();
    int* pinned = Pinned(64);
    DOWN(pinned, 64);
    seen += pinned[0];  // HERE
    Wait();
    if (crashes) seen += *(int*)gm;  // HERE
    aclrtFree(gm);
}"""
CALLER = r"""
void Fetch(bool crashes);
int main(int count, char**) {
    Fetch(count > 1);  // HERE
}"""


def test_reports_name_lines_in_shared_libraries(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    race, crash = sorted(build(folder, "fetch.cpp", LIBRARY, "-shared", "-o", "libfetch.so"))
    (call,) = build(folder, "main.cpp", CALLER, "-L.", "-lfetch", "-Wl,-rpath,$ORIGIN")
    found = dict(cited(run_files(folder, "a.out", "--", "crash", command="check").report))
    assert found["stream-race"] >= {race, call} and found["crash"] >= {crash, call}


INSTRUCTIONS = """\
mov al, M; mov M, ax; mov r9d, M; mov M, r9; add B, 1; add W, 1; lock add D, 1; cmp Q, 1; mov D, 1; inc Q; test B, 1
movzx eax, B; movsx rax, W; movsxd rax, D; imul eax, D; cmove rax, Q; lock cmpxchg D, ecx; xchg Q, rax; lock xadd W, ax
movss xmm0, M; movsd M, xmm9; movups M, xmm0; movapd xmm0, M; movdqu xmm0, M; movdqa M, xmm0; movntps M, xmm0
movd xmm0, D; movq xmm0, Q; movq Q, xmm0; movd D, xmm0; movhps xmm0, M; movlps M, xmm0; addss xmm0, M; mulpd xmm0, M
paddd xmm0, M; pcmpeqb xmm0, M; pmulld xmm0, M; pmovzxbw xmm0, M; pmovsxbd xmm0, M; ucomiss xmm0, M; comisd xmm0, M
cvtss2sd xmm0, M; cvtsi2ss xmm0, D; cvtsi2sd xmm0, Q; cvttsd2si eax, M; cvtdq2ps xmm0, M; movddup xmm0, M
vmovups ymm0, M; vmovdqu M, ymm12; vmovss M, xmm0; vaddps ymm0, ymm1, M; vpaddw xmm0, xmm1, M; vcvtph2ps ymm0, M
vfmadd231ps ymm0, ymm1, M; vfmadd132sd xmm0, xmm1, M; vinsertf128 ymm0, ymm1, M, 1; vextracti128 M, ymm0, 1
vmovups zmm0, M; vmovdqu64 M, zmm20; vmovdqu8 M, ymm17; vaddss xmm20, xmm1, M; vpminsd zmm0, zmm1, M"""
UNKNOWN = """\
vmovups M{k1}, zmm0; vaddps zmm0, zmm1, M{1to16}; vmaskmovps M, ymm0, ymm1; fld D; psllw xmm0, M; vpmovdb M, zmm0"""


@pytest.mark.skipif(not shutil.which("objdump"), reason="binutils are not installed")
def test_widths_of_accesses_agree_with_the_disassembler(tmp_path):
    known, unknown = (re.split(r"; |\n", listing) for listing in (INSTRUCTIONS, UNKNOWN))
    operands = {"M": "", "B": "byte ptr", "W": "word ptr", "D": "dword ptr", "Q": "qword ptr"}
    lines = [re.sub(r"\b[MBWDQ]\b", lambda name: f"{operands[name[0]]} [rdi]", line) for line in known + unknown]
    padded = "".join(f".balign 16, 0xCC\n{line}\n" for line in lines)
    (tmp_path / "code.s").write_text(f".intel_syntax noprefix\n.globl code\ncode:\n{padded}")
    (tmp_path / "main.cpp").write_text(f"""#include <cstdio>
        #include "{clang.HOST_NATIVE}/watcher/access_width.cpp"
        extern const uint8_t code[][16];
        using spmd::watcher::access_width;
        int main() {{ for (int i = 0; i < {len(lines)}; ++i) printf("%zu ", access_width(code[i])); }}""")

    def output(command):
        return subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    sizes = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}
    names = re.findall(r"(\w+) PTR", output("g++ -c code.s && objdump -d -M intel code.o"))[: len(known)]
    headers = shlex.quote(f"-I{clang.DEVICE_HEADERS}")
    widths = output(f"g++ -std=c++17 {headers} main.cpp code.o && ./a.out").split()
    expected = [sizes[name] for name in names] + [1] * len(unknown)
    assert dict(zip(lines, map(int, widths), strict=True)) == dict(zip(lines, expected, strict=True))
