"""Two names of workers/abi.py, for spmd_ascend/device_profiles.py, which does not yet import them from there."""

from workers.abi import DEVICE_SPAN, MAX_DEVICES

__all__ = ["DEVICE_SPAN", "MAX_DEVICES"]
