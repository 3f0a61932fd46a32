"""Tells the headers of torch, pybind11 and Python from the user's own, however the compiler was told to find them."""

from __future__ import annotations

import re

_FOLDERS = re.compile(r"/(torch/include|torch_npu/include|include/pybind11|include/python3\.\w+)/")


def has(file: str) -> bool:
    return _FOLDERS.search(file) is not None
