"""Chooses the files of a library operator's host side.

The library's own build links the host sides of all its operators. Here an operator gets only what it needs:

- its own sources, with the tiling that its CMakeLists.txt names for the chip;
- the sources of its DEPENDENCIES that register something for it, or define a function that it declares `extern`. Most
  dependencies do neither, because they are for the aclnn layer;
- if it still has no tiling, the sources of any other operator that register something for it;
- the sources beside each header that it includes from another op_host folder, or from another chip's;
- the source of the same name as any other header of the library that it includes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout import chips, library_tree, sources
from spmd_ascend.operators.layout.includes import Includes
from spmd_ascend.operators.layout.library_tree import Library

_DEFINED_OPERATOR = re.compile(r"\bOP_ADD\s*\(\s*(\w+)")
_EXTERN_FUNCTION = re.compile(r"\bextern\s+[\w:<>*&\s]+?(\w+)\s*\(")
_TILES = re.compile(r"\.\s*(Set)?Tiling\s*\(")
_INFERS = re.compile(r"\bIMPL_OP\w*\s*\([^;]*\.\s*Infer")
_BUILDS_GRAPHS = re.compile(r'#\s*include\s*["<][^">]*(_proto\w*|graph/operator\w*|graph/graph)\.h')


def types_defined_by(operator: Path) -> list[str]:
    return _DEFINED_OPERATOR.findall(_code_of(sources.under(operator / sources.HOST)))


def files_of(operator: Path, library: Library, device: Device, include_dirs: Sequence[Path]) -> tuple[Path, ...]:
    files = _own_files(operator, device) + _inference_in_graph_folder(operator)
    registrations = [rf'\b(IMPL_OP|REGISTER)\w*\s*\(\s*"?{name}\b' for name in types_defined_by(operator)]
    definitions = [rf"\b{name}\s*\([^;{{]*\{{" for name in _EXTERN_FUNCTION.findall(_code_of(files))]
    files += _files_with(registrations + definitions, library.dependencies_of(operator), device)
    if not _TILES.search(_code_of([*files, *sources.under(operator / sources.HOST)])):
        files += _files_with(registrations, library.peers_of(operator), device)
    return _with_what_they_include(files, Includes(include_dirs), library.root, device)


def _code_of(files: Iterable[Path]) -> str:
    return "\n".join(map(sources.code, files))


def _own_files(operator: Path, device: Device) -> list[Path]:
    own_names: Iterable[str] = chips.folder_names(device)
    for command in library_tree.commands_of(operator):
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


def _files_with(patterns: Sequence[str], operators: Iterable[Path], device: Device) -> list[Path]:
    return [
        file
        for operator in operators
        for file in _own_files(operator, device)
        if not _is_definition(file) and any(re.search(pattern, sources.code(file)) for pattern in patterns)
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
        for file in dict.fromkeys(sources.directly_in(header.parent) + _own_files(operator, device)):
            is_of_its_kind = _is_inference(file) == _is_inference(header) and not _is_definition(file)
            if is_of_its_kind and not sources.is_aclnn_layer(file):
                yield file
    elif sources.KERNEL not in parts and "op_api" not in parts:
        yield from (file for file in sources.directly_in(header.parent) if file.stem == header.stem)


def _is_definition(file: Path) -> bool:
    return file.stem.endswith("_def")


def _is_inference(file: Path) -> bool:
    return bool(re.search(r"infer_?(shape|data_?type)|_infer$", file.stem))
