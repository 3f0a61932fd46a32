"""The table of device names: it has the whole API list, nothing internal, and only spellings that compile."""

import collections
import keyword
import os
import subprocess
import sys

import pytest

from spmd_ascend.compiler.frontend import api_list
from spmd_ascend.compiler.toolchain import clang, native_libraries
from spmd_ascend.lang import api_names
from spmd_ascend.lang.api_names import Entry
from spmd_ascend.lang_generator import declarations

HOST_FAMILIES = ["adv.types", "adv_host_tiling", "adv_host_tiling_norm", "utils.log", "utils.platform"]

NOT_IN_PYTHON = {
    "they run kernels from the host": "GmAlloc GmFree ICPU_RUN_KF ICPU_SET_TILING_KEY SetKernelMode",
    "they are qualifiers": "LAUNCH_BOUND __local_mem__",
    "they are statements": "ASSERT __VEC_SCOPE__",
    "they are declarations": """EXTERN_IMPL_BUFPOOL COPY_TILING_WITH_ARRAY COPY_TILING_WITH_STRUCT GET_TILING_DATA
        GET_TILING_DATA_MEMBER GET_TILING_DATA_PTR_WITH_STRUCT GET_TILING_DATA_WITH_STRUCT REGISTER_NONE_TILING
        REGISTER_TILING_DEFAULT REGISTER_TILING_FOR_TILINGKEY""",
    "EXTERN_IMPL_BUFPOOL declares them": "GetBufHandle GetCurBufSize SetCurAddr SetCurBufSize",
    "it stands for the operators of tensors": "operator",
    "it is a member of the C++ library's type traits": "value_type",
}

NAMESPACES = {
    "reg": ("Reg",),
    "simt_older": ("Simt",),
    "utils.std": ("Std",),
    "simt_coop_groups": ("cooperative_groups",),
}

OUTSIDE_THEIR_FAMILYS_NAMESPACE = [
    "int4x2_t",
    "MicroAPI",
    "asc_vf_call",
    "VF_CALL",
    "layoutZMrgZ",
    "LayoutZMrgZRndRSatNS",
]


def paths_under(path=()):
    for name in api_names.names_in(path):
        yield (*path, name)
        if api_names.find((*path, name)).kind in ("namespace", "enum", "type"):
            yield from paths_under((*path, name))


def test_every_supported_name_is_a_path_or_a_method():
    def methods_under(scope):
        for member in scope.public_members():
            if scope.kind == "type":
                yield member.name
            yield from methods_under(member)

    methods, missing = set(methods_under(declarations.top_level())), set()
    for family in api_list.families():
        if family.key not in (*HOST_FAMILIES, "capi.older"):  # Python has the C API's names for those builtins
            for name in family.supported:
                python_name = f"{name}_" if keyword.iskeyword(name) else name
                namespace = () if name in OUTSIDE_THEIR_FAMILYS_NAMESPACE else NAMESPACES.get(family.key, ())
                if api_names.find((*namespace, python_name)) is None and name not in methods:
                    missing.add(name)
    assert missing ^ set(" ".join(NOT_IN_PYTHON.values()).split()) == set()


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("DataCopy", Entry("AscendC::DataCopy", "function", "kernel_operator.h")),
        ("Reg", Entry("AscendC::Reg", "namespace", "kernel_operator.h")),
        ("Reg.CastTrait", Entry("AscendC::Reg::CastTrait", "type", "kernel_operator.h")),
        ("Reg.RoundMode.CAST_RINT", Entry("AscendC::Reg::RoundMode::CAST_RINT", "value", "kernel_operator.h")),
        ("MicroAPI.Add", Entry("AscendC::MicroAPI::Add", "function", "kernel_operator.h")),
        ("QuePosition", Entry("AscendC::QuePosition", "enum", "kernel_operator.h")),
        ("Mutex.Lock", Entry("AscendC::Mutex::Lock", "function", "kernel_operator.h")),
        ("Std.tuple", Entry("AscendC::Std::tuple", "type", "kernel_operator.h")),
        ("threadIdx", Entry("threadIdx", "value", "")),
        ("PIPE_ALL", Entry("PIPE_ALL", "value", "")),
        ("printf", Entry("printf", "function", "")),
        ("expf", Entry("expf", "function", "simt_api/asc_simt.h")),
        ("ASCRT_PI_F", Entry("ASCRT_PI_F", "value", "simt_api/asc_simt.h")),
        ("assert_", Entry("assert", "macro", "kernel_operator.h")),
        ("vector_float", Entry("vector_float", "type", "c_api/asc_simd.h")),
        ("asc_reduce_max", Entry("asc_reduce_max", "function", "simt_api/asc_simt.h", "c_api/asc_simd.h")),
        *((path, None) for path in ("AscendC", "assert", "VECIN", "LoadAlign", "fopen", "GetExpMaxMinTmpSize")),
    ],
)
def test_an_entry(path, entry):
    assert api_names.find(tuple(path.split("."))) == entry


def test_the_members_of_a_scope():
    assert api_names.names_in(("Hardware",)) == ["GM", "UB"]
    assert {"Reg", "DataCopy", "__hadd", "EVENT_ID0"} <= set(api_names.names_in(()))
    assert api_names.names_in(("MicroAPI",)) == api_names.names_in(("Reg",))
    assert api_names.names_in(("NoSuchName",)) == []


def test_nothing_is_internal():
    assert [path for path in paths_under() if "spmd" in path[-1].lower() or "detail" in path] == []


def test_a_refusal_names_its_reason():
    cube = "of the Cube API, is not emulated: it is part of Cube and Matmul programming, and only vector cores are"
    assert api_names.refusal(("Mmad",)).startswith(f"Mmad, {cube}")
    assert api_names.refusal(("TPosition", "A1")).startswith(f"TPosition.A1, {cube}")
    assert api_names.refusal(("matmul", "Matmul")).startswith(f"matmul, {cube}")
    assert api_names.refusal(("Select",)) is None  # one family refuses it, and another has it
    assert api_names.refusal(("Reg", "LayerNorm")) is None
    assert api_names.refusal(("DataCpy",)) is None


def use_of(path):
    """C++ that compiles only if the name is a macro or is declared."""
    entry, scope = api_names.find(path), api_names.find(path[:-1])
    if entry.kind == "namespace":
        return f"namespace name = {entry.spelling};"
    if scope and scope.kind == "type":
        return f"struct Derived : {scope.spelling} {{ using {entry.spelling}; }};"
    return f"\n#ifndef {entry.spelling.rpartition('::')[2]}\nusing ::{entry.spelling};\n#endif\n"


@pytest.mark.full
def test_each_spelling_is_declared_by_its_header():
    uses = collections.defaultdict(list)
    for number, path in enumerate(paths_under()):
        uses[api_names.find(path).header].append(f"namespace use{number} {{ {use_of(path)} }}")
    assert len(uses) == 5
    for header, lines in uses.items():
        includes = [f'#include "{name}"' for name in ("spmd/language/prelude.h", header) if name]
        flags = [*native_libraries.ANY_DEVICE, "-USPMD_SIMT", "-DSPMD_SIMT=1", "-w", "-fsyntax-only"]
        done = clang.find().cxx(*flags, "-", text="\n".join([*includes, *lines]).encode())
        assert done.returncode == 0, done.stderr.decode()


@pytest.mark.full
def test_the_other_cpp_library_gives_the_same_files():
    """With no g++ on the path, the toolchain takes the headers that come with ziglang."""
    script = """
from spmd_ascend import generate
from spmd_ascend.compiler.toolchain import clang
print(clang.find().bundled, [path.name for path, text in generate.files().items() if path.read_text() != text])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PATH": ""}, text=True)
    assert printed == "True []\n"
