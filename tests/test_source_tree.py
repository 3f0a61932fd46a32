"""The layout that CONTRIBUTING.md describes: imports go one way, and the files that the code names exist."""

import ast
import graphlib
import re
import tomllib

import pytest
from programs import ROOT

import spmd_ascend
from spmd_ascend.compiler.toolchain import clang, native_libraries

PACKAGES = ["spmd_ascend", "host_runtime", "workers"]

# Each may import only from itself and from those after it. A module belongs to the longest name that it starts with.
LAYERS = """
spmd_ascend.__main__ spmd_ascend.pytest_plugin spmd_ascend.pytest_blame spmd_ascend.pytest_reports
spmd_ascend.generate spmd_ascend
spmd_ascend.toolkit.torch.python spmd_ascend.toolkit.torch.autoload spmd_ascend.torch_device
spmd_ascend.cli spmd_ascend.libraries spmd_ascend.operators.testing spmd_ascend.operators
spmd_ascend.lang spmd_ascend.lang.translation
spmd_ascend.lang.functions spmd_ascend.lang.memory spmd_ascend.lang.device_names spmd_ascend.lang.api_names
spmd_ascend.bindings spmd_ascend.toolkit
spmd_ascend.script_messages spmd_ascend.reports spmd_ascend.seed_sweep spmd_ascend.machine
spmd_ascend.device_profiles spmd_ascend.outputs spmd_ascend.shadowing spmd_ascend.running_pytest
spmd_ascend.compiler spmd_ascend.compiler.portability
spmd_ascend.compiler.instrument spmd_ascend.compiler.simt spmd_ascend.compiler.rules spmd_ascend.compiler.dialects
spmd_ascend.compiler.polls spmd_ascend.compiler.passes spmd_ascend.compiler.ir spmd_ascend.compiler.frontend
spmd_ascend.compiler.request spmd_ascend.compiler.errors spmd_ascend.compiler.toolchain
host_runtime.user_process host_runtime.host host_runtime.checks host_runtime.aclrt host_runtime.graphs
host_runtime.scheduling host_runtime.profiling
host_runtime.cluster host_runtime.cluster.driver host_runtime.cluster.options
host_runtime.launches host_runtime.streams host_runtime.gm host_runtime.pools host_runtime.sandbox host_runtime
workers
""".split()  # noqa: SIM905 (the lines group them)

MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for package in PACKAGES
    for file in (ROOT / package).rglob("*.py")
}


def imported_by(module):
    """Our modules that it imports anywhere: at the top, inside a function, or under TYPE_CHECKING."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                names.add(submodule if submodule in MODULES else node.module)
    return names & MODULES.keys()


def layer_of(module):
    return max((layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")), key=len)


def test_there_is_no_circle_of_imports():
    imports = {module: imported_by(module) for module in MODULES}
    assert "workers.protocol" in imports["workers.worker"]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_folders_import_only_from_those_below_them():
    upward = [
        f"{module} imports {imported}"
        for module in MODULES
        for imported in imported_by(module)
        if LAYERS.index(layer_of(imported)) < LAYERS.index(layer_of(module))
    ]
    assert upward == []


def test_the_native_code_of_workers_includes_nothing_of_the_host_runtime():
    includes = [
        (file, name)
        for file in clang.DEVICE_NATIVE.rglob("*")
        if file.is_file()
        for name in re.findall(r'^#include ["<](.*)[">]', file.read_text(), re.MULTILINE)
    ]
    assert includes
    upward = [
        f"{file.name} includes {name}"
        for file, name in includes
        for found in (clang.HOST_HEADERS / name, (file.parent / name).resolve())
        if found.is_file() and found.is_relative_to(clang.HOST_NATIVE)
    ]
    assert upward == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    packages = [module for module, file in MODULES.items() if file.name == "__init__.py"]
    assert sorted(listed) == sorted([*packages, "spmd_ascend.configs"])


def test_the_wheel_has_every_file_that_is_not_python():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]
    shipped = {
        file
        for package, patterns in listed.items()
        for pattern in patterns
        for file in ROOT.joinpath(*package.split(".")).glob(pattern)
    }
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("*") if file.is_file()]
    assert [file for file in files if file.suffix not in (".py", ".pyc") and file not in shipped] == []


def test_the_public_names():
    assert [getattr(spmd_ascend, name).__name__ for name in dir(spmd_ascend)] == [
        "AclError",
        "CompileError",
        "Runtime",
        "compile",
        "load_operator",
        "stress",
    ]


@pytest.mark.full
def test_native_code_has_no_warnings():
    folders = (clang.DEVICE_NATIVE, clang.HOST_NATIVE)
    flags = [*native_libraries.ANY_DEVICE, "-Wall", "-Wextra", "-Werror", "-Wno-ignored-attributes", "-fsyntax-only"]
    flags += [f"--no-system-header-prefix={prefix}" for prefix in ("spmd/", "acl/", "simt_api/")]
    headers = [
        word
        for name in ("spmd/language/prelude.h", "kernel_operator.h", "simt_api/asc_simt.h")
        for word in ("-include", name)
    ]
    units = [[word for file in sorted(folder.rglob("*.cpp")) for word in ("-include", file)] for folder in folders]
    program = [*headers, ROOT / "benchmarks/kernels.asc", "-USPMD_SIMT", "-DSPMD_SIMT=1"]
    for arguments in (
        *([*unit, "/dev/null"] for unit in units),
        program,
        [*program, "-DSPMD_CHECKED=1", "-DSPMD_CLUSTER=1", "-DSPMD_PROFILED=1"],
    ):
        done = clang.find().cxx(*flags, *arguments)
        assert done.returncode == 0, done.stderr.decode()
