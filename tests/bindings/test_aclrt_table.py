"""The table of aclrt calls, and all that is made from it or must agree with it."""

import inspect
import json
import re
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile

import spmd_ascend
from host_runtime.aclrt import acl_types, table
from host_runtime.aclrt.signatures import (
    FLOAT,
    POINTER,
    STREAM,
    STREAM_OR_DEFAULT,
    UINT32,
    Call,
    Family,
    In,
    Out,
    Side,
)
from host_runtime.errors import Code
from host_runtime.user_process.shim_calls import ThreadCalls
from spmd_ascend import generate
from spmd_ascend.bindings.generated import GeneratedCalls
from spmd_ascend.cli import api
from spmd_ascend.compiler.toolchain import clang, native_libraries

CALLS = [call for family in table.FAMILIES for call in family.calls]
NAMES = sorted(call.name for call in CALLS)


def acl_names(names):
    return sorted(name for name in names if re.match("acl(rt|mdl|sys)?[A-Z]", name))


def test_the_generated_files_are_current():
    for path, text in generate.files().items():
        assert path.read_text() == text, f"{path.name} is stale: run `python -m spmd_ascend.generate`"
        assert "Do not edit" in text.splitlines()[0]


def test_the_shim_defines_exactly_the_calls():
    with native_libraries.shim().open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        defined = [symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"]
    for_operators = {name for header in acl_types.OPERATOR_HEADERS for name in acl_types.names_in(header)}
    assert acl_names(set(defined) - for_operators) == NAMES


def test_runtime_has_exactly_the_calls_and_documents_them():
    assert acl_names(dir(spmd_ascend.Runtime)) == NAMES
    for call in CALLS:
        method = getattr(spmd_ascend.Runtime, call.name)
        is_generated = method is vars(GeneratedCalls).get(call.name)
        assert is_generated == (Side.PYTHON not in call.by_hand), call.name
        assert method.__doc__, call.name


def test_the_host_runtime_has_exactly_the_calls_that_reach_it(rt):
    by_server = [call.name for call in CALLS if Side.SERVER in call.by_hand]
    assert acl_names(vars(ThreadCalls)) == sorted(by_server)
    by_owners = []
    for family in table.FAMILIES:
        for call in family.calls:
            if call.name in by_server:
                continue
            if family.owner is None:
                assert Side.SHIM in call.by_hand, f"nothing answers the stub of {call.name}"
                continue
            owner = eval(family.owner, {"host": rt._host})
            assert owner in rt._host.families
            assert len(inspect.signature(getattr(owner, call.name)).parameters) == len(call.inputs), call.name
            by_owners.append(call.name)
    assert acl_names(name for owner in rt._host.families for name in dir(owner)) == sorted(by_owners)


def test_runtime_has_the_constants_that_a_compiler_finds_in_the_header(tmp_path):
    header = (clang.HOST_HEADERS / "acl/acl_types.h").read_text()
    names = sorted(set(re.findall(r"\bACL_\w+", header)))
    assert sorted(acl_types.constants()) == names
    claims = [f"static_assert({name} == {getattr(spmd_ascend.Runtime, name)});" for name in names]
    claims += [f"static_assert({code.name} == {code.value});" for code in Code]
    (tmp_path / "claims.cpp").write_text("\n".join(['#include "aclnn/acl_meta.h"', *claims]))
    done = clang.find().cxx("-fsyntax-only", tmp_path / "claims.cpp")
    assert done.returncode == 0, done.stderr.decode()


def test_one_row_gives_a_stub_and_a_method():
    parameters = [Out(STREAM, "twin"), In(STREAM_OR_DEFAULT, "stream", default="None"), Out(UINT32, "id")]
    call = Call("aclrtCloneStream", parameters, "Makes a twin.")
    assert generate.stub(call) == (
        "aclError aclrtCloneStream(aclrtStream* twin, aclrtStream stream, uint32_t* id) "
        "{ return call_for(__func__, {stream}, twin, id); }"
    )
    assert generate.method(call, Family("streams", "Streams", "host.contexts", [call])).splitlines() == [
        "    def aclrtCloneStream(self, stream: Stream | None = None) -> tuple[Stream, int]:",
        '        """Makes a twin."""',
        "        with self._call() as host:",
        "            results = host.contexts.aclrtCloneStream(self._handle(stream, Stream))",
        "            return Stream(results[0], self), int(results[1])",
    ]


def test_a_row_that_needs_hand_written_code_must_say_so():
    with pytest.raises(ValueError, match=r"aclrtScale needs Side\.SHIM"):
        generate.stub(Call("aclrtScale", [In(FLOAT, "factor")], ""))
    with pytest.raises(ValueError, match=r"aclrtMany needs Side\.SHIM"):
        generate.stub(Call("aclrtMany", [Out(UINT32, name) for name in "abcde"], ""))
    with pytest.raises(ValueError, match=r"aclrtPin needs Side\.PYTHON"):
        generate.method(Call("aclrtPin", [In(POINTER, "start")], ""), table.FAMILIES[2])


def test_a_runtime_does_not_import_the_table():
    code = "import sys; from spmd_ascend import Runtime; print('host_runtime.aclrt.table' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_the_api_command_lists_the_calls(tmp_path, capsys):
    assert api.run(None, tmp_path / "all.json")
    report = json.loads((tmp_path / "all.json").read_text())
    assert set(NAMES) <= set(capsys.readouterr().out.split()) & set(report["supported"])
    assert report["families"]["aclrt_half"] == ["aclFloatToFloat16", "aclFloat16ToFloat"]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("aclrtMalloc", "Allocation"),
        ("aclrtStream", "Types and constants"),
        ("ACL_MEMCPY_HOST_TO_DEVICE", "Types and constants"),
    ],
)
def test_the_api_command_finds_a_name(capsys, name, family):
    assert api.run(name, None)
    assert capsys.readouterr().out == f"{name} (aclrt API, {family}) is supported, in acl/acl.h\n"


@pytest.mark.parametrize("name", ["aclrtSnapShotProcessLock", "aclnnAdd", "ACL_ERROR_STORAGE_OVER_LIMIT"])
def test_the_api_command_refuses_a_host_name_that_is_not_emulated(tmp_path, capsys, name):
    assert not api.run(name, tmp_path / "one.json")
    assert capsys.readouterr().out.startswith(f"{name} (aclrt API) is not emulated")
    report = json.loads((tmp_path / "one.json").read_text())
    assert (report["supported"], list(report["refused"])) == ([], [name])


@pytest.mark.parametrize("typo", ["aclrtMaloc", "aclrtmalloc"])
def test_the_api_command_suggests_a_call(capsys, typo):
    assert not api.run(typo, None)
    assert re.search(r"did you mean aclrtMalloc\b", capsys.readouterr().out)
