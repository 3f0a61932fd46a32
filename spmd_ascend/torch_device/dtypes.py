"""What NumPy calls torch's dtypes."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
import torch


@functools.cache
def in_numpy(dtype: torch.dtype, other_kind: str) -> np.dtype[Any]:
    """NumPy and ml_dtypes have torch's names. A type that both lack gets that kind, such as "u", and its own size."""
    name = str(dtype).removeprefix("torch.")
    return np.dtype(getattr(np, name, None) or getattr(ml_dtypes, name, f"{other_kind}{dtype.itemsize}"))
