"""Reads and validates device profiles."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

from host_runtime.device import Device
from workers.abi import DEVICE_SPAN, MAX_DEVICES

DEFAULT = "ascend950"
_FORMAT = 1
_MAX_BYTES, _MAX_DEPTH = 64 << 10, 16
_KEY_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
_LONG_DOTTED_KEY = re.compile(rf"^[ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{_MAX_DEPTH + 1}}}", re.MULTILINE)

_RANGES = {
    "devices": (1, MAX_DEVICES),
    "cores": (1, 1024),
    "gm_bytes": (1, DEVICE_SPAN // 2),
    "malloc_padding_bytes": (0, 1 << 20),
    "ub_bytes": (4096, 16 << 20),
    "ub_reserved_bytes": (0, 16 << 20),
    "min_dcache_bytes": (0, 16 << 20),
}
_TYPES: dict[str, type[Any]] = {"soc": str, "arch": int, "simt": bool, "saturates": bool} | dict.fromkeys(_RANGES, int)
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false"}
_PROFILE_OF_ARCHITECTURE = {2201: "ascend910b", 3002: "ascend310b", 3510: "ascend950"}


class ProfileError(ValueError):
    """The profile cannot be used."""


def _built_in() -> dict[str, str]:
    files = resources.files("spmd_ascend.configs").iterdir()
    return {file.name.removesuffix(".toml"): file.read_text() for file in files if file.name.endswith(".toml")}


def of_architecture(arch: int | None) -> str:
    """The name of the built-in profile for a value of `__NPU_ARCH__`."""
    return DEFAULT if arch is None else _PROFILE_OF_ARCHITECTURE[arch]


def load(device: str | os.PathLike[str]) -> Device:
    """`device` is the name of a built-in profile, or a TOML file."""
    name, known = os.fspath(device), _built_in()
    if name not in known and not name.endswith(".toml") and not os.path.isfile(name):  # noqa: PTH113
        raise ProfileError(f"there is no device {name!r}: use {', '.join(sorted(known))} or a .toml file")
    try:
        values = _parse(known.get(name) or _read(Path(name)))
        base = values.pop("base", None)
        if base is not None and (not isinstance(base, str) or base not in known):
            raise ProfileError(f"base is {base!r}, and must be one of {', '.join(sorted(known))}")
        return _validated(Path(name).stem, (tomllib.loads(known[base]) if base else {}) | values)
    except OSError as error:
        raise ProfileError(f"cannot read the profile {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ProfileError(f"{name}: byte {error.start} is not UTF-8, which TOML must be") from None
    except ValueError as error:
        raise ProfileError(f"{name}: {error}") from None


def _read(file: Path) -> str:
    with file.open("rb") as opened:
        content = opened.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise ProfileError(f"it has over {_MAX_BYTES >> 10} KiB, which is the limit for a profile")
    return content.decode("utf-8-sig")


def _parse(text: str) -> dict[str, Any]:
    too_deep = ProfileError(f"it nests over {_MAX_DEPTH} deep, which is the limit; no key takes a table or a list")
    if _LONG_DOTTED_KEY.search(text):  # the parser's time and memory grow with the square of its parts
        raise too_deep
    try:
        values = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    if _is_deeper(values, _MAX_DEPTH):
        raise too_deep
    return values


def _is_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper(part, depth - 1) for part in parts)


def _validated(name: str, values: dict[str, Any]) -> Device:
    if (format_ := values.pop("format", _FORMAT)) != _FORMAT:
        raise ProfileError(f"format is {format_!r}, and this version reads format {_FORMAT}, written as a number")
    for key, value in values.items():
        if key not in _TYPES:
            close = difflib.get_close_matches(key, _TYPES, n=1)
            advice = f"did you mean {close[0]}?" if close else f"the keys are base, {', '.join(_TYPES)}"
            raise ProfileError(f"unknown key {key!r}: {advice}")
        if not isinstance(value, _TYPES[key]) or (isinstance(value, bool) and _TYPES[key] is int):
            raise ProfileError(f"{key} is {value!r}, and must be {_TYPE_NAMES[_TYPES[key]]}")
        if key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
            raise ProfileError(f"{key} is {value}, and must be {_RANGES[key][0]} to {_RANGES[key][1]}")
    values = {"devices": 1, "saturates": False} | values
    if missing := [key for key in _TYPES if key not in values]:
        raise ProfileError(f'it lacks {", ".join(missing)}: give them, or take them from base = "{DEFAULT}"')
    device = Device(name=name, **values)
    if device.arch not in _PROFILE_OF_ARCHITECTURE:
        raise ProfileError(f"arch is {device.arch}, and must be one of {', '.join(map(str, _PROFILE_OF_ARCHITECTURE))}")
    if device.simt and device.arch != 3510:
        raise ProfileError(f"simt is true, and arch {device.arch} has no SIMT")
    if device.ub_bytes % 32:
        raise ProfileError(f"ub_bytes is {device.ub_bytes}, and must be a multiple of 32")
    if (taken := device.ub_reserved_bytes + device.min_dcache_bytes) >= device.ub_bytes:
        raise ProfileError(
            f"ub_reserved_bytes and min_dcache_bytes take {taken}, and ub_bytes is only {device.ub_bytes}"
        )
    return device
