"""The addresses that calls are given, and the tasks that work on them."""

from __future__ import annotations

from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Finding, count
from host_runtime.gm import addresses
from host_runtime.gm.memory import Memory, Operand
from host_runtime.streams.tasks import Stream, Task, Touch


def find_operand(state: RuntimeState, role: str, address: int, size: int) -> Operand | None:
    """Returns None for pageable memory, of which nothing is known."""
    memory = state.memory
    if not address:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"the {role} is null")
    heap = memory.heap_of(address)
    if heap is None:
        return None
    allocation = heap.holding(address)
    if allocation is None:
        kind, what, details, _ = addresses.explain_shared(address, memory, {})
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the {role} is {what}", *details, kind=kind)
    if address + size > allocation.start + allocation.extent:
        message = f"count is {size}, and the {role} has {count(max(allocation.end - address, 0), 'byte')} left"
    elif not state.reaches(allocation):
        message = f"the {role} is memory of another process, which this one has not imported, or has closed"
    elif allocation.is_reservation and not memory.mappings.cover(address, address + size):
        message = f"the {role} is reserved GM, and not all of its {count(size, 'byte')} are mapped"
    else:
        return Operand(role, address, heap, allocation)
    raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, *addresses.allocated_at(allocation), kind="out-of-bounds")


def find_in_gm(state: RuntimeState, stream: Stream, role: str, address: int, size: int) -> Operand:
    """For an operand that the stream's device must reach."""
    operand = find_operand(state, role, address, size)
    if operand is None or operand.heap.device is None:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the {role} is not in memory from aclrtMalloc")
    check_reach(stream, operand)
    return operand


def check_reach(stream: Stream, operand: Operand) -> None:
    device = stream.context.device
    if operand.heap.device is not None and operand.heap not in device.reachable_gm():
        where = f"the {operand.role} is on device {operand.heap.device}"
        message = f"{where}, and the stream is on device {device.chip.index}, which has no peer access to it"
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, *addresses.allocated_at(operand.allocation))


class MemoryTask(Task):
    """A task of the runtime's that accesses memory."""

    def __init__(self, *touches: Touch) -> None:
        self.touches = touches

    def lost_touch(self, memory: Memory) -> Touch | None:
        """One whose memory has been freed or unmapped."""
        for touch in self.touches:
            _, address, heap, allocation = touch.operand
            is_unmapped = allocation.is_reservation and not memory.mappings.cover(address, touch.end)
            if is_unmapped or not heap.has_pages_of(allocation):
                return touch
        return None

    def check_operands(self, memory: Memory) -> None:
        """A free waits for no stream, so an operand may be gone by the time that the task runs."""
        if lost := self.lost_touch(memory):
            role, address, heap, allocation = lost.operand
            if heap.holding(address) is allocation:
                fate, details = "unmapped", addresses.allocated_at(allocation)
            else:
                fate, details = "freed", list(addresses.explain_shared(address, memory, {}).details)
            message = f"the {role} of {self.call.name} was {fate} before {self.stream} got to it"
            details = [self.call.detail("queued at"), *self.call.replay_details(), *details]
            raise AclError(Code.ACL_ERROR_RT_SYS_DMA, [Finding("use-after-free", message, details)])
