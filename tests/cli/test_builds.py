"""Small projects in each style that users build with, through `cc` and CMake."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import COMMAND

import spmd_ascend

pytestmark = pytest.mark.full

needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")

MAIN = r"""
#include <cstdio>
#include "acl/acl.h"
void fill_do(int* x);
int main() {
    int values[4] = {}, *x;
    aclrtSetDevice(0);
    aclrtMalloc((void**)&x, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST);
    fill_do(x);
    aclrtSynchronizeDevice();
    aclrtMemcpy(values, sizeof values, x, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
    return aclrtFree(x);
}"""
FILL = """#include "shared.h"
static __simt_callee__ int own() { return 0; }
__global__ void fill(int* x) { x[PLACE] = outer(threadIdx.x) + own(); }
void fill_do(int* x) { fill<<<1, 4, 0, nullptr>>>(x); }"""
FILES = {
    "main.cpp": MAIN,
    "my include/shared.h": "#define BASE 10\n#ifndef PLACE\n#define PLACE threadIdx.x\n#endif\n"
    "__simt_callee__ int outer(int);\n__simt_callee__ int inner(int);",
    "fill.asc": FILL,
    "outer.asc": '#include "shared.h"\nstatic __simt_callee__ int own() { return BASE; }\n'
    "__simt_callee__ int outer(int i) { return inner(i) + own(); }",
    "inner.asc": '#include "simt_api/asc_simt.h"\n__simt_callee__ int inner(int i) { return asc_shfl(i, 3 - i); }',
}


class Project:
    def __init__(self, folder, files):
        self.folder = folder / "a project"
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text + "\n")

    def run(self, script, status=0):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "SPMD_ASCEND": "run --backend local"}
        words = ["bash", "-ec", f'eval "$(spmd-ascend env)"\n{script}']
        done = subprocess.run(words, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    def build(self, options=""):
        return self.run(f"cmake -S . -B build {options} && cmake --build build")


def test_objects_and_libraries_with_device_functions_across_files(tmp_path):
    project = Project(tmp_path, FILES)
    project.run("""
        spmd-ascend cc -dc outer.asc inner.asc -I 'my include' --npu-arch=dav-2201 --npu-arch dav-3510 --cce-res-usage
        spmd-ascend cc -lib outer.o inner.o -o libparts.a
        spmd-ascend cc -shared -fPIC -O2 fill.asc '-Imy include' -L. -lparts -o libfill.so
        spmd-ascend cc main.cpp -L. -lfill -lascendcl -lregister -Wl,-rpath,'$ORIGIN' -o demo""")
    assert project.run("spmd-ascend run main.cpp *.asc -I 'my include' --backend local") == "13 12 11 10\n"
    error = project.run("spmd-ascend cc main.cpp fill.asc -I 'my include' -o never", 2)
    assert "the device function _Z5outeri is used, but none of the files defines it" in error

    # The binaries need none of their sources.
    assert project.run("rm -r *.asc *.cpp 'my include'; ./demo") == "13 12 11 10\n"
    assert "4 seeds give 1 outcome" in project.run("spmd-ascend stress demo --seeds 4 --backend local")
    assert "is built for dav-3510, and ascend910b" in project.run(
        "spmd-ascend run demo --device ascend910b --backend local", 2
    )
    assert "must be run, check, stress or profile" in project.run("SPMD_ASCEND=frolic ./demo", 2)
    x = np.zeros(4, np.int32)
    with spmd_ascend.Runtime(backend="local"):
        spmd_ascend.compile(project.folder / "libfill.so").fill[1, 4](x)
    assert x.tolist() == [13, 12, 11, 10]


def test_a_library_that_the_program_loads_itself(tmp_path):
    loader = MAIN.replace("void fill_do(int* x);", "#include <dlfcn.h>").replace(
        "fill_do(x);", '((void (*)(int*))dlsym(dlopen("./libfill.so", RTLD_NOW), "_Z7fill_doPi"))(x);'
    )
    project = Project(tmp_path, FILES | {"main.cpp": loader})
    project.run("spmd-ascend cc -shared *.asc -I 'my include' -o libfill.so; spmd-ascend cc main.cpp -o demo")
    assert "name it after the program" in project.run("./demo")
    assert project.run("spmd-ascend run demo libfill.so --backend local") == "13 12 11 10\n"


@needs_cmake
def test_cmake_rebuilds_for_a_header_and_ctest_runs_checked(tmp_path):
    lists = """cmake_minimum_required(VERSION 3.16)
        find_package(ASC REQUIRED)
        project(demo LANGUAGES ASC CXX)
        set(CMAKE_ASC_ARCHITECTURES dav-3510)
        add_library(kernels STATIC fill.asc outer.asc inner.asc)
        target_include_directories(kernels PRIVATE "my include" $ENV{ASCEND_HOME_PATH}/include)
        add_executable(demo main.cpp)
        target_link_libraries(demo PRIVATE kernels tiling_api platform m dl)
        enable_testing()
        add_test(NAME demo COMMAND sh -c "./demo")"""
    project = Project(tmp_path, FILES | {"CMakeLists.txt": lists})
    project.build("-DCMAKE_BUILD_TYPE=Debug")
    assert project.run("build/demo") == "13 12 11 10\n"

    project.run("sleep 1; sed -i 's/PLACE threadIdx.x/PLACE 0/' 'my include/shared.h'")
    assert "inner.asc" not in project.run("cmake --build build")
    project.run("ctest --test-dir build")
    project.run('SPMD_ASCEND="check --backend local --json out.json" ctest --test-dir build', 8)
    race = json.loads((project.folder / "build/out.json").read_text())["findings"][0]
    assert race["kind"] == "gm-race"
    assert {(Path(at["file"]).name, at["line"]) for at in race["locations"]} >= {("fill.asc", 3), ("main.cpp", 8)}


@needs_cmake
def test_bisheng_is_cmakes_own_compiler(tmp_path):
    lists = """cmake_minimum_required(VERSION 3.16)
        set(CMAKE_CXX_COMPILER $ENV{ASCEND_HOME_PATH}/x86_64-linux/ccec_compiler/bin/bisheng)
        project(demo LANGUAGES CXX)
        message(STATUS "pointers have ${CMAKE_SIZEOF_VOID_P} bytes")
        add_executable(demo main.cpp kernel.cpp)
        set_source_files_properties(kernel.cpp PROPERTIES
            COMPILE_FLAGS "--cce-soc-version=Ascend950PR_9599 --cce-soc-core-type=VecCore -xasc")"""
    kernel = """__global__ void fill(int* x) { x[threadIdx.x] = threadIdx.x; }
        void fill_do(int* x) { fill<<<1, 4, 0, nullptr>>>(x); }"""
    project = Project(tmp_path, {"CMakeLists.txt": lists, "main.cpp": MAIN, "kernel.cpp": kernel})
    assert "pointers have 8 bytes" in project.build()
    assert project.run("build/demo") == "0 1 2 3\n"


OLDER = {
    "scale.h": "#include <cstdint>\nstruct Tiling { uint32_t length; float offset; };",
    "scale.cpp": r"""#include "kernel_operator.h"
#include "scale.h"
extern "C" __global__ __aicore__
void scale(GM_ADDR x, float factor, Tiling tiling) {
    AscendC::LocalTensor<float> own(AscendC::TPosition::VECCALC, 0, tiling.length);
    AscendC::GlobalTensor<float> gm;
    gm.SetGlobalBuffer((__gm__ float*)x + AscendC::GetBlockIdx() * tiling.length);
    float value = AscendC::GetBlockIdx() * factor + tiling.offset + EXTRA;
#ifdef ASCENDC_CPU_DEBUG  // only that mode's launch has a key
    if (TILING_KEY_IS(7)) value += 100;
#endif
    AscendC::Duplicate(own, value, tiling.length);
    AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::DataCopy(gm, own, tiling.length);
}""",
    "main.cpp": r"""#include <cstdio>
#include "scale.h"
#ifndef ASCENDC_CPU_DEBUG
#include "acl/acl.h"
#include "aclrtlaunch_scale.h"
#else
#include "tikicpulib.h"
extern "C" __global__ __aicore__ void scale(GM_ADDR x, float factor, Tiling tiling);
#endif
int main() {
    Tiling tiling{8, 0.5f};
#ifdef __CCE_KT_TEST__
    uint8_t* x = (uint8_t*)memset(AscendC::GmAlloc(68), 0, 68);
    float* values = (float*)x;
    values[16] = 9;
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_SET_TILING_KEY(7);
    ICPU_RUN_KF(scale, 2, x, 3, tiling);
    std::printf("%g %g %g\n", values[0], values[15], values[16]);
    AscendC::GmFree(x);
#else
    float values[16];
    void* x;
    aclrtStream stream;
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    aclrtMalloc(&x, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST);
    const uint32_t code = ACLRT_LAUNCH_KERNEL(scale)(2, stream, x, 3, &tiling);
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(values, sizeof values, x, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf("%g %g %u %u\n", values[0], values[15], code, ACLRT_LAUNCH_KERNEL(scale)(2, stream, x));
#endif
}""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
        project(older)
        set(CMAKE_CXX_STANDARD 11)
        if(RUN_MODE STREQUAL "cpu")
            set(CMAKE_PREFIX_PATH ${ASCEND_CANN_PACKAGE_PATH}/tools/tikicpulib/lib/cmake)
            find_package(tikicpulib REQUIRED)
            add_library(kernels SHARED scale.cpp)
            target_link_libraries(kernels PUBLIC tikicpulib::${SOC_VERSION})
            target_compile_options(kernels PRIVATE -g -O0 -std=c++17 -DEXTRA=1)
        else()
            include(${ASCEND_CANN_PACKAGE_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
            ascendc_library(kernels STATIC scale.cpp)
            ascendc_compile_definitions(kernels PRIVATE EXTRA=1)
            ascendc_compile_options(kernels PRIVATE -g -forward-options-to-host-compiler -gdwarf-4)
            ascendc_include_directories(kernels PRIVATE ${CMAKE_SOURCE_DIR})
        endif()
        add_executable(demo main.cpp)
        target_compile_options(demo PRIVATE -Wall -Werror -D_GLIBCXX_USE_CXX11_ABI=0)
        target_link_libraries(demo PRIVATE kernels $<$<STREQUAL:${RUN_MODE},npu>:host_intf_pub> ascendcl)""",
}
LAUNCHED = "1.5 4.5 0 107000\nerror[launch]: the launch of scale is refused: it takes 3 arguments, not 1"


@needs_cmake
def test_the_other_layout_a_launch_with_a_value_and_a_binary_to_load(tmp_path):
    kernel = (
        '#include "kernel_operator.h"\nextern "C" __global__ __aicore__ void NAME() { AscendC::printf("NAME "); }\n'
    )
    files = {
        "linked.cpp": kernel.replace("NAME", "linked")
        + "int Launch(int n) { return linked<<<n, nullptr, nullptr>>>(); }",
        "loaded.cpp": kernel.replace("NAME", "loaded"),
        "main.cpp": """#include <cstdio>
            #include "acl/acl.h"
            #include "acl/acl_prof.h"
            int Launch(int blocks);
            int main() {
                aclrtBinHandle binary;
                aclrtFuncHandle function;
                aclrtSetDevice(0), aclprofInit(".", 1), aclmdlInitDump();
                aclrtBinaryLoadFromFile("build/binary.o", nullptr, &binary);
                aclrtBinaryGetFunction(binary, "loaded", &function);
                aclrtLaunchKernelWithArgsArray(function, 1, nullptr, nullptr, nullptr);
                const int good = Launch(1), bad = Launch(1 << 20);
                aclrtSynchronizeDevice();
                printf("%d %d", good, bad);
            }""",
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
            project(other)
            set(SOC_VERSION Ascend950)
            set(toolkit $ENV{ASCEND_HOME_PATH}/x86_64-linux)
            include(${toolkit}/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
            ascendc_library(kernels STATIC linked.cpp)
            ascendc_fatbin_library(binary loaded.cpp)
            add_executable(demo main.cpp)
            target_compile_options(demo PRIVATE -Wall -Wextra -Werror)
            target_include_directories(demo PRIVATE ${toolkit}/include)
            target_link_libraries(demo PRIVATE kernels ${toolkit}/lib64/libascendcl.so)""",
    }
    project = Project(tmp_path, files)
    assert "warning" not in project.build()
    assert project.run("build/demo").startswith("loaded linked 0 107000")


@needs_cmake
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_a_kernel_that_a_macro_names_in_a_folder_with_options_for_gcc(tmp_path, generator):
    files = {
        "kernels.cpp": """#include "kernel_operator.h"
            #define KERNEL(T) extern "C" __global__ __aicore__ void say_##T() { AscendC::printf(#T " "); }
            KERNEL(half)""",
        "main.cpp": """#include <cstdio>
            #include <stdexcept>
            #include "aclrtlaunch_say_half.h"
            #include "tiling/platform/platform_ascendc.h"
            using namespace platform_ascendc;
            int main() {
                aclrtSetDevice(0), ACLRT_LAUNCH_KERNEL(say_half)(1, nullptr), aclrtSynchronizeDevice();
                uint64_t size;
                try { PlatformAscendCManager::GetInstance()->GetCoreMemSize(CoreMemType::L1, size); }
                catch (const std::runtime_error& error) { puts(error.what()); }
            }""",
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
            project(named CXX)
            add_compile_options(-ftrapv)
            include($ENV{ASCEND_HOME_PATH}/tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
            ascendc_library(kernels STATIC kernels.cpp)
            add_executable(demo main.cpp)
            target_link_libraries(demo PRIVATE kernels)""",
    }
    project = Project(tmp_path, files)
    project.build(f'-G "{generator}"')
    assert project.run("build/demo").startswith("half CoreMemType::L1 is not emulated")


@needs_cmake
@pytest.mark.parametrize(("mode", "expected"), [("npu", LAUNCHED), ("cpu", "101.5 104.5 9\n")], ids=["npu", "cpu"])
def test_an_older_project(tmp_path, mode, expected):
    project = Project(tmp_path, OLDER)
    project.build(f'-DRUN_MODE={mode} -DSOC_VERSION=Ascend910B2C -DASCEND_CANN_PACKAGE_PATH="$ASCEND_HOME_PATH"')
    assert project.run("build/demo").startswith(expected)
    if mode == "cpu":
        assert project.run("spmd-ascend check build/demo --backend local") == expected
    else:
        assert project.run("spmd-ascend run main.cpp scale.cpp -DEXTRA=1 --backend local").startswith(expected)


def test_the_older_name_and_flags_of_the_compiler(tmp_path):
    kernel = """#include "kernel_operator.h"
        __global__ __aicore__ void fill(__gm__ int* x) { for (int i = 0; i < 4; ++i) x[i] = __CCE_AICORE__ + i; }
        void fill_do(int* x) { fill<<<1, nullptr, nullptr>>>(x); }"""
    project = Project(tmp_path, {"main.cpp": MAIN, "fill.cpp": kernel})
    project.run("""
        ccec -xcce --cce-aicore-arch=dav-c220-vec --cce-auto-sync -mllvm -cce-aicore-function-stack-size=16000 \\
            -mllvm -cce-aicore-record-overflow=false -mllvm -api-deps-filter -fPIC -c fill.cpp \\
            -mllvm -disable-machine-licm -mllvm -cce-vf-remove-membar=false
        ccec --cce-fatobj-link --cce-build-static-lib fill.o -o libfill.a
        ccec --cce-fatobj-link main.cpp -L. -lfill -lstdc++ -lruntime_camodel -o demo""")
    assert project.run("./demo") == "220 221 222 223\n"


FLAGGED = r"""#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void k() {
    LocalTensor<float> x(TPosition::VECCALC, 0, 8);
    Duplicate(x, 1.0f, 8);
    printf("%g %u ", x.GetValue(0), GetUBSizeInBytes());
}
int main() { aclrtSetDevice(0); k<<<1, 254000, nullptr>>>(); printf("%d\n", aclrtSynchronizeDevice()); }"""


def test_flags_that_change_behaviour(tmp_path):
    project = Project(tmp_path, {"op.cpp": FLAGGED})

    def outcome(flags, status=0):
        return project.run(f"bisheng -x asc op.cpp {flags} -o demo; spmd-ascend check demo --backend local", status)

    assert "more than the 262144" in outcome("", 66)
    assert outcome("--cce-disable-asc-reserved-ubuf") == "1 256000 0\n"
    assert outcome("--cce-disable-vf-stack-reserved-ubuf -DASCENDC_DUMP=0") == "0\n"
    assert "error[pipe-race]" in outcome("--cce-disable-asc-reserved-ubuf --cce-auto-sync=off", 66)
    assert project.run("spmd-ascend check demo --backend local --cce-auto-sync=on") == "1 256000 0\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("op.asc -ffast-math", "the flag -ffast-math is not emulated"),
        ("op.asc --npu-arch=dav-2002", "--npu-arch=dav-2002 is not emulated"),
        ("op.asc --npu-soc=Ascend310P1", "--npu-soc=Ascend310P1 is not emulated"),
        ("op.asc --cce-aicore-arch=dav-c220-cube", "--cce-aicore-arch=dav-c220-cube is not emulated"),
        ("op.asc -mllvm -cce-aicore-fp-ceiling=2", "-cce-aicore-fp-ceiling=2 is not emulated"),
        ("op.aicpu", "op.aicpu is not emulated"),
        ("op.asc -o op.asc", "is one of the inputs"),
        ("op.asc -o", "-o needs a value"),
        ("-c op.asc -o no/op.o", "its folder does not exist"),
        ("missing.asc", "cannot read"),
        ("-O2", "there is no input file"),
        ("-c -x c++ op.asc", "put `-x asc` before it"),
    ],
)
def test_what_cc_refuses(tmp_path, words, message):
    (tmp_path / "op.asc").write_text("__global__ void k() {}")
    done = subprocess.run([*COMMAND, "cc", *words.split()], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
    assert (tmp_path / "op.asc").read_text() == "__global__ void k() {}"


def test_a_launch_takes_a_class_that_holds_a_stream(tmp_path):
    kernel = """struct Holder { void* stream; operator void*() const { return stream; } };
        __global__ void fill(int* x) { x[threadIdx.x] = 7; }
        void fill_do(int* x) { fill<<<1, 4, 0, Holder{nullptr}>>>(x); }"""
    project = Project(tmp_path, {"main.cpp": MAIN, "fill.asc": kernel})
    assert project.run("bisheng main.cpp fill.asc -o demo && ./demo").startswith("7 7 7 7")
