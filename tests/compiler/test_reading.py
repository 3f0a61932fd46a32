"""A source is read once, by the preprocessor, and all else follows from that reading."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from programs import COMMAND, cited, failure, kernels, run_files

import spmd_ascend
from spmd_ascend.compiler import objects
from spmd_ascend.compiler.frontend import reading

pytestmark = pytest.mark.full

HOST = r"""#include <cstdio>
#include "acl/acl.h"
template <typename Launch> int stored_by(Launch launch) {
    int value = 0, *out;
    aclrtSetDevice(0);
    aclrtMalloc((void**)&out, 4, ACL_MEM_MALLOC_HUGE_FIRST);
    launch(out);
    aclrtSynchronizeDevice();
    aclrtMemcpy(&value, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    aclrtFree(out);
    return value;
}
"""
BOTH_SIDES = (
    HOST
    + """__global__ void put(int* out) { *out = VALUE; }
int main() { printf("%d %d", VALUE, stored_by([](int* out) { put<<<1, 1, 0, nullptr>>>(out); })); }"""
)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def cc(folder, *words, status=0):
    done = subprocess.run([*COMMAND, "cc", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def stored(ops, name="put"):
    out = np.zeros(1, np.int32)
    ops[name][1, 1](out)
    return int(out[0])


@pytest.mark.parametrize("variable", ["CPLUS_INCLUDE_PATH", "CPATH"])
def test_a_header_counts_however_it_was_found(tmp_path, monkeypatch, rt, variable):
    write(tmp_path, {"op.asc": "#include <value.h>\n__global__ void put(int* out) { *out = VALUE; }"})
    for folder, value in (("a", 1), ("b", 2), ("b", 3)):
        write(tmp_path, {f"{folder}/value.h": f"#define VALUE {value}"})
        monkeypatch.setenv(variable, str(tmp_path / folder))
        assert stored(spmd_ascend.compile(tmp_path / "op.asc")) == value


def test_a_header_is_found_through_a_linked_folder(tmp_path, rt):
    text = '#include "../value.h"\n__global__ void put(int* out) { *out = VALUE; }'
    write(tmp_path, {"far/src/op.asc": text, "far/value.h": "#define VALUE 4"})
    (tmp_path / "src").symlink_to("far/src")
    assert stored(spmd_ascend.compile(tmp_path / "src/op.asc")) == 4


def test_a_built_program_needs_none_of_its_headers(tmp_path):
    write(tmp_path, {"op.asc": "#include <value.h>\n" + BOTH_SIDES, "library/value.h": "#define VALUE 5"})
    cc(tmp_path, "op.asc", "-isystem", "library", "-MD", "-MP", "-o", "op")
    assert (tmp_path / "op.d").read_text().count("library/value.h") == 2
    write(tmp_path, {"library/value.h": "#define VALUE 6"})
    assert run_files(tmp_path, "op").stdout == "5 5"


def test_a_users_header_may_hide_one_of_the_toolchains(tmp_path, rt):
    hiding = "#include_next <time.h>\nconstexpr int FROM_TIME = 9;"
    write(tmp_path, {"op.asc": "#include <time.h>\n__global__ void put(int* out) { *out = FROM_TIME; }"})
    write(tmp_path, {"time.h": f"#pragma once\n{hiding}"})
    assert stored(spmd_ascend.compile(tmp_path / "op.asc", include_dirs=[tmp_path])) == 9


def test_a_module_keeps_its_source_for_every_kind_of_build(tmp_path):
    template = "template <int N> __global__ void times(int* out) { *out = N * VALUE; }"
    text = f'#include "sub/value.h"\n__global__ void put(int* out) {{ *out = VALUE; }}\n{template}'
    write(tmp_path, {"p/op.asc": text, "p/sub/value.h": "#define VALUE 3"})
    ops = spmd_ascend.compile(tmp_path / "p/op.asc")
    write(tmp_path, {"p/sub/value.h": "#define VALUE 4"})
    with spmd_ascend.Runtime(backend="local", workers=1, check=True):
        assert (stored(ops), stored(ops, "times<VALUE>")) == (3, 9)
    shutil.rmtree(tmp_path / "p")
    out = np.zeros(1, np.int32)
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b"):
        ops.put[1](out)
    assert out[0] == 3


def test_a_report_quotes_the_text_that_was_compiled(tmp_path):
    write(tmp_path, {"op.asc": "__global__ void count(int* n) {\n++*n; }"})
    ops = spmd_ascend.compile(tmp_path / "op.asc")
    write(tmp_path, {"op.asc": "\nother(); // spmd-ascend: ignore"})
    with spmd_ascend.Runtime(backend="local", workers=1, check=True), pytest.raises(spmd_ascend.AclError) as caught:
        ops.count[1, 32](np.zeros(1, np.int32))
    assert "op.asc:2 | ++*n; }" in str(caught.value)


@pytest.mark.parametrize(
    "header",
    [
        '#define VALUE 7\n#pragma push_macro("VALUE")\n#undef VALUE\n#define VALUE 1\n#pragma pop_macro("VALUE")',
        '_Pragma("once")\nconstexpr int VALUE = 7;',
        "// 誠\n#define VALUE 7\n".encode("gbk"),
        b"\xef\xbb\xbf#define PART 3\r#define VALUE \\\r\n (PART + 4)\r\n",
        '#pragma once\nconstexpr int VALUE = sizeof(R"(\n# 1 "x" 1\n#include <y>\n)") - 18;',
        "#define GLUE(a, b) a##b\n#define SEVEN 7\n#define VALUE GLUE(SEV, EN)",
    ],
    ids=["pop_macro", "once", "gbk", "line-ends", "raw-string", "pasting"],
)
def test_what_the_preprocessor_does_survives_into_a_library(tmp_path, rt, header):
    kernel = '#include "value.h"\n#include "value.h"\n__global__ void put(int* out) { *out = VALUE; }'
    write(tmp_path, {"op.asc": kernel, "value.h": header})
    cc(tmp_path, "op.asc", "-shared", "-o", "libop.so")
    assert stored(spmd_ascend.compile(tmp_path / "libop.so")) == 7


def test_a_library_carries_only_what_its_kernels_need(tmp_path, rt):
    text = """// SECRET
        #if 0
        SECRET
        #endif
        #define SECRET_SWITCH 1
        #define OUTER SECRET_INNER
        #define SECRET_INNER "SECRET"
        #undef SECRET_INNER
        #define STEPS 2
        #define NDEBUG
        #include <cassert>
        __global__ void put(int* out) { /* SECRET */
        #if SECRET_SWITCH
        #pragma unroll STEPS
            for (int i = 0; i < 4; ++i) *out += GIVEN;
        #endif
            assert(false);
        }"""
    write(tmp_path, {"op.asc": text})
    cc(tmp_path, "op.asc", "-shared", "-DGIVEN=2", "-DIDLE=SECRET", "-g", "-o", "libop.so")
    assert stored(spmd_ascend.compile(tmp_path / "libop.so")) == 8
    library = tmp_path / "libop.so"
    (record,) = objects._records_in(library, objects.section_of(library, objects.SECTION))
    assert "GIVEN" in repr(record) and "SECRET" not in repr(record)
    assert b"SECRET" not in (tmp_path / "libop.so").read_bytes()


def test_a_library_of_another_format_asks_to_be_built_again(tmp_path, monkeypatch):
    write(tmp_path, {"op.asc": "__global__ void put(int* out) {}"})
    cc(tmp_path, "op.asc", "-shared", "-o", "libop.so")
    monkeypatch.setattr(objects, "FORMAT", objects.FORMAT + 1)
    with pytest.raises(spmd_ascend.CompileError, match="built by an earlier spmd-ascend: build it again"):
        spmd_ascend.compile(tmp_path / "libop.so")


def test_undefining_reaches_the_compilers_own_macros_on_both_sides(tmp_path):
    value = (
        "#if defined(linux) || defined(__unix__) || !defined(AGAIN)\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n"
    )
    write(tmp_path, {"op.asc": value + BOTH_SIDES, "host.cpp": value + "static_assert(VALUE == 2);"})
    cc(tmp_path, "op.asc", "host.cpp", "-Ulinux", "-U", "__unix__", "-UAGAIN", "-DAGAIN", "-o", "op")
    assert run_files(tmp_path, "op").stdout == "2 2"


def test_a_macro_that_is_forwarded_to_the_host_stays_there(tmp_path):
    write(tmp_path, {"op.asc": BOTH_SIDES})
    cc(tmp_path, "op.asc", "-DVALUE=1", "-forward-options-to-host-compiler", "-UVALUE", "-DVALUE=2", "-o", "op")
    assert run_files(tmp_path, "op").stdout == "2 1"


def test_hidden_kernels_of_one_name_stay_apart(tmp_path):
    part = """__global__ void put(int* out) { *out = VALUE; }
        __attribute__((visibility("default"))) void LAUNCH(int* out) { put<<<1, 1, 0, nullptr>>>(out); }"""
    main = HOST + 'void a(int*), b(int*);\nint main() { printf("%d %d", stored_by(a), stored_by(b)); }'
    write(tmp_path, {"part.asc": part, "main.cpp": main})
    for name, value in (("a", 1), ("b", 2)):
        flags = ["-g", "-fvisibility=hidden", "-march=x86-64", f"-DVALUE={value}", f"-DLAUNCH={name}"]
        cc(tmp_path, "part.asc", "-shared", *flags, "-o", f"lib{name}.so")
    cc(tmp_path, "main.cpp", "-L.", "-la", "-lb", "-Wl,-rpath,$ORIGIN", "-o", "both")
    assert run_files(tmp_path, "both").stdout == "1 2"


@pytest.mark.parametrize(
    "words",
    [
        "op.asc -shared -o other.asc",
        "-c op.asc -o values",
        "-c host.cpp -o values",
        "op.asc -shared -o values",
        "-c op.asc -MD -MF values",
        "op.asc old.o -shared -o old.o",
    ],
)
def test_cc_replaces_no_source_header_or_input(tmp_path, words):
    user = 'int numbers[] = {\n#include "values"\n};'
    files = {"op.asc": user, "host.cpp": user, "values": "1, 2", "other.asc": "", "old.o": "old"}
    write(tmp_path, files)
    assert "would replace" in cc(tmp_path, *words.split(), status=2)
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_qualifiers_count_as_the_macros_leave_them(rt):
    ops = kernels("""
        #define POINTER __ubuf__ int*
        using Own = int;
        #ifdef NEVER
        #define SPACE
        #else
        #define SPACE __ubuf__
        #endif
        #define GLUE(a, b) a##b
        #define PURE GLUE(const, expr)
        typedef SPACE int Shared;
        template <typename T> PURE
        std::enable_if_t<std::is_integral<T>{}, decltype(T{} + 1)> next(T x) { return x + 1; }
        __global__ void put(int* out) {
            Own own;
            Shared shared;
            own = threadIdx.x;
            if (threadIdx.x == 5) shared = 100;
            asc_syncthreads();
            POINTER at = &shared;
            out[threadIdx.x] = next(own) + *at;
        }""")
    out = np.zeros(64, np.int32)
    ops.put[1, 64](out)
    assert out.tolist() == list(range(101, 165))


def test_a_constexpr_nearby_does_not_make_a_host_function_callable():
    text = """#define PURE constexpr
        #undef PURE
        #define PURE
        constexpr int one() { return 1; } PURE int two() { return 2; }
        __global__ void put(int* out) { out[threadIdx.x] = two(); }"""
    with pytest.raises(spmd_ascend.CompileError, match="calls the host function two"):
        kernels(text)


def test_a_finding_follows_line_directives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ops = spmd_ascend.compile(source='#line 10 "模型.py"\n__global__ void count(int* n) {\n#line 30\n++*n; }')
    with spmd_ascend.Runtime(backend="local", workers=1, check=True), pytest.raises(spmd_ascend.AclError) as caught:
        ops.count[1, 32](np.zeros(1, np.int32))
    assert (str(tmp_path / "模型.py"), 30) in caught.value.findings[0].locations


def test_the_argument_of_a_macro_keeps_its_own_lines(rt):
    text = """#define ONCE(body) do { body } while (false)
        __global__ void put(int* out) {
            ONCE(
                *out = 1;
                *(volatile int*)8 = 2;  // HERE
            );
        }"""
    _, finding = failure(text, lambda ops: stored(ops))
    assert len(cited([finding])) == 1


SIDES = (
    HOST
    + """
#if defined(__CCE_AICORE__) || defined(__DAV_VEC__)
constexpr int SIDE = 1;
#else
constexpr int SIDE = 2;
#include "host_only.h"
#endif
__host__ __aicore__ inline int either() {
#ifdef __NPU_ARCH__
    return 10 + block_idx;
#else
    return std::fflush(stdout) + 20;
#endif
}
template <int N> __global__ __vector__ void put(int* out) {
#if __NPU_ARCH__ == 3510
    const int chip = 100;
#endif
    *out = N + chip + either() + SIDE;
}
int main() {
#ifndef __NPU_ARCH__
    printf("%d %d", HOST_ONLY + either() + SIDE, stored_by([](int* out) { put<1000><<<1, 0, nullptr>>>(out); }));
#endif
}"""
)


def test_only_device_code_sees_the_chips_macros(tmp_path):
    for value, line_end in ((300, "\n"), (400, "\r")):
        write(tmp_path, {"op.asc": SIDES.replace("\n", line_end), "host_only.h": f"#define HOST_ONLY {value}"})
        assert run_files(tmp_path, "op.asc").stdout == f"{value + 22} 1111"
    cc(tmp_path, "op.asc", "-o", "op")
    assert run_files(tmp_path, "op", command="check").stdout == "422 1111"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#if __NPU_ARCH__\nconstexpr int N = 0;\n#endif\nint main() { return N; }", "as the host reads it"),
        ("#ifndef __NPU_ARCH__\n__global__ void k() {}\n#endif\nint main() {}", "exists only where the host reads"),
        (
            "struct S { int a;\n#ifdef __NPU_ARCH__\nint b;\n#endif\n};\n__global__ void k(S) {}\nint main() {}",
            "other sizes on the host",
        ),
    ],
)
def test_sides_that_disagree_are_refused(tmp_path, text, message):
    write(tmp_path, {"op.asc": text})
    done = run_files(tmp_path, "op.asc")
    assert done.status == 2 and message in done.stderr


def test_a_source_past_the_limit_is_refused(tmp_path):
    write(tmp_path, {"large.asc": "", "sum.asc": '#include "part.h"\n' * 70, "part.h": "int x;" + " 1" * (1 << 19)})
    os.truncate(tmp_path / "large.asc", reading.MAX_BYTES + 1)
    for name, subject in (("large.asc", "has"), ("sum.asc", "and its headers have")):
        with pytest.raises(spmd_ascend.CompileError, match=f"{name} {subject} more than 64 MiB"):
            spmd_ascend.compile(tmp_path / name)
