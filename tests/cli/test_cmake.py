"""What CMake's variables and properties do to a build, and when a build is made again.

Put another release of CMake first on PATH to run these with it.
"""

import shutil

import pytest
from test_builds import Project, needs_cmake

pytestmark = [pytest.mark.full, needs_cmake]

START = "cmake_minimum_required(VERSION 3.16)\nfind_package(ASC REQUIRED)\nproject(demo LANGUAGES ASC CXX)\n"
GENERATORS = [
    "Unix Makefiles",
    pytest.param("Ninja", marks=pytest.mark.skipif(not shutil.which("ninja"), reason="ninja is not installed")),
]

# A launcher that notes each command, and makes the object without running it.
NOTE = """for word; do [ "$last" = -o ] && object=$word; last=$word; done
echo "$object $*" >> "$(dirname "$0")/commands"; : > "$object" """


def last_options(project, *prefixes):
    """For each target, the last option of its compile command that starts with one of those."""
    found = {}
    for line in (project.folder / "commands").read_text().splitlines():
        output, *words = line.split()
        target = output.partition(".dir")[0].rpartition("/")[2]
        found[target] = next((word for word in reversed(words) if word.startswith(prefixes)), None)
    return found


def noting_project(tmp_path, lists, subfolders=()):
    launcher = 'set(CMAKE_ASC_COMPILER_LAUNCHER sh "${CMAKE_SOURCE_DIR}/note.sh")\n'
    macro = 'macro(op name)\nadd_library(${name} OBJECT "${CMAKE_SOURCE_DIR}/op.asc")\nendmacro()\n'
    files = {f"{name}/CMakeLists.txt": text for name, text in dict(subfolders).items()}
    return Project(
        tmp_path, files | {"CMakeLists.txt": START + launcher + macro + lists, "op.asc": "", "note.sh": NOTE}
    )


def test_each_target_gets_its_own_chip_and_standard(tmp_path):
    lists = """op(plain)
        add_subdirectory(newer)
        add_subdirectory(late)
        add_subdirectory(by_soc)
        add_subdirectory(by_flags)
        op(by_property)
        set_target_properties(by_property PROPERTIES ASC_ARCHITECTURES dav-3510 ASC_STANDARD 23 ASC_EXTENSIONS ON)
        function(make)
            set(CMAKE_ASC_ARCHITECTURES dav-3510 dav-3510)
            op(in_function)
        endfunction()
        make()"""
    subfolders = {
        "newer": """set(CMAKE_ASC_ARCHITECTURES dav-3510)
            set(CMAKE_ASC_STANDARD 20)
            op(first)
            op(by_option)
            target_compile_options(by_option PRIVATE --npu-arch=dav-2201 -std=c++17)
            set(CMAKE_ASC_ARCHITECTURES dav-2201)
            op(second)""",
        "late": "op(late)\nset(CMAKE_ASC_ARCHITECTURES dav-3510)",
        "by_soc": "set(SOC_VERSION Ascend950PR_9599)\nop(by_soc)",
        "by_flags": "set(CMAKE_ASC_ARCHITECTURES dav-2201)\nset(CMAKE_ASC_FLAGS --npu-arch=dav-3510)\nop(by_flags)",
    }
    project = noting_project(tmp_path, lists, subfolders)
    project.build()
    assert last_options(project, "--npu-") == {
        **dict.fromkeys(["plain", "second", "by_option"], "--npu-arch=dav-2201"),
        **dict.fromkeys(["first", "late", "by_flags", "by_property", "in_function"], "--npu-arch=dav-3510"),
        "by_soc": "--npu-soc=Ascend950PR_9599",
    }
    standards = {target: option for target, option in last_options(project, "-std=").items() if option}
    assert standards == {
        "first": "-std=c++20",
        "second": "-std=c++20",
        "by_option": "-std=c++17",
        "by_property": "-std=gnu++23",
    }


def test_an_older_library_takes_soc_version_and_forwards_only_what_is_for_the_host(tmp_path):
    lists = """include($ENV{ASCEND_HOME_PATH}/tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
        set(CMAKE_ASC_ARCHITECTURES dav-2201)
        ascendc_library(older STATIC op.asc)
        set(SOC_VERSION Ascend950PR_9599)
        ascendc_compile_options(older PRIVATE -DFIRST -forward-options-to-host-compiler -DHOST)
        ascendc_compile_options(older PRIVATE -DSECOND)"""
    project = noting_project(tmp_path, lists)
    project.build()
    assert last_options(project, "--npu-") == {"older": "--npu-soc=Ascend950PR_9599"}
    assert "-DFIRST -DSECOND -forward-options-to-host-compiler -DHOST" in (project.folder / "commands").read_text()


def test_another_chip_builds_again(tmp_path):
    project = noting_project(tmp_path, "op(op)")
    for chip in ("dav-2201", "dav-3510"):
        project.build(f"-DCMAKE_ASC_ARCHITECTURES={chip}")
        assert last_options(project, "--npu-") == {"op": f"--npu-arch={chip}"}


@pytest.mark.parametrize(
    ("lists", "options", "message"),
    [
        ("", "'-DCMAKE_ASC_ARCHITECTURES=dav-2201;dav-3510'", "has dav-2201 and dav-3510"),
        ("", "-DCMAKE_ASC_ARCHITECTURES=dav-2002", "--npu-arch=dav-2002 is not emulated"),
        ("set(CMAKE_ASC_RUN_MODE fpga)", "", "--run-mode=fpga is not emulated"),
        ("", "-DCMAKE_ASC_COMPILER=/usr/bin/g++", "only bisheng is emulated"),
        ("set(CMAKE_ASC_SOURCE_FILE_EXTENSIONS asc ker)", "", "is changed too late"),
    ],
)
def test_what_is_refused(tmp_path, lists, options, message):
    project = Project(tmp_path, {"CMakeLists.txt": f"{START}{lists}\nadd_library(op OBJECT op.asc)", "op.asc": ""})
    output = project.run(f"cmake -S . -B build {options} && cmake --build build || exit 7", 7)
    assert message in " ".join(output.split())


PRINTS = """#include <cstdio>
#include "acl/acl.h"
#include "own.h"
#include <system.h>
__global__ void put(int* out) { *out = OWN + SYSTEM; }
int main() {
    int *out, value;
    aclrtSetDevice(0);
    aclrtMalloc((void**)&out, 4, ACL_MEM_MALLOC_HUGE_FIRST);
    put<<<1, 1, 0, nullptr>>>(out);
    aclrtSynchronizeDevice();
    aclrtMemcpy(&value, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf("%d\\n", value);
}"""


@pytest.mark.parametrize("generator", GENERATORS)
def test_an_edited_header_reaches_the_next_build(tmp_path, generator):
    files = {
        "CMakeLists.txt": f"{START}add_subdirectory(inner)",
        "inner/CMakeLists.txt": """set(CMAKE_ASC_ARCHITECTURES dav-3510)
            add_executable(demo main.asc)
            target_include_directories(demo SYSTEM PRIVATE "../their include")""",
        "inner/main.asc": PRINTS,
        "inner/own.h": "#define OWN 1",
        "their include/system.h": "#define SYSTEM 10",
    }
    project = Project(tmp_path, files)
    project.build(f"-G '{generator}'")
    assert "main.asc" not in project.run("cmake --build build")
    for header, text, expected in ("inner/own.h", "OWN 2", "12\n"), ("their include/system.h", "SYSTEM 20", "22\n"):
        (project.folder / header).write_text(f"#define {text}\n")
        project.run("cmake --build build")
        assert project.run("build/inner/demo") == expected


def test_the_tools_and_extensions_that_a_project_names_and_line_tables_for_cxx(tmp_path):
    lists = f"""set(CMAKE_ASC_SOURCE_FILE_EXTENSIONS ker)
        set(CMAKE_ASC_FLAGS_INIT -DVALUE=500)
        {START}
        set(CMAKE_ASC_COMPILER_AR "${{CMAKE_SOURCE_DIR}}/own-ar")
        set(CMAKE_ASC_COMPILER_LINKER "${{CMAKE_CXX_COMPILER}}")
        set(CMAKE_ASC_LINKER_LAUNCHER sh "${{CMAKE_SOURCE_DIR}}/link.sh")
        add_library(value STATIC value.ker)
        add_executable(demo main.cpp)
        target_link_libraries(demo value)"""
    files = {
        "CMakeLists.txt": lists,
        "own-ar": '#!/bin/sh\ntouch archived; exec ar "$@"',
        "link.sh": 'touch linked; exec "$@"',
        "value.ker": "__global__ __vector__ void unused() {}\nint value() { return VALUE; }",
        "main.cpp": '#include "acl/acl.h"\nint value();\nint main() {\n    return !!aclrtSetDevice(value());\n}',
    }
    project = Project(tmp_path, files)
    (project.folder / "own-ar").chmod(0o755)
    project.build()
    assert (project.folder / "build/archived").exists() and (project.folder / "build/linked").exists()
    output = project.run("build/demo", 1)
    assert "500" in output and "main.cpp:4 |" in output
