"""Builds and loads `native/`, which implements torch's C++ interfaces for a device by calling `callbacks.py`.

It shares classes and exceptions with torch's own libraries, so the system's g++ builds it, as it does an extension.
"""

from __future__ import annotations

import functools
import importlib.util
import shutil
import subprocess
import sysconfig
from pathlib import Path
from types import ModuleType

import torch

from host_runtime.errors import SetupError
from spmd_ascend.compiler.toolchain import cache

WARNINGS = "warnings.txt"
"""What g++ said, in a file beside the built module."""

_SOURCES = Path(__file__).with_name("native")
_TORCH = Path(torch.__file__).parent
_FILE = f"npu_adapter{sysconfig.get_config_var('EXT_SUFFIX')}"


@functools.cache
def native() -> ModuleType:
    sources = [file.read_bytes() for file in (Path(__file__), *sorted(_SOURCES.iterdir()))]
    key = cache.digest([_FILE, torch.__version__, torch.version.git_version, torch.compiled_with_cxx11_abi(), *sources])
    spec = importlib.util.spec_from_file_location("npu_adapter", cache.entry(key, _build) / _FILE)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _build(folder: Path) -> None:
    """It is not optimised, because its time goes to Python's side, and the first import waits for the build."""
    compiler, python_headers = shutil.which("g++"), Path(sysconfig.get_path("include"))
    if compiler is None:
        raise SetupError("torch's npu device is built on first use, and needs g++: `apt install g++`")
    if not (python_headers / "Python.h").is_file():
        message = f"torch's npu device is built on first use, and needs {python_headers}/Python.h"
        raise SetupError(f"{message}: `apt install python3-dev`")
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={torch.compiled_with_cxx11_abi():d}"
    command: list[str | Path] = [compiler, "-std=c++20", "-fPIC", "-fvisibility=hidden", abi, "-Wall", "-Wextra"]
    command += ["-isystem", _TORCH / "include", "-isystem", python_headers, _SOURCES / "adapter.cpp"]
    command += ["-shared", "-s", "-L", _TORCH / "lib", "-lc10", "-ltorch_cpu", "-o", folder / _FILE]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode != 0:
        output = done.stderr.decode(errors="replace")
        raise SetupError(f"g++ could not build torch's npu device, which needs C++20:\n{output}")
    (folder / WARNINGS).write_bytes(done.stderr)
