"""The base class of tests that compare tensors."""

from spmd_ascend.torch_device.testing import TestCase, run_tests

__all__ = ["TestCase", "run_tests"]
