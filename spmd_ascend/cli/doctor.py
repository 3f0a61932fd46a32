"""`spmd-ascend doctor`: checks each thing that a run depends on, which also fills the caches."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from host_runtime import limits
from host_runtime.errors import SetupError
from host_runtime.findings import size_text, visible
from host_runtime.gm.memory import Memory
from spmd_ascend import device_profiles
from spmd_ascend.compiler.toolchain import cache, clang, native_libraries
from spmd_ascend.toolkit import home
from spmd_ascend.toolkit.torch import layout as torch_layout

_PROGRAM = """
#include "acl/acl.h"
__global__ void square(int* x) { x[blockIdx.x] = blockIdx.x * blockIdx.x; }
int main()
{
    int *x, squares[4] = {};
    aclrtSetDevice(0);
    aclrtMalloc(&x, sizeof squares);
    square<<<4, 1>>>(x);
    aclrtSynchronizeDevice();
    aclrtMemcpy(squares, sizeof squares, x, sizeof squares, ACL_MEMCPY_DEVICE_TO_HOST);
    return squares[3] != 9;
}
"""

_TORCH_PROGRAM = """
import sys
try:
    import torch_npu
    import torch
    torch.ones(4).npu().cpu()
except (ImportError, RuntimeError) as error:
    sys.exit(str(error))
print(torch.__version__)
"""

_TEMPORARY_BYTES = 16 << 20
_OPTIONAL = {"cmake": "to build CMake projects", "gdb": "for `run --gdb`"}


def _compiler() -> str:
    tools = clang.find()
    library = "zig's own C++ library, as there is no g++" if tools.bundled else f"the C++ library of {tools.linker[0]}"
    return f"clang from ziglang, with {library}"


def _memory() -> str:
    with contextlib.closing(Memory(device_profiles.load(device_profiles.DEFAULT))):
        pass
    if Path("/proc/sys/vm/overcommit_memory").read_text().strip() == "2":
        raise SetupError("the kernel refuses to overcommit, and GM reserves terabytes: `sysctl vm.overcommit_memory=0`")
    if (files := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) < 256:
        raise SetupError(f"a process may open only {files} files: `ulimit -n 1024`")
    return f"GM may take {size_text(limits.machine_memory())}"


def _temporary_folder() -> str:
    limits.require_temporary_room(_TEMPORARY_BYTES, "a run's files")
    return f"{limits.temporary_folder()} has room"


def _cache() -> str:
    native_libraries.engine()
    native_libraries.shim()
    return f"the engine is built, in {cache.root()}"


def _run(backend: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "square.asc").write_text(_PROGRAM)
        words = ["run", f"{scratch}/square.asc", "--backend", backend, "--workers", "1", "--timeout", "60"]
        done = subprocess.run([sys.executable, "-P", "-m", "spmd_ascend", *words], capture_output=True, check=False)
    if done.returncode != 0:
        raise SetupError(done.stderr.decode(errors="replace").strip())
    return "a kernel ran"


def _torch() -> str:
    """The line on torch, which is optional. It also builds the npu device."""
    if importlib.util.find_spec("torch") is None:
        return "missing  torch: install spmd-ascend[torch] to run torch extensions"
    folders = [str(home.path() / torch_layout.FOLDER), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "SPMD_ASCEND": "run --backend local --workers 1"}
    done = subprocess.run([sys.executable, "-P", "-c", _TORCH_PROGRAM], env=variables, capture_output=True, check=False)
    if done.returncode != 0:
        return "missing  torch: " + "\n".join(map(visible, done.stderr.decode(errors="replace").strip().split("\n")))
    return f"ok       torch: {visible(done.stdout.decode(errors='replace').strip())} has the npu device"


def examine() -> bool:
    """Whether all is well. It stops at the first fault, as the later checks depend on the earlier."""
    checks: dict[str, Callable[[], str]] = {
        "compiler": _compiler,
        "memory": _memory,
        "TMPDIR": _temporary_folder,
        "cache": _cache,
        "toolkit": lambda: f"`spmd-ascend env` points at {home.ensure()}",
        "local": lambda: _run("local"),
        "ray": lambda: _run("ray"),
    }
    for name, check in checks.items():
        began = time.monotonic()
        try:
            print(f"ok       {name}: {visible(check())} ({time.monotonic() - began:.1f} s)", flush=True)
        except (SetupError, OSError) as error:
            print(f"FAILED   {name}:", "\n".join(map(visible, limits.explain(error).split("\n"))))
            return False
    for name, use in _OPTIONAL.items():
        found = shutil.which(name)
        print(f"ok       {name}: {visible(found)}" if found else f"missing  {name}: install it {use}")
    print(_torch())
    return True
