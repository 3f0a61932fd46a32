"""Where the elements of a tensor lie."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

Offsets = NDArray[np.int64]
Bytes = NDArray[np.uint8]

_Leaf = TypeVar("_Leaf")


@dataclass(eq=False, slots=True)
class Layout:
    """Stands for an npu tensor, and does not keep it alive. `size` is in bytes, from its first element to its last."""

    storage: int
    address: int
    size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    is_conj: bool
    is_neg: bool

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Layout:
        shape, strides, dtype = tuple(tensor.shape), tensor.stride(), tensor.dtype
        address, size = tensor.const_data_ptr(), span(shape, strides) * dtype.itemsize
        storage = address - int(tensor.storage_offset()) * dtype.itemsize
        return cls(storage, address, size, shape, strides, dtype, tensor.is_conj(), tensor.is_neg())

    def over(self, storage: torch.UntypedStorage, offset: int) -> torch.Tensor:
        """A tensor of the CPU with this layout, which starts that many bytes into the storage."""
        tensor = torch.empty(0, dtype=self.dtype)
        tensor.set_(storage, offset // self.dtype.itemsize, self.shape, self.strides)
        return with_signs_of(self, tensor)

    def blank(self) -> torch.Tensor:
        """One with a storage of its own, which can grow."""
        return with_signs_of(self, torch.empty_strided(self.shape, self.strides, dtype=self.dtype))

    def bytes_in(self, memory: Bytes, offset: int) -> Bytes:
        """A view with one more dimension, for the bytes of each element."""
        item = self.dtype.itemsize
        strides = [stride * item for stride in self.strides]
        return np.ndarray((*self.shape, item), np.uint8, memory, offset, (*strides, 1))


def with_signs_of(layout: Layout, tensor: torch.Tensor) -> torch.Tensor:
    if layout.is_conj:
        torch._C._set_conj(tensor, True)
    if layout.is_neg:
        torch._C._set_neg(tensor, True)
    return tensor


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """In elements, from the first to the last."""
    if 0 in shape:
        return 0
    return 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements fill their span, each once, in any order."""
    if tensor.is_contiguous():
        return True
    expected = 1
    for stride, length in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if length > 1 and stride != expected:
            return False
        expected *= length
    return True


class Runs(NamedTuple):
    """Ranges of `width` bytes each. They may overlap."""

    starts: Offsets
    width: int

    @classmethod
    def of_blocks(cls, firsts: Offsets, shape: Sequence[int], strides: Sequence[int], item: int) -> Runs:
        """The bytes of strided blocks, of which one starts at each of the elements `firsts`."""
        if 0 in shape:
            return cls(firsts[:0], item)
        width, steps = 1, []
        for stride, length in sorted(zip(strides, shape, strict=True)):
            if stride <= width:
                width += (length - 1) * stride
            elif length > 1:
                steps.append(np.arange(length) * stride)
        for step in reversed(steps):
            firsts = np.add.outer(firsts, step).ravel()
        return cls(firsts * item, width * item)

    def within(self, memory: Bytes) -> Bytes:
        """Their bytes, one run after another, as a view or as a copy."""
        if len(self.starts) == 1:
            return memory[self.starts[0] : self.starts[0] + self.width]
        return self._run_at_each_byte(memory)[self.starts].view(np.uint8)

    def assign(self, memory: Bytes, values: int | Bytes) -> None:
        """`values` is one for all, or what `within` gives."""
        if len(self.starts) == 1:
            self.within(memory)[:] = values
        elif len(self.starts):
            runs = self._run_at_each_byte(memory)
            values = np.full(self.width, values, np.uint8) if isinstance(values, int) else values
            runs[self.starts] = values.view(runs.dtype)

    def _run_at_each_byte(self, memory: Bytes) -> NDArray[np.void]:
        return np.ndarray(len(memory) - self.width + 1, f"V{self.width}", memory, strides=(1,))


def leaves(value: Any, kind: type[_Leaf]) -> Iterator[_Leaf]:
    """Those of that type in an argument or a result, which may be a list or a tuple."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, kind)


def replaced(value: Any, kind: type[_Leaf], replacement: Callable[[_Leaf], Any]) -> Any:
    if isinstance(value, kind):
        return replacement(value)
    if isinstance(value, list | tuple):
        return type(value)(replaced(item, kind, replacement) for item in value)
    return value
