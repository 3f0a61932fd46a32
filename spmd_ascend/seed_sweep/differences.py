"""Says how the downloads of two runs differ, in the names and the types that the program gives to the memory.

A download is cut into parts where a kernel's pointer begins, because one allocation may hold several arrays. A part's
type is that of the NumPy array which it goes to, or else that of the pointer, or else the one with which a checked run
saw device calls store to it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from host_runtime.findings import Detail, count
from spmd_ascend.seed_sweep import elements
from spmd_ascend.seed_sweep.downloads import CHUNK_BYTES, DIGEST_BYTES, Buffer, Download, Downloads
from spmd_ascend.seed_sweep.elements import Element

_WORD = 4


class Difference(NamedTuple):
    """`detail` is about the buffer's first copy that differs. With `is_close`, rounding could explain them all."""

    buffer: Buffer
    detail: Detail
    is_close: bool
    is_missing: bool = False


def between(own: Downloads, other: Downloads, stored_types: Callable[[Buffer], set[str]]) -> list[Difference]:
    """In the order of the copies, except that those which one run lacks come last.

    `own` is "here", and `other` is "there".
    """
    own_buffers, other_buffers = own.by_buffer(), other.by_buffer()
    is_unordered = own.is_of_several_threads or other.is_of_several_threads
    found, missing = [], []
    for buffer in own_buffers | other_buffers:
        copies, others = own_buffers.get(buffer, []), other_buffers.get(buffer, [])
        if is_unordered:
            copies, others = _without(copies, others), _without(others, copies)
        pairs = [pair for pair in zip(copies, others, strict=False) if pair[0].digests != pair[1].digests]
        if pairs:
            stored = elements.of_api_arguments(stored_types(buffer))
            first = _Comparison(*pairs[0], stored)
            is_close = len(copies) == len(others) and first.is_close()
            is_close = is_close and all(_Comparison(*pair, stored).is_close() for pair in pairs[1:])
            found.append(Difference(buffer, Detail(first.describe(), buffer.stack), is_close))
        elif len(copies) != len(others):
            where = "here" if len(copies) > len(others) else "there"
            detail = Detail(f"a copy back from GM is made only {where}", buffer.stack)
            missing.append(Difference(buffer, detail, is_close=False, is_missing=True))
    return found + missing


def _without(copies: Sequence[Download], others: Sequence[Download]) -> list[Download]:
    shared = {copy.digests for copy in others}
    return list({copy.digests: copy for copy in copies if copy.digests not in shared}.values())


class _Part(NamedTuple):
    """The bytes of a download from `start` to `end`. Indices count from the address `origin`."""

    start: int
    end: int
    name: str
    origin: int
    element: Element | None


def _address_of(copy: Download, offset: int) -> int:
    row, column = divmod(offset, copy.rows.width)
    return copy.address + row * copy.rows.source_pitch + column


def _parts(copy: Download, stored: Element | None) -> Iterator[_Part]:
    # Of the pointers to one address, the last in this order names it: a typed one, through which a kernel may store.
    ranked = sorted(copy.pointers, key=lambda one: (elements.of_pointee(one.element) is not None, not one.is_const))
    pointers = {pointer.address: pointer for pointer in ranked}
    starts = {0}
    if copy.rows.height == 1:
        starts |= {address - copy.address for address in pointers if 0 < address - copy.address < copy.size}
    for start, end in zip(sorted(starts), [*sorted(starts)[1:], copy.size], strict=True):
        origin = max((address for address in pointers if address <= copy.address + start), default=copy.address)
        pointer = pointers.get(origin)
        candidates = elements.of_array(copy.dtype), elements.of_pointee(pointer.element if pointer else None), stored
        edges = [copy.address + start - origin, end - start]
        if copy.rows.height > 1:
            edges += [copy.rows.width, copy.rows.source_pitch]
        fitting = (one for one in candidates if one and not any(edge % one.dtype.itemsize for edge in edges))
        yield _Part(start, end, pointer.name if pointer else "", origin, next(fitting, None))


def _unequal(own: bytes | memoryview, other: bytes | memoryview, unit: int) -> NDArray[np.bool_]:
    """For each `unit` bytes, whether they differ."""
    word = min(unit & -unit, 8)
    words: NDArray[np.bool_] = np.frombuffer(own, f"u{word}") != np.frombuffer(other, f"u{word}")
    return words if word == unit else np.asarray(words.reshape(-1, unit // word).any(axis=1))


class _Comparison:
    """Two copies that differ."""

    def __init__(self, own: Download, other: Download, stored: Element | None) -> None:
        self._own, self._other, self._stored = own, other, stored
        self._data = (own.data, other.data) if own.data and other.data and own.size == other.size else None

    def _differing_parts(self) -> Iterator[tuple[_Part, NDArray[np.bool_]]]:
        """Each comes with a mask of its elements that differ, or of its bytes if it has no type."""
        assert self._data
        for part in _parts(self._own, self._stored):
            own, other = (memoryview(data)[part.start : part.end] for data in self._data)
            mask = _unequal(own, other, part.element.dtype.itemsize if part.element else 1)
            if mask.any():
                yield part, mask

    def is_close(self) -> bool:
        if not self._data:
            return False
        for part, mask in self._differing_parts():
            if not part.element:
                return False
            own, other = (np.frombuffer(data, part.element.dtype, len(mask), part.start)[mask] for data in self._data)
            if not elements.are_close(own, other):
                return False
        return True

    def describe(self) -> str:
        own, other = self._own, self._other
        if own.size != other.size:
            return f"{own.call_name} brings back {count(own.size, 'byte')} here and {other.size} there"
        if not self._data:
            start = CHUNK_BYTES * int(_unequal(own.digests, other.digests, DIGEST_BYTES).argmax())
            where = f"first differ in bytes {start}:{min(start + CHUNK_BYTES, own.size)}"
            return f"the {own.size} bytes that {own.call_name} brings back {where}, and were too many to keep"
        (part, mask), *later = self._differing_parts()
        first, differing = int(mask.argmax()), int(np.count_nonzero(mask))
        if part.element:
            text = self._describe_element(part, part.element, part.start + first * part.element.dtype.itemsize)
            noun = f"{part.element.name} value"
        else:
            text, noun = self._describe_word(part, part.start + first), "byte"
        text += f"; {differing} of {count(len(mask), noun)} {'differs' if differing == 1 else 'differ'}"
        if names := [name for name in dict.fromkeys(other.name for other, _ in later) if name and name != part.name]:
            text += f", and so does {' and '.join(names)}"
        return text

    def _describe_element(self, part: _Part, element: Element, start: int) -> str:
        assert self._data
        size = element.dtype.itemsize
        index = (_address_of(self._own, start) - part.origin) // size
        name = f"{part.name}[{index}]" if part.name else f"element {index}"
        own, other = (data[start : start + size] for data in self._data)
        scalars = (elements.scalar_at(element.dtype, at) for at in range(size) if own[at] != other[at])
        scalar = next(filter(None, scalars), None)
        if scalar is None:
            return f"{name} differs only in padding or in a union"
        start, size = start + scalar.offset, scalar.dtype.itemsize
        values = [str(np.frombuffer(data, scalar.dtype, 1, start)[0]) for data in self._data]
        bits = [f"0x{bytes(data[start : start + size])[::-1].hex()}" for data in self._data]
        if values[0] == values[1]:  # two NaNs
            values = [f"{value} ({its_bits})" for value, its_bits in zip(values, bits, strict=True)]
        here, there = self._unless_poison(values, start, size)
        return f"{name}{scalar.path} is {here} here and {there} there"

    def _describe_word(self, part: _Part, start: int) -> str:
        assert self._data
        start = max(start - (_address_of(self._own, start) - part.origin) % _WORD, part.start)
        words = [bytes(data[start : min(start + _WORD, part.end)]) for data in self._data]
        here, there = self._unless_poison(list(map(_untyped, words)), start, len(words[0]))
        offset = _address_of(self._own, start) - part.origin
        name = f"bytes {offset}:{offset + len(words[0])} of {part.name or 'the copy'}, whose type is not known,"
        return f"{name} are {here} here and {there} there"

    def _unless_poison(self, values: Sequence[str], start: int, size: int) -> list[str]:
        assert self._data
        return [
            "never written" if elements.is_poison(data, start, size, _address_of(self._own, start)) else value
            for data, value in zip(self._data, values, strict=True)
        ]


def _untyped(word: bytes) -> str:
    if len(word) < _WORD:
        return word.hex(" ")
    as_integer, as_float = np.frombuffer(word, np.int32)[0], np.frombuffer(word, np.float32)[0]
    return f"{word.hex(' ')} (as int32_t {as_integer}, as float {as_float!s})"
