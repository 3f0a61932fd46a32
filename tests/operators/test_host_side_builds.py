"""Building a host side: its cache, and its errors."""

import pytest

from host_runtime.findings import source_line
from spmd_ascend import CompileError, device_profiles
from spmd_ascend.compiler.toolchain import clang
from spmd_ascend.operators.host_side import building, headers
from spmd_ascend.operators.host_side.process import HostSide
from spmd_ascend.operators.project import Project

pytestmark = pytest.mark.full


def load(folder, body, top="", defines=()):
    """The folders `near` and `far` are searched, in that order."""
    file = folder / "op.cpp"
    file.write_text(
        f'#include "register/op_def_registry.h"\n{top}\nnamespace ops {{\n'
        f"struct Op : OpDef {{ Op(const char* name) : OpDef(name) {{\n{body}\n}} }};\nOP_ADD(Op);\n}}\n"
    )
    project = Project(folder, (file,), (folder / "near", folder / "far"), (), ())
    return HostSide(project, device_profiles.load("ascend910b"), defines)


@pytest.mark.parametrize("name", ['"number.h"', "NAME"])
def test_an_edit_of_a_header_is_noticed_and_so_is_one_that_hides_it(tmp_path, name):
    folder = tmp_path / "a b#$: é"

    def default_after_writing(where, number):
        header = folder / where / "number.h"
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(f"#define NUMBER {number}\n")
        host_side = load(folder, 'Attr("a").Int(NUMBER);', f"#include {name}", ['NAME="number.h"'])
        assert host_side.user_files == (str(folder / "op.cpp"), str(header))
        return host_side.definitions[0].attributes[0].default

    assert [default_after_writing(*edit) for edit in [("far", 1), ("far", 2), ("near", 3)]] == [1, 2, 3]


@pytest.mark.parametrize(
    ("body", "kind", "message", "line"),
    [
        ("Input(1, 2);", "compile", "too many arguments", "Input(1, 2)"),
        ("MC2();", "compile", "use of undeclared identifier 'MC2'", "MC2"),
        ("gert::OpTilingContextBuilder b;", "unsupported", "gert::OpTilingContextBuilder is not emulated", "gert::"),
        ('Attr("a");', "compile", "the attribute a has no type", "OP_ADD"),
        ('Output("y").Follow("z");', "compile", "y refers to z, which is no input", "OP_ADD"),
        (
            'Input("x").DataType({ge::DT_FLOAT, ge::DT_INT8}); Output("y").DataType({ge::DT_FLOAT});',
            "compile",
            "in the definition of Op, x has 2 types and y has 1 types",
            "OP_ADD",
        ),
        ("throw 1;", "crash", "the host side, as it started, threw int", "throw 1"),
    ],
)
def test_a_mistake_is_named_at_its_line(tmp_path, body, kind, message, line):
    with pytest.raises(CompileError) as caught:
        load(tmp_path, body)
    finding = caught.value.findings[0]
    assert finding.kind == kind
    assert message in finding.message
    assert line.encode() in source_line(finding.locations[0])


def test_a_file_that_is_saved_during_its_build_is_not_cached_as_the_old_one(tmp_path, monkeypatch):
    precompiled_prelude = building._precompiled_prelude

    def after_an_edit():
        file = tmp_path / "op.cpp"
        file.write_text(file.read_text().replace("Int(1)", "Int(2)"))
        return precompiled_prelude()

    with monkeypatch.context() as patch:
        patch.setattr(building, "_precompiled_prelude", after_an_edit)
        with pytest.raises(CompileError, match=r"op\.cpp changed during the build"):
            load(tmp_path, 'Attr("a").Int(1);')
    assert load(tmp_path, 'Attr("a").Int(1);').definitions[0].attributes[0].default == 1


def test_our_code_has_no_warnings():
    files = [clang.OPERATOR_NATIVE / "include/spmd/host/prelude.h", *clang.OPERATOR_NATIVE.glob("host_side/*.cpp")]
    flags = ["-DSPMD_HOST_SIDE", "-DSPMD_FEWEST_MACROS", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    unit = [word for file in files for word in ("-include", file)]
    done = clang.find().cxx(*flags, *headers.search_flags(), *unit, "/dev/null")
    assert done.returncode == 0, done.stderr.decode()
