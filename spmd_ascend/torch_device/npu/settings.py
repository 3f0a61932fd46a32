"""Settings that choose among the vendor's implementations of torch's operators. They change no result here."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace

config = SimpleNamespace(allow_internal_format=False)
matmul = SimpleNamespace(allow_hf32=False)
conv = SimpleNamespace(allow_hf32=False)

_compiles_just_in_time = False


def set_compile_mode(jit_compile: bool = False) -> None:
    global _compiles_just_in_time
    _compiles_just_in_time = jit_compile


def is_jit_compile_false() -> bool:
    return not _compiles_just_in_time


def set_option(option: Mapping[str, object]) -> None:
    """Those are options of the vendor's compiler of operators."""
    if not isinstance(option, Mapping):
        raise TypeError(f"set_option takes a dict, and was given {option!r}")
