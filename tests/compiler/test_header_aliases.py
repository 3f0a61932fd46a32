"""The headers that only include one of ours are made from a table, and act as if they were files of ours."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from programs import COMMAND, run_files

import spmd_ascend
from spmd_ascend.compiler import objects
from spmd_ascend.compiler.frontend import header_aliases
from spmd_ascend.compiler.toolchain import cache, clang
from spmd_ascend.toolkit import home

pytestmark = pytest.mark.full

needs_gxx = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")

PUT = "__global__ __vector__ void put(int* out) { *out = VALUE; }\n"


def includes(*names):
    return "".join(f'#include "{name}"\n' for name in names)


def stored(ops):
    out = np.zeros(1, np.int32)
    ops.put[1](out)
    return out[0]


def cc(folder, *words):
    subprocess.run([*COMMAND, "cc", *words], cwd=folder, check=True)


def test_every_alias_can_be_included(rt):
    names = [*header_aliases.texts("host"), *header_aliases.texts("device"), "kernel_tensor.h"]
    ops = spmd_ascend.compile(source=f"{includes(*names)}#define VALUE AscendC::GetBlockNum()\n{PUT}")
    assert len(names) > 200 and stored(ops) == 1


def test_no_file_of_ours_is_an_alias_or_should_be_one():
    aliases = {*header_aliases.texts("host"), *header_aliases.texts("device")}
    for folder in (clang.DEVICE_HEADERS, clang.HOST_HEADERS):
        for file in folder.rglob("*.h"):
            name = str(file.relative_to(folder))
            lines = [line for line in file.read_text().splitlines() if not line.startswith(("//", "#pragma once"))]
            only_forwards = len(lines) == 1 and lines[0].startswith("#include")
            assert name not in aliases and (name.startswith("spmd/") or not only_forwards), name


def test_lines_after_an_alias_keep_their_numbers():
    source = includes("lib/math/erf.h", "lib/math/exp.h", "acl/acl_rt.h") + "int value = missing;"
    with pytest.raises(spmd_ascend.CompileError) as caught:
        spmd_ascend.compile(source=source)
    assert [at.line for at in caught.value.findings[0].locations] == [4]


@pytest.mark.parametrize("own_header", ["lib/math/erf.h", "kernel_operator.h"], ids=["the-alias", "its-target"])
def test_a_users_header_hides(tmp_path, rt, own_header):
    file = tmp_path / own_header
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("constexpr int VALUE = 5;")
    source = includes("lib/math/erf.h") + PUT
    assert stored(spmd_ascend.compile(source=source, include_dirs=[tmp_path])) == 5


def test_aliases_are_written_again_if_the_cache_loses_any(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    alias = header_aliases.host_folder() / "acl/acl_rt.h"
    for lose in (alias.unlink, lambda: alias.write_text(""), lambda: shutil.rmtree(cache.root())):
        lose()
        header_aliases.folders()
        assert '#include "acl/acl.h"' in alias.read_text()


def test_an_object_does_not_depend_on_the_cache(tmp_path, rt):
    (tmp_path / "op.asc").write_text(includes("kernel_tensor.h") + PUT)
    cc(tmp_path, "op.asc", "-DVALUE=3", "-shared", "-o", "libop.so")
    library = tmp_path / "libop.so"
    (record,) = objects._records_in(library, objects.section_of(library, objects.SECTION))
    assert "#include <kernel_operator.h>" in record["text"]
    assert "kernel_tensor.h" not in repr(record) and str(cache.root()) not in repr(record)
    assert stored(spmd_ascend.compile(tmp_path / "libop.so")) == 3


@pytest.mark.parametrize("name", ["main.asc", "main.cpp"])
def test_a_dependency_file_names_nothing_in_the_cache(tmp_path, name):
    (tmp_path / "own.h").touch()
    (tmp_path / name).write_text(includes("acl/acl_rt.h", "aclrtlaunch_put.h", "own.h") + "aclError code;")
    cc(tmp_path, "-c", name, "-MD")
    rule = (tmp_path / "main.d").read_text()
    assert "own.h" in rule and str(cache.root()) not in rule


@needs_gxx
def test_the_toolkits_folder_is_enough_for_a_host_compiler(tmp_path):
    text = includes(*header_aliases.texts("host")) + "aclError code; platform_ascendc::PlatformAscendC* platform;"
    words = ["g++", "-std=c++17", "-fsyntax-only", f"-I{home.ensure()}/include", "-x", "c++", "-"]
    done = subprocess.run(words, input=text, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_headers_from_the_toolkits_folder_are_still_ours(tmp_path):
    main = "int main() {\nint* pointer;\nreturn !aclrtMalloc(&pointer, 0);\n}"
    (tmp_path / "op.asc").write_text(includes("acl/acl_rt.h", "kernel_operator.h") + main)
    done = run_files(tmp_path, "op.asc", "-I", home.ensure() / "include")
    (finding,) = done.report["findings"]
    assert [(Path(at["file"]).name, at["line"]) for at in finding["locations"]] == [("op.asc", 5)]


def test_a_toolkit_whose_headers_are_one_link_is_renewed_without_writing_through_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (tmp_path / "headers").mkdir()
    home.path().mkdir(parents=True)
    (home.path() / "include").symlink_to(tmp_path / "headers")
    assert (home.ensure() / "include/acl/acl_rt.h").is_file()
    assert list((tmp_path / "headers").iterdir()) == []


@pytest.mark.full
def test_the_toolkit_drops_an_earlier_release_of_the_stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    stale = [home.path() / "python" / name for name in ("torch_npu/gone/__init__.py", "torch_npu-0.dist-info/METADATA")]
    for file in stale:
        file.parent.mkdir(parents=True)
        file.touch()
    assert (home.ensure() / "python/torch_npu/lib/libtorch_npu.so").is_file()
    assert not any(file.parent.exists() for file in stale)
