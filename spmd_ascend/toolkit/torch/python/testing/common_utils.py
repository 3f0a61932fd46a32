"""Inputs for tests."""

from spmd_ascend.torch_device.testing import create_common_tensor

__all__ = ["create_common_tensor"]
