"""What Python and C++ share is declared once, in Python."""

import ctypes
import subprocess
import sys

from programs import ROOT

from spmd_ascend.compiler.toolchain import clang
from workers import abi


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_the_generated_header_is_current():
    header = ROOT / "workers/native/include/spmd/abi/generated.h"
    assert header.read_text() == python("-m", "workers.abi"), f"run: python -m workers.abi > {header}"


def test_cpp_lays_structures_out_as_python_does():
    structures = [kind for kind in ctypes.Structure.__subclasses__() if kind.__module__ == abi.__name__]
    assert structures
    claims = []
    for structure in structures:
        name = f"spmd::{structure.__name__}"
        claims.append(f"sizeof({name}) == {ctypes.sizeof(structure)}")
        for field, _ in structure._fields_:
            claims.append(f"__builtin_offsetof({name}, {field}) == {getattr(structure, field).offset}")
    source = '#include "spmd/abi/generated.h"\n' + "".join(f"static_assert({claim});\n" for claim in claims)
    done = clang.find().cxx("-fsyntax-only", "-", text=source.encode())
    assert done.returncode == 0, done.stderr.decode()


def test_the_shared_declarations_import_nothing_slow():
    imported = python("-c", "import sys, workers.abi; print(*sys.modules)").split()
    assert "workers.abi" in imported
    assert not {"numpy", "msgpack", "workers.cpp_declarations"} & set(imported)
