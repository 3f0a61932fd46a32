"""The functions that the adapter calls by name, on whichever thread is in torch's C++."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Iterator

import torch

from host_runtime.aclrt.state import VISIBLE_DEVICES, visible_indexes
from host_runtime.aclrt.tensor_memory import Usage
from host_runtime.errors import AclError, Code
from spmd_ascend.bindings import open_runtimes, process_runtime
from spmd_ascend.bindings.runtime import Runtime
from spmd_ascend.torch_device import places, random_numbers
from spmd_ascend.torch_device.events import Event
from spmd_ascend.torch_device.places import DEFAULT_STREAM, Block, StreamKey

_POOL_STREAMS = 32
"""As on a chip, new streams come in turn from a pool for each device and priority."""

_streams_taken: dict[tuple[int, bool], Iterator[int]] = defaultdict(itertools.count)

# Devices


def device_count() -> int:
    """It starts no runtime, as torch asks this in programs that never use the device."""
    if isinstance(runtime := open_runtimes.find(), Runtime):
        return len(runtime._host.contexts.devices)
    return len(visible_indexes(process_runtime.expected_device().devices, os.environ.get(VISIBLE_DEVICES, "")))


def device_count_or_zero() -> int:
    """For torch's C++, where this cannot fail. The first use of the device raises the error."""
    try:
        return device_count()
    except (RuntimeError, ValueError):
        return 0


def set_device(index: int) -> None:
    places.current(index)


def restore_device(index: int) -> None:
    if backing := places.in_use():
        backing.follow_device(index)


def synchronize_device(index: int) -> None:
    backing = places.current()
    with backing.calls.on_device_of(backing.stream((index, DEFAULT_STREAM))):
        backing.runtime.aclrtSynchronizeDevice()


def default_generator(index: int) -> int:
    return int(random_numbers.default_generator(index)._cdata)


# Streams and events


def next_stream(device: int, priority: int) -> int:
    if not 0 <= device < (count := device_count()):
        raise RuntimeError(f"there is no device npu:{device} for a stream, as the number of devices is {count}")
    is_urgent = priority < 0
    first = 1 + _POOL_STREAMS if is_urgent else 1
    return first + next(_streams_taken[device, is_urgent]) % _POOL_STREAMS


def priority_of(stream_id: int) -> int:
    return -1 if stream_id > _POOL_STREAMS else 0


def stream_handle(key: StreamKey) -> int:
    return places.current().stream(key).handle


def query_stream(key: StreamKey) -> bool:
    backing = places.current()
    stream = backing.stream(key)
    with backing.calls.on_device_of(stream):
        return backing.runtime.aclrtStreamQuery(stream) == backing.runtime.ACL_STREAM_STATUS_COMPLETE


def synchronize_stream(key: StreamKey) -> None:
    backing = places.current()
    backing.calls.synchronize("Stream.synchronize", backing.stream(key))


def is_capturing(key: StreamKey) -> bool:
    backing = places.in_use()
    return backing is not None and backing.is_capturing(key)


new_event = Event
record_event = Event.record
wait_event = Event.block
query_event = Event.query
synchronize_event = Event.synchronize
elapsed_time = Event.milliseconds_until

# Memory


def allocate(size: int, key: StreamKey) -> Block:
    backing = places.current()
    backing.destroy_dead()
    try:
        return Block(backing, backing.calls.allocate(size, backing.stream(key)))
    except AclError as error:
        if error.code != Code.ACL_ERROR_RT_MEMORY_ALLOCATION:
            raise
        raise torch.OutOfMemoryError(f"NPU out of memory. {error}") from None


def allocate_pinned(size: int) -> Block:
    backing = places.current()
    return Block(backing, backing.calls.allocate_pinned(max(size, 1)))


def is_pinned(address: int) -> bool:
    """Memory that an earlier Runtime pinned is ordinary memory to the current one."""
    backing = places.in_use()
    if backing is None:
        return False
    with backing.runtime._locked() as host:
        return host.memory.pinned.holding(address) is not None


def device_of(address: int) -> int:
    runtime = places.current().runtime
    with runtime._call("from_blob") as host:
        device, location, _ = host.allocator.aclrtPointerGetAttributes(address)
    if location != runtime.ACL_MEM_LOCATION_TYPE_DEVICE:
        raise RuntimeError(f"an npu tensor cannot be made at {address:#x}, which is in no allocation of GM")
    return device


def check_block(block: Block) -> None:
    block.backing.require_current("this npu tensor")


def copy(target: int, source: int, size: int, key: StreamKey) -> None:
    backing = places.current()
    backing.calls.copy("a storage's copy", target, source, size, backing.stream(key), waits=False)


def record_stream(block: Block, key: StreamKey) -> None:
    check_block(block)
    block.backing.calls.record_stream(block.address, block.backing.stream(key))


def empty_cache() -> None:
    if backing := places.in_use():
        backing.destroy_dead()
        backing.calls.empty_cache()


def usage(device: int) -> Usage:
    backing = places.in_use()
    return backing.calls.usage(device) if backing else Usage()


def reset_peaks(device: int) -> None:
    usage(device).reset_peaks()


def free_and_total_bytes(device: int) -> tuple[int, int]:
    backing = places.current()
    with backing.calls.on_device_of(backing.stream((device, DEFAULT_STREAM))):
        return backing.runtime.aclrtGetMemInfo()
