"""Tests as they would be written for an NPU. Build the extension into `build` first."""

from pathlib import Path

import pytest
import torch
import torch_npu  # noqa: F401

torch.ops.load_library(Path(__file__).parent / "build/libaxpy.so")


@pytest.mark.parametrize("size", [4096, 1000])
def test_values(size):
    x, y = torch.rand(size), torch.rand(size)
    out = torch.ops.example.axpy(3.0, x.npu(), y.npu())
    torch.testing.assert_close(out.cpu(), 3 * x + y)


def test_shapes_must_match():
    with pytest.raises(RuntimeError, match="same shape"):
        torch.ops.example.axpy(3.0, torch.rand(8).npu(), torch.rand(9).npu())
