"""The statistics of tensors' memory, on the current runtime."""

from __future__ import annotations

from spmd_ascend.torch_device import callbacks, refusals
from spmd_ascend.torch_device.npu.devices import DeviceLike, index_of

__getattr__ = refusals.missing_names("torch.npu.memory")


def empty_cache() -> None:
    callbacks.empty_cache()


def memory_allocated(device: DeviceLike = None) -> int:
    return callbacks.usage(index_of(device)).allocated


def max_memory_allocated(device: DeviceLike = None) -> int:
    return callbacks.usage(index_of(device)).peak_allocated


def memory_reserved(device: DeviceLike = None) -> int:
    return callbacks.usage(index_of(device)).reserved


def max_memory_reserved(device: DeviceLike = None) -> int:
    return callbacks.usage(index_of(device)).peak_reserved


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """It has only the figures that are kept here."""
    usage = callbacks.usage(index_of(device))
    return {
        "active_bytes.all.current": usage.allocated,
        "active_bytes.all.peak": usage.peak_allocated,
        "allocated_bytes.all.current": usage.allocated,
        "allocated_bytes.all.peak": usage.peak_allocated,
        "reserved_bytes.all.current": usage.reserved,
        "reserved_bytes.all.peak": usage.peak_reserved,
    }


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    callbacks.reset_peaks(index_of(device))


reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """The free and the total bytes of GM."""
    return callbacks.free_and_total_bytes(index_of(device))
