"""Callers' own builds after `env --operator`, `cc --operator`, and projects that use the npu_op_* commands."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import COMMAND

pytestmark = pytest.mark.full

HERE = Path(__file__).parent
TOOL = shlex.join(COMMAND)
COMPILE = f"g++ $CXXFLAGS -std=c++17 {shlex.quote(str(HERE / 'callers/blend.cpp'))}"
PACKAGE = '"$ASCEND_HOME_DIR/opp/vendors/customize/op_api"'


def shell(folder, script):
    variables = os.environ | {"SPMD_ASCEND": "run --backend local"}
    words = ["bash", "-ec", script]
    return subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)


def output(folder, script):
    done = shell(folder, script)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def blend(tmp_path):
    """A copy that is only for the 910B, in a folder whose name needs quoting."""
    folder = Path(shutil.copytree(HERE / "projects/Blend", tmp_path / "my op's"))
    edit(folder / "op_host/blend.cpp", '.AddConfig("ascend950")', "")
    return folder


def test_a_caller_builds_and_runs_by_its_own_script(tmp_path, blend):
    environment = f"{TOOL} env --operator {shlex.quote(str(blend))}"
    script = f"""
        {environment} > first.sh
        {environment} -DEXTRA=20 > second.sh
        source first.sh
        source "$ASCEND_HOME_DIR/bin/setenv.bash"
        {COMPILE} -o linked -I{PACKAGE}/include -L{PACKAGE}/lib -lcust_opapi -lopapi -lnnopbase -lacl_op_compiler
        {COMPILE} -o loading -DLOADS -lascendcl -ldl
        msprof --application="linked" --output=./
        source second.sh
        ./loading
    """
    assert output(tmp_path, script) == "Ascend910B: 5001\nAscend910B: 5021\n"

    edit(blend / "op_host/blend.cpp", "Float(5)", "Float(6)")
    assert output(tmp_path, "./linked") == "Ascend910B: 6001\n"

    (blend / "op_api").mkdir()
    (blend / "op_api/aclnn_blend.cpp").touch()
    done = shell(tmp_path, "./linked")
    assert done.returncode == 0 and "Blend has an aclnn layer of its own" in done.stderr

    edit(blend / "op_host/blend.cpp", ".Version(1)", "")
    done = shell(tmp_path, "./linked")
    assert done.returncode == 1 and "the operator's definition no longer gives this function" in done.stderr
    assert "callers/blend.cpp:" in done.stderr


def test_cc_links_the_functions_and_a_kernel_that_cannot_be_built_is_reported(tmp_path, blend):
    caller = shlex.quote(str(HERE / "callers/blend.cpp"))
    build = f"{TOOL} cc {caller} --operator {shlex.quote(str(blend))} -DEXTRA=missing"
    done = shell(tmp_path, f"{build}; {TOOL} run a.out --backend local --device ascend950")
    assert done.returncode == 1
    assert "Blend is for ascend910b, so ascend950 has no kernel for it" in done.stderr
    assert "op_kernel/blend.cpp:12" in done.stderr and "ACLNN_ERR_INNER_FIND_KERNEL_ERROR" in done.stderr


PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(blend CXX)
find_package(ASC REQUIRED)
npu_op_package(mine TYPE ${KIND} CONFIG INSTALL_PATH ${CMAKE_BINARY_DIR}/out)
npu_op_code_gen(SRC op_host/blend.cpp PACKAGE mine OUT_DIR ${ASCEND_AUTOGEN_PATH})
file(GLOB generated ${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp)
npu_op_library(cust_opapi ACLNN ${generated})
npu_op_library(cust_optiling TILING op_host/blend.cpp)
npu_op_library(cust_op_proto GRAPH op_host/blend.cpp)
npu_op_device_tiling_library(cust_opmaster SHARED op_host/blend.cpp)
npu_op_kernel_sources(kernels OP_TYPE Blend KERNEL_DIR op_kernel KERNEL_FILE blend.cpp)
set(extra 20)
if(FALSE)
  set(extra 30)
endif()
npu_op_kernel_options(kernels ALL OPTIONS -DEXTRA=${extra} --save-temp-files)
npu_op_kernel_options(kernels Blend COMPUTE_UNIT Ascend950 OPTIONS -DEXTRA=40)
npu_op_kernel_library(kernels SRC_BASE ${CMAKE_SOURCE_DIR} TILING_LIBRARY cust_optiling)
npu_op_package_add(mine LIBRARY cust_opapi cust_optiling cust_op_proto cust_opmaster kernels)
"""

CALLER = f"""
cmake_minimum_required(VERSION 3.16)
project(caller CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(mine REQUIRED)
add_executable(caller "{HERE}/callers/blend.cpp")
target_link_libraries(caller PRIVATE nnopbase rt2_registry acl_rt mine::mine)
"""


def test_a_project_builds_an_installer_or_a_library(tmp_path):
    project = Path(shutil.copytree(HERE / "projects/Blend", tmp_path / "project"))
    (project / "CMakeLists.txt").write_text(PROJECT)
    (project / "op_kernel/another.cpp").write_text("#error this is not the KERNEL_FILE\nvoid blend();")
    (tmp_path / "CMakeLists.txt").write_text(CALLER)
    script = f"""
        eval "$({TOOL} env)"
        {{
            cmake -S project -B build -DKIND=RUN -DASCEND_COMPUTE_UNIT='ascend310p;ascend910b'
            cmake --build build --target binary package
            mkdir -p opp/vendors && echo load_priority=earlier,mine > opp/vendors/config.ini
            build/out/custom_opp_*.run --install-path="$PWD/opp"
            cmake build -DKIND=STATIC
            cmake --build build --target binary install
            cmake -S . -B app -DCMAKE_PREFIX_PATH="$PWD/build/out"
            cmake --build app
        }} >&2
        rm -r build
        app/caller
        source opp/vendors/mine/bin/set_env.bash
        {COMPILE} -Iopp/vendors/mine/op_api/include -Lopp/vendors/mine/op_api/lib -lcust_opapi -lnnopbase
        ./a.out
    """
    assert output(tmp_path, script) == "Ascend910B: 5021\n" * 2
    assert (tmp_path / "opp/vendors/config.ini").read_text() == "load_priority=mine,earlier\n"
