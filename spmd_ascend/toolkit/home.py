"""The folder that ASCEND_HOME_PATH names, laid out as projects expect.

Executables load their runtime from it by its full path, so it is not in the cache, which may be deleted. Each
installation has its own, which is renewed in place when the package changes.
"""

from __future__ import annotations

import functools
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from host_runtime.errors import SetupError
from spmd_ascend.compiler.frontend import header_aliases
from spmd_ascend.compiler.toolchain import cache, clang, native_libraries
from spmd_ascend.reports import kinds
from spmd_ascend.toolkit.torch import layout as torch_layout

RUNTIME = "libspmd_ascend.so"

_Libraries = Mapping[str, Callable[[Path], Sequence[Path | str]]]
"""What gives the linker's inputs for each shared library, by its path. It is given a scratch folder."""

_CMAKE = Path(__file__).with_name("cmake")
_SCRIPTS = Path(__file__).with_name("bin")
_NAMES_OF_RUNTIME = (
    *("ascendcl", "acl_rt", "acl_rt_impl", "runtime", "runtime_camodel", "ascendc_runtime", "tiling_api", "platform"),
    *("msprofiler", "profapi", "ascend_dump", "c_sec"),  # some projects link these by their paths
    *("nnopbase", "acl_op_compiler", "acl_op_executor", "acl_mdl"),
)
_EMPTY_LIBRARIES = ("register", "graph_base", "unified_dlog", "ascendalog", "rt2_registry", "exe_graph")

_FOLDERS_OF_COMPILER = ("x86_64-linux/ccec_compiler", "compiler/ccec_compiler", "tools/ccec_compiler")

# Where the older projects look for these.
_FORWARDED = {
    "compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake": "ascendc.cmake",
    "tikcpp/ascendc_kernel_cmake/ascendc.cmake": "ascendc.cmake",
    "x86_64-linux/tikcpp/ascendc_kernel_cmake/ascendc.cmake": "ascendc.cmake",
    "tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake": "ascendc.cmake",
    "tools/tikicpulib/lib/cmake/tikicpulibConfig.cmake": "tikicpulibConfig.cmake",
}

# A project for the vendor's CPU mode has its C++ compiler build kernels. Those files are the ones with --npu-soc.
_CHOOSER = """#!/bin/sh
for word; do
    case $word in --npu-soc=*) shift; exec "$(dirname "$0")/bisheng" -x asc "$@" ;; esac
done
exec "$@"
"""


def path() -> Path:
    return platformdirs.user_data_path("spmd-ascend") / cache.digest([sys.prefix, Path(__file__).parents[2]])[:12]


class Variables(NamedTuple):
    """What a shell needs for a toolkit. The folders or flags of `lists` go before those that a variable already has."""

    values: Mapping[str, Path]
    lists: Mapping[str, Sequence[Path | str]]

    def with_lists(self, **lists: Sequence[Path | str]) -> Variables:
        joined = {name: [*entries, *self.lists.get(name, ())] for name, entries in lists.items()}
        return Variables(self.values, {**self.lists, **joined})

    def shell_lines(self) -> str:
        lines = [f"export {name}={shlex.quote(str(value))}" for name, value in self.values.items()]
        for name, entries in self.lists.items():
            ours = shlex.quote(_separator(name).join(map(str, entries)))
            lines.append(f'export {name}={ours}"${{{name}:+{_separator(name)}${name}}}"')
        return "".join(f"{line}\n" for line in lines)

    def for_a_child(self) -> dict[str, str]:
        """The same as those lines would set in this process's environment."""
        values = {name: str(value) for name, value in self.values.items()}
        for name, entries in self.lists.items():
            values[name] = _separator(name).join(filter(None, [*map(str, entries), os.environ.get(name)]))
        return values


def _separator(variable: str) -> str:
    return " " if variable.endswith("FLAGS") else ":"


def variables(home: Path) -> Variables:
    values = {f"ASCEND_{name}": home for name in ("HOME_PATH", "HOME_DIR", "INSTALL_PATH", "TOOLKIT_HOME")}
    lists = {"PATH": "bin", "CMAKE_PREFIX_PATH": "cmake", "CPLUS_INCLUDE_PATH": "include", "LIBRARY_PATH": "lib64"}
    folders = {name: [home / part] for name, part in lists.items()}
    folders["PYTHONPATH"] = [path() / torch_layout.FOLDER]  # copies of the toolkit share it
    return Variables(values | {"ASCEND_OPP_PATH": home / "opp"}, folders)


def _texts(settings: Variables) -> dict[str, str]:
    """The text of each file that is written, by its path."""
    command = f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m spmd_ascend"
    texts = {
        "bin/spmd-ascend": f'{command} "$@"\n',
        **dict.fromkeys(("bin/bisheng", "bin/ccec"), f'{command} cc "$@"\n'),
        "bin/spmd-ascend-cmake-step": f'{command}.operators.aclnn.cmake_steps "$@"\n',
        "bin/cxx-or-asc": _CHOOSER,
        **{f"bin/{file.name}": file.read_text() for file in sorted(_SCRIPTS.iterdir())},
        **dict.fromkeys(("set_env.sh", "bin/setenv.bash"), settings.shell_lines()),
        **{f"lib64/lib{name}.a": "!<arch>\n" for name in _EMPTY_LIBRARIES},
        **{f"cmake/{file.name}": file.read_text() for file in sorted(_CMAKE.iterdir())},
        **{f"include/{name}": text for name, text in header_aliases.texts("host").items()},
    }
    expressions = ";".join(kinds.FAILED_BY + kind for kind in (*kinds.MEANINGS, ""))
    texts["cmake/ASCTests.cmake"] = texts["cmake/ASCTests.cmake"].replace("@FAILURE_EXPRESSIONS@", expressions)
    for place, name in _FORWARDED.items():
        texts[place] = f'include("${{CMAKE_CURRENT_LIST_DIR}}/{"../" * place.count("/")}cmake/{name}")\n'
    return texts


def _links() -> dict[str, Path]:
    """The target of each link, by its path. A copy of a header would get past its `#pragma once`."""
    links = {f"lib64/lib{name}.so": Path(RUNTIME) for name in _NAMES_OF_RUNTIME}
    for folder in (clang.HOST_HEADERS, clang.SHARED_HEADERS):
        for header in sorted(folder.rglob("*")):
            if header.is_file():
                links[f"include/{header.relative_to(folder)}"] = header
    # Other layouts have a folder for each of the host's architectures, or for each component.
    for part in ("x86_64-linux", "runtime"):
        links |= {f"{part}/{name}": Path("..", name) for name in ("include", "lib64")}
    links |= {f"{part}/bin": Path("../../bin") for part in _FOLDERS_OF_COMPILER}
    return links


def _runtime_objects(_scratch: Path) -> list[Path]:
    return [native_libraries.shim(), native_libraries.exported_narrow_floats()]


def ensure() -> Path:
    home = path()
    libraries: _Libraries = {
        f"lib64/{RUNTIME}": _runtime_objects,
        torch_layout.LIBRARY: functools.partial(torch_layout.library_inputs, home / "lib64" / RUNTIME),
    }
    texts = _texts(variables(home)) | torch_layout.texts()
    _ensure(home, texts, _links() | torch_layout.links(), libraries, torch_layout.LIBRARY_SOURCE.read_bytes())
    return home


def ensure_copy(
    folder: Path, settings: Variables, texts: dict[str, str], links: dict[str, Path], libraries: dict[str, Path]
) -> None:
    """A second toolkit with those files added, which shares the first one's runtime.

    `libraries` has the object that each shared library is linked from, and its name must change with its content.
    """
    runtime = ensure() / "lib64" / RUNTIME

    def with_runtime(made: Path, _scratch: Path) -> list[Path]:
        return [made, runtime]

    inputs: _Libraries = {name: functools.partial(with_runtime, made) for name, made in libraries.items()}
    links = _links() | {f"lib64/{RUNTIME}": runtime} | links
    _ensure(folder, _texts(settings) | texts, links, inputs, libraries)


def _ensure(home: Path, texts: dict[str, str], links: dict[str, Path], libraries: _Libraries, *made_of: object) -> None:
    identity, stamp = cache.digest([native_libraries.identity(), texts, links, *made_of]), home / "identity"

    def state() -> str:
        """It has the times of the libraries, as the installer of a package may replace one."""
        return repr([identity, *((home / name).stat().st_mtime_ns for name in libraries)])

    def is_current() -> bool:
        has_libraries = all((home / name).is_file() for name in libraries)
        return has_libraries and stamp.is_file() and stamp.read_text() == state()

    try:
        home.mkdir(parents=True, exist_ok=True)
        if not is_current():
            with cache.locked(home / "lock"):
                if not is_current():
                    _fill(home, texts, links, libraries)
                    stamp.write_text(state())
    except OSError as error:
        raise SetupError(f"cannot write the toolkit at {home} ({error.strerror}): XDG_DATA_HOME moves it") from None


def _fill(home: Path, texts: dict[str, str], links: dict[str, Path], libraries: _Libraries) -> None:
    """Each file is replaced whole, as a build or a program may be using the old one."""
    wanted = {home / name for name in [*texts, *links, *libraries]}
    for folder in ("include", torch_layout.FOLDER):
        _remove_other_files(home / folder, wanted)
    (home / "opp/vendors").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        new = Path(scratch, "new")

        def install(name: str) -> None:
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            new.replace(home / name)

        for name, text in texts.items():
            new.write_text(text)
            new.chmod(0o755 if name.startswith("bin/") else 0o644)
            install(name)
        for name, inputs in libraries.items():
            soname = ("-Xlinker", "-soname", "-Xlinker", home / name)
            done = clang.find().link(new, "-shared", *soname, *inputs(Path(scratch)))
            clang.must(done, f"link the toolkit's {name}")
            install(name)
        for link, target in links.items():
            new.symlink_to(target)
            install(link)


def _remove_other_files(folder: Path, wanted: set[Path]) -> None:
    """Another release may have left some, or a link to its own folder, through which nothing may be written."""
    if folder.is_symlink():
        folder.unlink()
    for file in sorted(folder.rglob("*"), reverse=True):
        if not file.is_dir():
            if file not in wanted:
                file.unlink()
        elif not file.is_symlink() and not any(file.iterdir()):
            file.rmdir()  # or Python would take it for a package
