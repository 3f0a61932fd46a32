"""torch_npu.testing: a TestCase that compares tensors and arrays."""

from __future__ import annotations

import unittest
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from spmd_ascend.torch_device import formats

__unittest = True  # a failure then points at the test's line

_HALVES = ("float16", "bfloat16")

_FURTHEST_OUTLIER = 10
"""In tolerances. Tests rely on a few elements being allowed to miss by a rounding, but a wrong value must fail."""


def _is_array(value: object) -> bool:
    return isinstance(value, torch.Tensor | np.ndarray)


def _as_array(value: Any) -> tuple[NDArray[Any], str]:
    """With the name of its dtype, as NumPy lacks some of torch's."""
    if not isinstance(value, torch.Tensor):
        array = np.asarray(value)
        return array, array.dtype.name
    tensor = value.detach().cpu()
    wide = tensor.double() if tensor.is_floating_point() else tensor
    return wide.numpy(force=True), str(tensor.dtype).removeprefix("torch.")


def _distances(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """0 between two NaNs or equal infinities, and infinite between one of those and anything else."""
    x, y = x.astype(np.complex128), y.astype(np.complex128)
    with np.errstate(invalid="ignore"):
        distances = np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, distances)


class TestCase(unittest.TestCase):
    precision = 1e-5

    def assertRtolEqual(
        self,
        x: Any,
        y: Any,
        prec: float = 1e-4,
        prec16: float = 1e-3,
        auto_trans_dtype: bool = False,
        message: str | None = None,
    ) -> None:
        """Floats must agree to within `prec`, or `prec16` for 16 bits, as an absolute or a relative error.

        That same share of them may miss it narrowly. Other elements must be equal.
        """
        if isinstance(x, list | tuple) and isinstance(y, list | tuple):
            self.assertEqual(len(x), len(y), message)
            for one, other in zip(x, y, strict=True):
                self.assertRtolEqual(one, other, prec, prec16, auto_trans_dtype, message)
            return
        (first, dtype), (second, other_dtype) = _as_array(x), _as_array(y)
        self._require_one_shape(first, second, message)
        if dtype != other_dtype and not auto_trans_dtype and _is_array(x) and _is_array(y):
            self._fail(f"the dtypes differ: {dtype} and {other_dtype}", message)
        if first.dtype.kind in "biu" and second.dtype.kind in "biu":
            self._require_none(first != second, first, second, "differ", message)
            return
        tolerance = prec16 if dtype in _HALVES or other_dtype in _HALVES else prec
        sizes = np.maximum(np.abs(first.astype(np.complex128)), np.abs(second.astype(np.complex128)))
        errors = _distances(first, second) / np.where(np.isfinite(sizes), np.maximum(sizes, 1), 1)
        misses = errors > tolerance
        if misses.sum() > tolerance * misses.size or (errors > _FURTHEST_OUTLIER * tolerance).any():
            self._require_none(misses, first, second, f"differ by more than {tolerance:g}", message)

    def assertEqual(self, first: Any, second: Any, msg: Any = None, *, prec: float | None = None) -> None:
        """The floats of tensors and arrays may differ by `prec`, which a number in the place of `msg` also gives."""
        if isinstance(msg, int | float):
            msg, prec = None, msg
        tolerance = self.precision if prec is None else prec
        if _is_array(first) or _is_array(second):
            (x, _), (y, _) = _as_array(first), _as_array(second)
            if _is_array(first) and _is_array(second):
                self._require_one_shape(x, y, msg)
            x, y = np.broadcast_arrays(x, y)
            is_exact = prec is None and x.dtype.kind in "biu" and y.dtype.kind in "biu"
            self._require_none(x != y if is_exact else _distances(x, y) > tolerance, x, y, "differ", msg)
        elif isinstance(first, list | tuple) and isinstance(second, list | tuple):
            super().assertEqual(len(first), len(second), msg)
            for one, other in zip(first, second, strict=True):
                self.assertEqual(one, other, msg, prec=prec)
        elif isinstance(first, float) and isinstance(second, float):
            self.assertAlmostEqual(first, second, msg=msg, delta=tolerance)
        else:
            super().assertEqual(first, second, msg)

    def _require_one_shape(self, x: NDArray[Any], y: NDArray[Any], message: str | None) -> None:
        if x.shape != y.shape:
            self._fail(f"the shapes differ: {x.shape} and {y.shape}", message)

    def _require_none(self, wrong: Any, x: NDArray[Any], y: NDArray[Any], verb: str, message: str | None) -> None:
        if np.any(wrong):
            index = tuple(map(int, np.unravel_index(np.argmax(wrong), x.shape)))
            first = f"the first is at {list(index)}, with {x[index]} and {y[index]}"
            self._fail(f"{np.sum(wrong)} of {x.size} elements {verb}: {first}", message)

    def _fail(self, reason: str, message: str | None) -> None:
        self.fail(f"{reason}. {message}" if message else reason)


def run_tests() -> None:
    unittest.main()


def create_common_tensor(item: Sequence[Any], minValue: float, maxValue: float) -> tuple[torch.Tensor, torch.Tensor]:
    """`item` is a NumPy dtype, a format and a shape. It gives the same random values on the CPU and on the npu."""
    dtype, acl_format, shape = item
    on_cpu = torch.from_numpy(np.random.uniform(minValue, maxValue, shape).astype(dtype))
    on_npu = on_cpu.npu()
    return on_cpu, on_npu if acl_format == formats.Format.UNDEFINED else formats.npu_format_cast(on_npu, acl_format)
