"""The files of the toolkit's folder `python`, which `env` puts on PYTHONPATH.

It is the only place where anything is named torch_npu, so installing the emulator never hides the real package. Files
are copied and not linked, as builds look for `include` and `lib` beside the real path of `torch_npu.__file__`.
"""

from __future__ import annotations

import tomllib
from pathlib import Path

from spmd_ascend.compiler.frontend import header_aliases
from spmd_ascend.compiler.toolchain import clang

VERSION = "2.13.0"
"""torch_npu's releases are numbered as torch's are."""

FOLDER = "python"
PACKAGE = f"{FOLDER}/torch_npu"
LIBRARY = f"{PACKAGE}/lib/libtorch_npu.so"
LIBRARY_SOURCE = Path(__file__).with_name("library.cpp")

_SOURCES = Path(__file__).parent
_TORCH_LIBRARIES = ("libc10.so", "libtorch_cpu.so", "libtorch.so", "libtorch_python.so")
_METADATA = f"""Metadata-Version: 2.1
Name: torch_npu
Version: {VERSION}
Summary: A stand-in that runs on spmd-ascend's emulated device
"""


def texts() -> dict[str, str]:
    """The text of each file, by its path in the toolkit."""
    aliases = header_aliases.texts_of(tomllib.loads((_SOURCES / "header_aliases.toml").read_text()))
    distribution = f"{PACKAGE}-{VERSION}.dist-info"
    return {
        **_copies(_SOURCES / "python", PACKAGE),
        **_copies(_SOURCES / "include", f"{PACKAGE}/include"),
        **{f"{PACKAGE}/include/{name}": text for name, text in aliases.items()},
        f"{FOLDER}/torch_npu_autoload.py": (_SOURCES / "autoload.py").read_text(),
        f"{distribution}/METADATA": _METADATA,
        f"{distribution}/entry_points.txt": "[torch.backends]\ntorch_npu = torch_npu_autoload:load\n",
    }


def links() -> dict[str, Path]:
    """torch_npu has a copy of the runtime's headers, which some extensions include or search."""
    folder = f"{PACKAGE}/include/third_party/acl/inc/acl"
    return {f"{folder}/{name}.h": clang.HOST_HEADERS / "acl/acl.h" for name in ("acl", "acl_base", "acl_rt", "acl_mdl")}


def _copies(source: Path, destination: str) -> dict[str, str]:
    files = (file for file in sorted(source.rglob("*")) if file.is_file() and file.suffix != ".pyc")
    return {f"{destination}/{file.relative_to(source)}": file.read_text() for file in files}


def library_inputs(runtime: Path, scratch: Path) -> list[str | Path]:
    """The linker's inputs for libtorch_npu.so, which depends on the runtime and on torch's libraries.

    Empty libraries of the same names stand for torch's, so torch need not be installed. By the time that an extension
    is loaded, `import torch` has loaded the real ones.
    """
    tools, code = clang.find(), scratch / "library.o"
    clang.must(tools.cxx("-fPIC", "-c", LIBRARY_SOURCE, "-o", code), "compile libtorch_npu.so")
    for name in _TORCH_LIBRARIES:
        clang.must(tools.link(scratch / name, "-shared", f"-Wl,-soname,{name}", code), f"link an empty {name}")
    return [code, "-Wl,--no-as-needed", runtime, *(scratch / name for name in _TORCH_LIBRARIES), "-Wl,--as-needed"]
