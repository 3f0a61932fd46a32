"""The folder that ASCEND_HOME_PATH names, laid out as projects expect.

Executables load their runtime from it by its full path, so it is not in the cache, which may be deleted. Each
installation has its own, which is renewed in place when the package changes.
"""

from __future__ import annotations

import shlex
import sys
import tempfile
from pathlib import Path

import platformdirs

from host_runtime.errors import SetupError
from spmd_ascend.compiler.frontend import header_aliases
from spmd_ascend.compiler.toolchain import cache, clang, native_libraries
from spmd_ascend.reports import kinds

RUNTIME = "libspmd_ascend.so"

_CMAKE = Path(__file__).with_name("cmake")
_NAMES_OF_RUNTIME = (
    *("ascendcl", "acl_rt", "acl_rt_impl", "runtime", "runtime_camodel", "ascendc_runtime", "tiling_api", "platform"),
    *("msprofiler", "profapi", "ascend_dump", "c_sec"),  # some projects link these by their paths
)
_EMPTY_LIBRARIES = ("register", "graph_base", "unified_dlog", "ascendalog")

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


def shell_lines(home: Path) -> str:
    lists = {"PATH": "bin", "CMAKE_PREFIX_PATH": "cmake", "CPLUS_INCLUDE_PATH": "include", "LIBRARY_PATH": "lib64"}
    lines = [f"export ASCEND_{name}={shlex.quote(str(home))}" for name in ("HOME_PATH", "INSTALL_PATH", "TOOLKIT_HOME")]
    lines += [f'export {name}={shlex.quote(str(home / part))}"${{{name}:+:${name}}}"' for name, part in lists.items()]
    return "".join(f"{line}\n" for line in lines)


def _texts(home: Path) -> dict[str, str]:
    """The text of each file that is written, by its path."""
    command = f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m spmd_ascend"
    texts = {
        "bin/spmd-ascend": f'{command} "$@"\n',
        **dict.fromkeys(("bin/bisheng", "bin/ccec"), f'{command} cc "$@"\n'),
        "bin/cxx-or-asc": _CHOOSER,
        **dict.fromkeys(("set_env.sh", "bin/setenv.bash"), shell_lines(home)),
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
    # The other layout has a folder for each of the host's architectures.
    return links | {f"x86_64-linux/{name}": Path("..", name) for name in ("include", "lib64")}


def ensure() -> Path:
    home = path()
    texts, links = _texts(home), _links()
    identity, stamp = cache.digest([native_libraries.identity(), texts, links]), home / "identity"
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not _has(stamp, identity):
            with cache.locked(home / "lock"):
                if not _has(stamp, identity):
                    _fill(home, texts, links)
                    stamp.write_text(identity)
    except OSError as error:
        raise SetupError(f"cannot write the toolkit at {home} ({error.strerror}): XDG_DATA_HOME moves it") from None
    return home


def _has(stamp: Path, identity: str) -> bool:
    return stamp.is_file() and stamp.read_text() == identity and (stamp.parent / "lib64" / RUNTIME).is_file()


def _fill(home: Path, texts: dict[str, str], links: dict[str, Path]) -> None:
    """Each file is replaced whole, as a build or a program may be using the old one."""
    _remove_other_headers(home, {home / name for name in [*texts, *links]})
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        new = Path(scratch, "new")

        def install(name: str) -> None:
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            new.replace(home / name)

        for name, text in texts.items():
            new.write_text(text)
            new.chmod(0o755 if name.startswith("bin/") else 0o644)
            install(name)
        soname = ("-Xlinker", "-soname", "-Xlinker", home / "lib64" / RUNTIME)
        objects = (native_libraries.shim(), native_libraries.exported_narrow_floats())
        clang.must(clang.find().link(new, "-shared", *soname, *objects), "link the runtime library")
        install(f"lib64/{RUNTIME}")
        for link, target in links.items():
            new.symlink_to(target)
            install(link)


def _remove_other_headers(home: Path, wanted: set[Path]) -> None:
    """Another release may have left some, or a link to its own folder, through which nothing may be written."""
    include = home / "include"
    if include.is_symlink():
        include.unlink()
    for file in list(include.rglob("*")):
        if file not in wanted and not file.is_dir():
            file.unlink()
