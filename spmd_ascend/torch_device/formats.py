"""torch_npu's formats of storage. A plain one is only a name for torch's own layout, and the others are refused."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import torch


class Format(enum.IntEnum):
    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    HWCN = 16
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33
    NC = 35
    NCL = 47


_PLAIN = (Format.NCHW, Format.NHWC, Format.ND, Format.NCDHW, Format.NCL)
_BY_RANK = {4: Format.NCHW, 5: Format.NCDHW}
_ATTRIBUTE = "_npu_format"
"""Of a storage's Python object, which torch keeps for as long as the storage."""


def _plain(acl_format: int) -> Format:
    if acl_format not in _PLAIN:
        name = Format(acl_format).name if acl_format in list(Format) else acl_format
        plain = ", ".join(one.name for one in _PLAIN)
        raise NotImplementedError(f"the format {name} is not emulated: a tensor can have only {plain}")
    return Format(acl_format)


def get_npu_format(tensor: torch.Tensor) -> Format:
    if not tensor.is_npu:
        raise RuntimeError(f"only an npu tensor has a format, and this one is on {tensor.device}")
    return getattr(tensor.untyped_storage(), _ATTRIBUTE, _BY_RANK.get(tensor.dim(), Format.ND))


def npu_format_cast_(tensor: torch.Tensor, acl_format: int | torch.Tensor) -> torch.Tensor:
    if isinstance(acl_format, torch.Tensor):
        raise NotImplementedError("npu_format_cast_ from one tensor into another is not emulated")
    if get_npu_format(tensor) != _plain(acl_format):
        setattr(tensor.untyped_storage(), _ATTRIBUTE, Format(acl_format))
    return tensor


def npu_format_cast(tensor: torch.Tensor, acl_format: int | torch.Tensor, **_for_private_formats: Any) -> torch.Tensor:
    """Gives the tensor itself if it has that format, or that of the other tensor. Otherwise it gives a copy."""
    wanted = get_npu_format(acl_format) if isinstance(acl_format, torch.Tensor) else _plain(acl_format)
    return tensor if get_npu_format(tensor) == wanted else npu_format_cast_(tensor.clone(), wanted)


def empty_with_format(size: Sequence[int], *, acl_format: int = Format.ND, **options: Any) -> torch.Tensor:
    return npu_format_cast_(torch.empty(size, **{"device": "npu", **options}), acl_format)
