"""Describes a C++ extension to setuptools, for torch's BuildExtension to build."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch.utils import cpp_extension

PYTORCH_NPU_INSTALL_PATH = str(Path(__file__).parents[1])

_TOOLKIT = Path(__file__).parents[3]
_LINES_ONLY = "-g1"  # Python's own flags ask for all debug information, which makes a report slow to find its lines


def NpuExtension(name: str, sources: Sequence[str], *arguments: Any, **options: Any) -> Any:
    """As torch's CppExtension, with the headers and the libraries of torch_npu and of the toolkit."""
    additions = {
        "include_dirs": [f"{PYTORCH_NPU_INSTALL_PATH}/include", f"{_TOOLKIT}/include"],
        "library_dirs": [f"{PYTORCH_NPU_INSTALL_PATH}/lib", f"{_TOOLKIT}/lib64"],
        "libraries": ["torch_npu"],
    }
    for option, ours in additions.items():
        options[option] = [*(options.get(option) or ()), *ours]
    flags = options.get("extra_compile_args") or []
    if isinstance(flags, dict):
        options["extra_compile_args"] = {**flags, "cxx": [_LINES_ONLY, *flags.get("cxx", ())]}
    else:
        options["extra_compile_args"] = [_LINES_ONLY, *flags]
    return cpp_extension.CppExtension(name, sources, *arguments, **options)
