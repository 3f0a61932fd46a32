"""An operator inside a library, such as ops-math: a tree with its shared headers in common/inc.

The library's own build links the host sides of all its operators. Here the host side gets only what it needs:

- its own sources, with the tiling that its CMakeLists.txt names for the chip;
- the sources beside each header that it includes from another op_host folder, or from another chip's;
- the source of the same name as any other header of the library that it includes;
- those of its DEPENDENCIES that register something for it, or define a function that it declares `extern`. Most
  dependencies do neither, because they are for the aclnn layer.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout import chips, cmake_lists, options, sources, staging
from spmd_ascend.operators.layout.includes import Includes
from spmd_ascend.operators.project import Project

_COMMON_HEADERS = ("common/inc", "common/include")
_COMMON_SUBFOLDERS = ("op_host", "op_api", "common")
_DEFINED_OPERATOR = re.compile(r"\bOP_ADD\s*\(\s*(\w+)")
_EXTERN_FUNCTION = re.compile(r"\bextern\s+[\w:<>*&\s]+?(\w+)\s*\(")
_INFERS = re.compile(r"\bIMPL_OP\w*\s*\([^;]*\.\s*Infer")
_BUILDS_GRAPHS = re.compile(r'#\s*include\s*["<][^">]*(_proto\w*|graph/operator\w*|graph/graph)\.h')


def root_of(folder: Path) -> Path | None:
    """A project that has a common/inc of its own, beside its op_host, counts as a library of one operator."""
    for root in (folder, *folder.parents):
        if any((root / name).is_dir() for name in _COMMON_HEADERS):
            is_of_it = (folder / sources.HOST).is_dir() or (root / "CMakeLists.txt").is_file()
            return root if is_of_it else None
    return None


def find(folder: Path, root: Path, device: Device) -> Project:
    kernel_files = sources.under(folder / sources.KERNEL)
    own_files = _host_sources(folder, device) + _inference_in_graph_folder(folder)
    if not kernel_files or not (folder / sources.HOST).is_dir():
        raise ValueError(_why_not_an_operator(folder))
    common = sources.existing(root / name for name in _COMMON_HEADERS)
    host_dirs = (
        *sources.existing([folder / sources.HOST, folder / sources.KERNEL, root, *common]),
        *sources.HOST_STAND_INS,
        *sources.existing(headers / name for headers in common for name in _COMMON_SUBFOLDERS),
    )
    kernel_dirs = (folder / sources.KERNEL, *common, sources.KERNEL_STAND_INS)
    kernel_includes = Includes(kernel_dirs, lambda file, name: _staged_header(file, name, root)).follow(kernel_files)
    operators = [name for file in own_files for name in _DEFINED_OPERATOR.findall(sources.code(file))]
    kernel_options = tuple(options.in_commands(_commands(folder), device))
    own_files += _needed_dependencies(folder, root, device, own_files)
    return Project(
        folder,
        host_files=_with_what_they_include(own_files, Includes(host_dirs), root, device),
        host_include_dirs=host_dirs,
        kernel_files=_kernels_for(folder, kernel_files, device),
        kernel_include_dirs=(*kernel_dirs, *staging.folders_for(kernel_includes.elsewhere)),
        kernel_options=kernel_options or tuple(options.in_library_table(root, operators, device)),
    )


def _why_not_an_operator(folder: Path) -> str:
    below = [
        inner.parent for inner in sources.folders(folder) if inner.name == sources.KERNEL and inner.parent != folder
    ]
    if below:
        return f"{folder} holds a library's operators. Give one of them: {sources.some_names(below, folder)}"
    if (folder / "op_kernel_aicpu").is_dir():
        return f"{folder} has only a kernel for the AI CPU, which is not emulated"
    if (folder / sources.HOST).is_dir():
        return f"{folder} has no kernel of its own: there is no C++ file in {sources.KERNEL}"
    return f"{folder} is no operator project: it has no folder {sources.HOST}"


def _commands(operator: Path) -> list[cmake_lists.Command]:
    return cmake_lists.commands([operator, operator / sources.HOST, operator / sources.KERNEL])


def _operator_named(name: str, near: Path, root: Path) -> Path | None:
    """A library may have two of one name, of which one is experimental. The nearer is meant."""
    found = [
        group / name
        for group in (root, *root.glob("*/"), *root.glob("experimental/*/"), near.parent)
        if (group / name / sources.HOST).is_dir() or (group / name / sources.KERNEL).is_dir()
    ]
    return max(found, key=lambda operator: len(os.path.commonpath([operator, near])), default=None)


def _host_sources(operator: Path, device: Device) -> list[Path]:
    own_names: Iterable[str] = chips.folder_names(device)
    for command in _commands(operator):
        declared = dict(zip(command.after("COMPUTE_UNIT"), command.after("TILING_DIR"), strict=False))
        own_names = [declared[unit] for unit in chips.units(device) if unit in declared][:1] or own_names
    host = operator / sources.HOST
    return [
        file
        for file in sources.under(host)
        if not chips.is_for_another(file, host, own_names) and not sources.is_aclnn_layer(file)
    ]


def _inference_in_graph_folder(operator: Path) -> list[Path]:
    """The inference of types is often there, among files that need the graph engine."""
    texts = {file: sources.code(file) for file in sources.directly_in(operator / "op_graph")}
    return [file for file, text in texts.items() if _INFERS.search(text) and not _BUILDS_GRAPHS.search(text)]


def _dependencies(operator: Path, root: Path) -> list[Path]:
    found = [operator]
    for user in found:  # the list grows
        for name in (name for command in _commands(user) for name in command.after("DEPENDENCIES")):
            dependency = _operator_named(name, user, root)
            if dependency and dependency not in found:
                found.append(dependency)
    return found[1:]


def _needed_dependencies(operator: Path, root: Path, device: Device, own_files: list[Path]) -> list[Path]:
    own_code = "\n".join(sources.code(file) for file in own_files)
    marks = [rf'\b(IMPL_OP|REGISTER)\w*\s*\(\s*"?{name}\b' for name in _DEFINED_OPERATOR.findall(own_code)]
    marks += [rf"\b{name}\s*\([^;{{]*\{{" for name in _EXTERN_FUNCTION.findall(own_code)]
    return [
        file
        for dependency in _dependencies(operator, root)
        for file in _host_sources(dependency, device)
        if not _is_definition(file) and any(re.search(mark, sources.code(file)) for mark in marks)
    ]


def _with_what_they_include(files: list[Path], includes: Includes, root: Path, device: Device) -> tuple[Path, ...]:
    needed = dict.fromkeys(files)
    for header in includes.follow(files).headers:  # the list grows
        if header.is_relative_to(root):
            more = [file for file in _sources_behind(header, root, device) if file not in needed]
            needed.update(dict.fromkeys(more))
            includes.follow(more)
    return tuple(file for file in needed if file not in includes.headers)


def _sources_behind(header: Path, root: Path, device: Device) -> Iterator[Path]:
    """Those that may define what it declares."""
    parts = header.relative_to(root).parts
    if parts[0] == "common":
        yield from (file for file in sources.under(root / "common") if file.stem == header.stem)
    elif sources.HOST in parts:
        operator = root.joinpath(*parts[: parts.index(sources.HOST)])
        for file in dict.fromkeys(sources.directly_in(header.parent) + _host_sources(operator, device)):
            if (
                _is_inference(file) == _is_inference(header)
                and not _is_definition(file)
                and not sources.is_aclnn_layer(file)
            ):
                yield file
    elif sources.KERNEL not in parts and "op_api" not in parts:
        yield from (file for file in sources.directly_in(header.parent) if file.stem == header.stem)


def _is_definition(file: Path) -> bool:
    return file.stem.endswith("_def")


def _is_inference(file: Path) -> bool:
    return bool(re.search(r"infer_?(shape|data_?type)|_infer$", file.stem))


def _kernels_for(operator: Path, files: list[Path], device: Device) -> tuple[Path, ...]:
    kernel = operator / sources.KERNEL
    named = [
        kernel / name
        for command in _commands(operator)
        if set(command.after("COMPUTE_UNITS")) & set(chips.units(device))
        for name in command.after("KERNEL_SRC")
    ]
    return tuple(sorted(chips.likeliest_first(files, kernel, device), key=lambda file: file not in named))


def _staged_header(file: Path, name: str, root: Path) -> Path | None:
    """The library's build copies each op_kernel to a folder with its operator's name, all side by side.

    The shared headers of kernels are then in `inc` and `common`, beside those.
    """
    other, _, rest = re.sub(r"^(\.\./)+", "", name).partition("/")
    if not name.startswith("../") or not rest:
        return None
    if other in ("inc", "common"):
        folders = [root / headers / below for headers in _COMMON_HEADERS for below in (sources.KERNEL, "kernel", "")]
    else:
        operator = _operator_named(other, file, root)
        folders = [operator / sources.KERNEL, operator] if operator else []
    return next((Path(os.path.normpath(folder / rest)) for folder in folders if (folder / rest).is_file()), None)
