"""Pointers and arrays: the parts of Ascend C that are declarations there, and so have no call in its API."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, SupportsIndex, TypeVar, overload

Element = TypeVar("Element")
AnyPointer = TypeVar("AnyPointer", bound="_Pointer[Any]")


def _only_on_the_device(name: str) -> NoReturn:
    raise TypeError(f"ac.{name} runs only on the device: use it in a kernel, and launch that")


class _Pointer(Generic[Element]):
    def __init__(self, address: object) -> None:
        """Casts another pointer, or an address such as `tensor.GetPhyAddr()`."""
        _only_on_the_device(type(self).__name__)

    if TYPE_CHECKING:  # Elements are Any, because a checker does not know that `total = 0` may take their type.

        @overload
        def __getitem__(self, index: SupportsIndex | tuple[SupportsIndex, ...]) -> Any: ...  # pyright takes the first
        @overload
        def __getitem__(self, index: slice) -> Self: ...
        def __getitem__(self, index: object) -> Any: ...
        def __setitem__(self, index: SupportsIndex | tuple[SupportsIndex, ...], value: object) -> None: ...
        def __add__(self, elements: SupportsIndex) -> Self: ...
        def __radd__(self, elements: SupportsIndex) -> Self: ...
        @overload
        def __sub__(self, other: SupportsIndex) -> Self: ...
        @overload
        def __sub__(self, other: Self) -> int: ...
        def __sub__(self, other: object) -> Any: ...
        def __lt__(self, other: Self) -> bool: ...
        def __le__(self, other: Self) -> bool: ...
        def __len__(self) -> int: ...


class gm(_Pointer[Element]):
    """`gm[T]` is a pointer to elements of T in global memory. A launch gives it an array, or a device pointer."""


class ubuf(_Pointer[Element]):
    """`ubuf[T]` is a pointer to elements of T in the core's Unified Buffer."""


def ubuf_array(dtype: Any, shape: SupportsIndex | Sequence[SupportsIndex]) -> ubuf[Any]:
    """A static array in UB, which all threads of a block share. Its shape is constant, and it starts undefined."""
    _only_on_the_device("ubuf_array")


def dynamic_ubuf(dtype: Any) -> ubuf[Any]:
    """The start of the UB that the launch asks for with dynUBufSize."""
    _only_on_the_device("dynamic_ubuf")


def address_of(variable: object) -> Any:
    """A pointer to a variable, for a call that has results through pointers, such as `sincosf`."""
    _only_on_the_device("address_of")


def volatile(pointer: AnyPointer) -> AnyPointer:
    """The same pointer, through which each access really goes to memory. It is for flags that others write."""
    _only_on_the_device("volatile")
