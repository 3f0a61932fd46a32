"""`torch.npu`, which is also `torch_npu.npu`."""

# ruff: noqa: F401

from __future__ import annotations

from spmd_ascend.torch_device import refusals
from spmd_ascend.torch_device.npu.amp import get_amp_supported_dtype
from spmd_ascend.torch_device.npu.devices import (
    current_device,
    device,
    device_count,
    device_of,
    get_device_name,
    get_device_properties,
    get_soc_version,
    init,
    is_available,
    is_bf16_supported,
    is_initialized,
    set_device,
    synchronize,
)
from spmd_ascend.torch_device.npu.graphs import (
    ExternalEvent,
    NPUGraph,
    graph,
    graph_pool_handle,
    graph_task_group_begin,
    graph_task_group_end,
    graph_task_update_begin,
    graph_task_update_end,
    is_current_stream_capturing,
)
from spmd_ascend.torch_device.npu.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_max_memory_allocated,
    reset_max_memory_cached,
    reset_peak_memory_stats,
)
from spmd_ascend.torch_device.npu.random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from spmd_ascend.torch_device.npu.settings import (
    config,
    conv,
    is_jit_compile_false,
    matmul,
    set_compile_mode,
    set_option,
)
from spmd_ascend.torch_device.npu.streams import (
    Event,
    Stream,
    StreamContext,
    current_stream,
    default_stream,
    set_stream,
    stream,
)

__getattr__ = refusals.missing_names("torch.npu")


def _lazy_init() -> None:
    """torch calls this before it first uses the device. A runtime starts only once it is needed."""


def _is_in_bad_fork() -> bool:
    """A forked child starts a runtime of its own."""
    return False
