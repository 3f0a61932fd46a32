"""Which files of a folder make an operator project. Nothing here is compiled."""

import json

import pytest

from spmd_ascend import device_profiles
from spmd_ascend.operators import layout
from spmd_ascend.operators.layout.includes import Includes

NEW, OLD = device_profiles.load("ascend950"), device_profiles.load("ascend910b")
HOST, KERNEL = "OP_ADD(Scale);", "__global__ void scale() {}"
PLAIN = {"op_host/scale.cpp": HOST, "op_kernel/scale.cpp": KERNEL}
LIBRARY = {
    "CMakeLists.txt": "",
    "common/inc/op_host/shared.h": "",
    "math/scale/op_host/scale_def.cpp": HOST,
    "math/scale/op_kernel/scale.cpp": KERNEL,
}
OPBASE = {
    "pkg_inc/op_common/atvoss/elewise/elewise_tiling.h": "",
    "pkg_inc/op_common/atvoss/reduce/reduce_tiling.h": "",
    "pkg_inc/op_common/atvoss/util/dag.h": "",
    "src/op_common/atvoss/elewise/elewise_tiling.cpp": "",
    "src/op_common/atvoss/reduce/reduce_tiling.cpp": "",
    "include/op_common/README.md": "",
}
USES_ATVOSS = '#include "atvoss/elewise/elewise_tiling.h"\nElewiseBaseTiling tiling;'


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return top


def names(files, top):
    return [str(file.relative_to(top)) for file in files]


def host_names(top, files, device=NEW):
    """Those of the library's operator Scale, but for its definition."""
    project = layout.find(write(top, LIBRARY | files) / "math/scale", device)
    return sorted(file.name for file in project.host_files if file.name != "scale_def.cpp")


def test_what_editors_archives_and_builds_leave_behind_is_no_part_of_a_project(tmp_path):
    litter = [
        "op_host/._scale.cpp",
        "op_host/.ipynb_checkpoints/scale-checkpoint.cpp",
        "op_host/scale.cpp.bak",
        "op_host/out/CMakeCache.txt",
        "op_host/out/generated.cpp",
        "build_out/op_host/scale.cpp",
        "framework/plugin.cc",
        "old/scale.cpp",
    ]
    odd = {
        "op_host/more 分块.cc": b"// \xb7\xd6\r\n",
        "op_host/part.cpp": "",
        "op_host/whole.cpp": '#include "part.cpp"',
    }
    top = write(tmp_path / "my [first] operator", PLAIN | dict.fromkeys(litter, HOST) | odd)
    project = layout.find(top, NEW)
    assert names(project.host_files, top) == ["op_host/more 分块.cc", "op_host/scale.cpp", "op_host/whole.cpp"]
    assert names(project.kernel_files, top) == ["op_kernel/scale.cpp"]


def test_without_the_two_folders_a_files_text_says_which_side_it_is(tmp_path):
    write(tmp_path, {"op/a.cpp": KERNEL, "op/b.cpp": HOST, "app/main.cpp": "// calls OP_ADD(Scale)'s __global__"})
    project = layout.find(tmp_path, NEW)
    assert (names(project.host_files, tmp_path), names(project.kernel_files, tmp_path)) == (["op/b.cpp"], ["op/a.cpp"])


def test_projects_below_a_folder_are_one_only_if_it_has_one_or_packages_them(tmp_path):
    write(tmp_path / "a", PLAIN)
    assert layout.find(tmp_path, NEW).folder == tmp_path / "a"
    write(tmp_path / "b", PLAIN)
    with pytest.raises(ValueError, match=r"holds several operator projects\. Give one of them: a, b$"):
        layout.find(tmp_path, NEW)
    write(tmp_path, {"CMakeLists.txt": "project(both)", "a/CMakeLists.txt": "npu_op_package(a TYPE RUN)"})
    assert names(layout.find(tmp_path, NEW).host_files, tmp_path) == ["a/op_host/scale.cpp", "b/op_host/scale.cpp"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("nothing", "does not exist"),
        ("plain/op_host/scale.cpp", "is a file: give the operator's folder"),
        ("plain/op_host", "is only a part of an operator project: give .*/plain$"),
        ("half", "it has no folder op_kernel"),
        ("empty", "it has no folder op_host"),
        ("library", "holds a library's operators. Give one of them: math/scale$"),
        ("library/math", "holds a library's operators. Give one of them: scale$"),
        ("library/math/on_cpu", "has only a kernel for the AI CPU"),
        ("library/math/chained", "has no kernel of its own"),
    ],
)
def test_a_wrong_folder_is_refused_with_the_way_out(tmp_path, given, message):
    write(tmp_path / "plain", PLAIN)
    write(tmp_path, {"half/op_host/a.cpp": HOST, "empty/README.md": ""})
    write(tmp_path / "library", LIBRARY | {"math/on_cpu/op_kernel_aicpu/a.cpp": "", "math/chained/op_host/a.cpp": ""})
    with pytest.raises(ValueError, match=message):
        layout.find(tmp_path / given, NEW)


def test_a_library_operator_has_the_tiling_for_the_chip_and_no_other_layer(tmp_path):
    files = {
        "math/scale/op_host/arch35/new.cpp": "",
        "math/scale/op_host/arch22/old.cpp": "",
        "math/scale/op_host/op_api/aclnn_scale.cpp": "",
        "math/scale/op_host/chain.cpp": '#include "opdev/op_executor.h"',
        "math/scale/op_graph/types.cpp": "IMPL_OP(Scale).InferDataType(f);",
        "math/scale/op_graph/fusion.cpp": '#include "scale_proto.h"\nIMPL_OP(Scale).InferShape(f);',
        "math/scale/tests/ut/op_host/test.cpp": "",
    }
    assert host_names(tmp_path, files) == ["new.cpp", "types.cpp"]
    assert host_names(tmp_path, files, OLD) == ["old.cpp", "types.cpp"]
    files["math/scale/CMakeLists.txt"] = """
        set(UNITS "ascend950" "ascend910b")  # (a comment
        # set(UNITS ascend910b ascend950)
        add_all_modules_sources(OPTYPE scale COMPUTE_UNIT ${UNITS}
                                TILING_DIR arch22 arch22 DISABLE_IN_OPP TRUE)"""
    assert host_names(tmp_path, files) == ["old.cpp", "types.cpp"]


def test_a_library_operator_takes_only_the_sources_that_it_needs(tmp_path):
    files = {
        "math/scale/CMakeLists.txt": "add_all_modules_sources(DEPENDENCIES chained lost DISABLE_IN_OPP TRUE)",
        "math/scale/op_host/tiling.cpp": """
            #include "math/base/op_host/base_tiling.h"
            #include "op_host/shared.h"
            // #include "math/chained/op_host/chained.h"
            extern ge::graphStatus Cut(int parts);""",
        "common/src/op_host/shared.cpp": "",
        "common/src/op_host/unused.cpp": "",
        "math/base/op_host/base_tiling.h": "",
        "math/base/op_host/base_def.cpp": "",
        "math/base/op_host/base_infershape.cpp": "",
        "math/base/op_host/arch35/base_tiling.cpp": "",
        "math/chained/op_host/CMakeLists.txt": "add_modules_sources(DEPENDENCIES deep scale)",
        "math/chained/op_host/chained.h": "",
        "math/chained/op_host/chained.cpp": "IMPL_OP_OPTILING(ScaleV2); int parts = Cut(2);",
        "other/deep/op_host/registers.cpp": "IMPL_OP_OPTILING(Scale);",
        "other/deep/op_host/cuts.cpp": "ge::graphStatus Cut(int parts)\n{}",
        "experimental/other/deep/op_host/namesake.cpp": "IMPL_OP_OPTILING(Scale);",
    }
    assert host_names(tmp_path, files) == ["base_tiling.cpp", "cuts.cpp", "registers.cpp", "shared.cpp", "tiling.cpp"]


def test_an_operator_with_no_tiling_takes_the_one_that_another_folder_registers(tmp_path):
    tiling = "IMPL_OP_OPTILING(Scale).Tiling(f);"
    files = {"other/zoom/op_host/zoom.cpp": tiling, "experimental/math/scale/op_host/namesake.cpp": tiling}
    assert host_names(tmp_path, files) == ["zoom.cpp"]
    assert host_names(tmp_path, {"math/scale/op_host/arch22/own.cpp": tiling}) == []


def test_a_group_with_shared_headers_of_its_own_is_not_taken_for_the_library(tmp_path):
    write(tmp_path, LIBRARY | {"build.sh": "", "math/CMakeLists.txt": "", "math/common/inc/group.h": ""})
    assert tmp_path / "common/inc" in layout.find(tmp_path / "math/scale", NEW).host_include_dirs


def test_the_kernel_for_the_chip_comes_first(tmp_path):
    kernel = write(tmp_path, LIBRARY) / "math/scale/op_kernel"
    write(kernel, {"scale_apt.cpp": KERNEL, "arch35/z.cpp": KERNEL})

    def first(device):
        return names(layout.find(kernel.parent, device).kernel_files, kernel)[0]

    assert (first(NEW), first(OLD)) == ("scale_apt.cpp", "scale.cpp")
    write(kernel, {"CMakeLists.txt": "add_kernel_sources(KERNEL_SRC arch35/z.cpp COMPUTE_UNITS ascend950)"})
    assert (first(NEW), first(OLD)) == ("arch35/z.cpp", "scale.cpp")


def test_a_kernel_reaches_the_real_headers_that_a_librarys_build_would_copy(tmp_path):
    headers = {
        "other/pad/op_kernel/arch35/pad.h": '#include "../../cut/cut.h"',
        "other/cut/op_kernel/cut.h": "",
        "common/inc/op_kernel/platform.h": "",
    }
    kernel = {"math/scale/op_kernel/scale.cpp": '#include "../pad/arch35/pad.h"\n#include "../inc/platform.h"'}
    project = layout.find(write(tmp_path, LIBRARY | headers | kernel) / "math/scale", NEW)
    reached = Includes(project.kernel_include_dirs).follow(project.kernel_files)
    assert reached.missing == {}
    assert {tmp_path / name for name in headers} <= set(reached.headers)


def test_the_options_of_a_projects_own_build(tmp_path):
    commands = """
        if ("${CMAKE_BUILD_TYPE}x" STREQUAL "Debugx" AND (A OR B))
            add_ops_compile_options(ALL OPTIONS -DDEBUG)
        endif()
        add_ops_compile_options(ALL OPTIONS -DTILE=8 ${UNKNOWN})
        npu_op_kernel_options(kernels Scale COMPUTE_UNIT Ascend910B2 OPTIONS --cce-auto-sync=off)"""
    write(tmp_path, PLAIN | {"op_kernel/CMakeLists.txt": commands})
    assert layout.find(tmp_path, OLD).options_of("Scale") == ["-DTILE=8", "--cce-auto-sync=off"]
    assert layout.find(tmp_path, OLD).options_of("Shift") == ["-DTILE=8"]
    assert layout.find(tmp_path, NEW).options_of("Scale") == ["-DTILE=8"]


def test_the_options_of_a_librarys_build(tmp_path):
    units = ["ascend950", "ascend910b"]
    table = [
        {"name": "Shift", "compute_units": units, "auto_sync": False},
        {"name": "Scale", "compute_units": units, "auto_sync": {"ascend950": True, "ascend910b": False}},
    ]
    table[1]["compile_options"] = {"ascend950": ["-DWIDE -g"]}
    scale = (
        write(tmp_path, LIBRARY | {"scripts/kernel/binary_config/ascendc_config.json": json.dumps(table)})
        / "math/scale"
    )
    assert layout.find(scale, NEW).options_of("Scale") == ["-DWIDE", "-g"]
    assert layout.find(scale, OLD).options_of("Scale") == ["--cce-auto-sync=off"]
    write(scale, {"op_kernel/CMakeLists.txt": "add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false)"})
    assert layout.find(scale, NEW).options_of("Scale") == ["--cce-auto-sync=off"]


@pytest.mark.parametrize(
    "given", [".", "pkg_inc", "pkg_inc/op_common", "pkg_inc/op_common/atvoss", "include/op_common"]
)
def test_any_folder_of_opbase_supplies_atvoss_and_just_the_tiling_that_is_used(tmp_path, given):
    opbase = write(tmp_path / "opbase", OPBASE)
    top = write(tmp_path / "scale", PLAIN | {"op_host/scale.cpp": USES_ATVOSS})
    project = layout.find(top, NEW, [opbase / given])
    assert project.host_files[1:] == (opbase / "src/op_common/atvoss/elewise/elewise_tiling.cpp",)
    for folders in (project.host_include_dirs, project.kernel_include_dirs):
        assert {opbase / "pkg_inc", opbase / "pkg_inc/op_common"} <= set(folders)


def test_a_missing_atvoss_is_named_with_the_way_to_supply_it(tmp_path):
    host = write(tmp_path / "host", PLAIN | {"op_host/scale.cpp": USES_ATVOSS})
    kernel = write(tmp_path / "kernel", PLAIN | {"op_kernel/scale.cpp": '#include "atvoss/util/dag.h"'})
    for top in (host, kernel):
        with pytest.raises(ValueError, match=r"needs atvoss.*scale\.cpp includes atvoss/.*opbase.*-I"):
            layout.find(top, NEW)
    installed = write(tmp_path / "cann", {name: "" for name in OPBASE if name.startswith("pkg_inc")})
    with pytest.raises(ValueError, match="has the headers of atvoss, but not its sources"):
        layout.find(host, NEW, [installed])


def test_a_tiling_that_includes_atvoss_and_uses_none_of_it_needs_none(tmp_path):
    project = layout.find(write(tmp_path, PLAIN | {"op_host/scale.cpp": USES_ATVOSS.splitlines()[0]}), NEW)
    reached = Includes(project.host_include_dirs).follow(project.host_files)
    assert "math_util.h" in [header.name for header in reached.headers]
