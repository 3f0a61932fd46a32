"""Reads cases from a CSV file in the layout of the operator libraries. docs/operator-tests.md has the columns."""

from __future__ import annotations

import contextlib
import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from host_runtime.device import Device
from host_runtime.findings import count, short_name
from spmd_ascend.operators.definition import FORMAT_ND, AttributeValue, Definition, Parameter, Presence
from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.testing import cases, literals
from spmd_ascend.operators.testing.cases import DEFAULT_RANGE, Case, LeftOut, Number, Operand, Shape, Verdict

_Value = TypeVar("_Value")

_KEY_COLUMN = "input_shapes"
_OTHER_LAYOUTS = {"api_name": "calls of aclnn or of torch", "stc_inputs": "static and dynamic builds"}
_COLUMNS_OF_PROSE = ("remark", "")
_SEPARATORS = ",;\t"
_ESCAPE = "_in__"
"""Libraries put it after a name such as nan or lambda."""
_MAX_CELL = 1 << 24


class OtherLayout(ValueError):
    """The file is no table of cases that can be read."""


@dataclass
class CaseFile:
    """`unknown_attributes` are keys that the definition lacks, which are ignored."""

    cases: list[Case | LeftOut] = field(default_factory=list)
    unknown_attributes: set[str] = field(default_factory=set)


def find(folder: Path, device: Device) -> list[Path]:
    """A library's own files, without those in a folder such as arch22 that is for another chip."""

    def is_for_this_chip(file: Path) -> bool:
        chips = [part for part in file.relative_to(folder).parts if re.fullmatch(r"arch\d\d", part)]
        return chips in ([], [f"arch{device.arch // 100}"])

    files = sorted(filter(is_for_this_chip, folder.glob("tests/st/**/*.csv")))
    return [file for file in files if "kernel" in file.name] or files


def read(file: Path, definition: Definition, device: Device, attributes: Mapping[str, AttributeValue]) -> CaseFile:
    """`attributes` are for rows that lack them. Raises ValueError if the file as a whole cannot be read."""
    rows, result = _rows_of(file), CaseFile()
    own = [row for row in rows if _plain(row.text("op_name")) in ("", _plain(definition.name))]
    names = {row.text("op_name") for row in rows}
    if not own and len(names) > 1:
        raise ValueError(f"no row of {short_name(str(file))} has the op_name {definition.snake_name}")
    for row in own or rows:
        try:
            reason = row.reason_to_skip(definition, device)
            case = LeftOut(row.name, Verdict.SKIPPED, reason) if reason else row.case(definition, attributes, result)
        except ValueError as error:
            case = LeftOut(row.name, Verdict.ERROR, f"{short_name(str(file))}, row {row.number}{error}")
        result.cases.append(case)
    return result


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _rows_of(file: Path) -> list[_Row]:
    """Lines above the header, and rows with nothing in them, are left out."""
    name = short_name(str(file))
    try:
        text = file.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    if "\0" in text:
        raise OtherLayout(f"{name} is not UTF-8 text: save it as CSV in UTF-8")
    csv.field_size_limit(_MAX_CELL)
    for separator in _SEPARATORS:
        records = enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), 1)
        try:
            for _, cells in records:
                if header := _header_in(cells, name):
                    return [_Row(number, header, cells) for number, cells in records if "".join(cells).strip()]
        except csv.Error as error:
            raise ValueError(f"cannot read {name}: {error}") from None
    raise OtherLayout(f"{name} has no column {_KEY_COLUMN}, so it is not a table of cases")


def _header_in(cells: Sequence[str], file: str) -> list[str] | None:
    columns = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
    for column, purpose in _OTHER_LAYOUTS.items():
        if column in columns and (column == "api_name" or _KEY_COLUMN not in columns):
            raise OtherLayout(f"{file} has the column {column}: that layout, for {purpose}, is not read")
    if _KEY_COLUMN not in columns:
        return None
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise ValueError(f"{file} has the column {twice[0]} twice")
    return columns


class _Row:
    """`number` is that which a spreadsheet shows. A ValueError's text goes on from "row N"."""

    def __init__(self, number: int, header: Sequence[str], cells: Sequence[str]) -> None:
        self.number = number
        self._cells = dict(zip(header, cells, strict=False))
        self._has_stray_cells = "".join(cells[len(header) :]).strip() and header[-1] not in _COLUMNS_OF_PROSE
        self.name = self.text("testcase_name") or f"row-{number}"

    def text(self, column: str) -> str:
        return self._cells.get(column, "").strip()

    @contextlib.contextmanager
    def _cell(self, column: str) -> Iterator[object]:
        """An empty cell is None."""
        try:
            yield literals.parse(self.text(column)) if self.text(column) else None
        except ValueError as error:
            raise ValueError(f", column {column}: {error}") from None

    def reason_to_skip(self, definition: Definition, device: Device) -> str | None:
        if self._has_stray_cells:
            raise ValueError(" has more cells than the header: put each cell that has a comma in double quotes")
        with self._cell("is_enabled") as is_enabled:
            if is_enabled not in (None, True, False):
                raise ValueError(f"{literals.quoted(is_enabled)} is not True or False")
            if is_enabled is not None and not is_enabled:
                return "it is not enabled"
        if not _is_for(device, re.findall(r"-?\w+", self.text("soc_series").lower())):
            return f"its soc_series leaves out {device.name}"
        with self._cell("output_inplace_indexes") as indexes:
            in_place = literals.as_numbers(indexes or ())
        if in_place and not {one.name for one in definition.outputs} & {one.name for one in definition.inputs}:
            return "it has an output in place of an input, and no output of the definition has an input's name"
        return None

    def case(self, definition: Definition, common: Mapping[str, AttributeValue], file: CaseFile) -> Case:
        attributes, values = self._attributes(definition, common, file)
        shapes = [*self._shapes("input", definition.inputs), *self._shapes("output", definition.outputs)]
        types = self._types(definition, shapes, values)
        formats = [
            *self._spread("input_formats", len(definition.inputs), literals.as_format),
            *self._spread("output_formats", len(definition.outputs), literals.as_format),
        ]
        ranges = self._ranges(len(definition.inputs))
        operands = []
        for index, parameter in enumerate(definition.parameters):
            is_input = index < len(definition.inputs)
            own_values = values.get(parameter.name) if is_input else None
            operands.append(
                tuple(
                    Operand(
                        _nth(types[index], position),
                        _shape_for(shape, own_values),
                        _nth(formats[index] or [FORMAT_ND], position),
                        _nth(ranges[index], position) if is_input else DEFAULT_RANGE,
                        own_values,
                    )
                    for position, shape in enumerate(shapes[index])
                )
            )
        cut = len(definition.inputs)
        return Case(self.name, tuple(operands[:cut]), tuple(operands[cut:]), attributes)

    def _attributes(
        self, definition: Definition, common: Mapping[str, AttributeValue], file: CaseFile
    ) -> tuple[dict[str, AttributeValue], dict[str, tuple[Number, ...]]]:
        """Returns the values of inputs too."""
        known = {attribute.name: attribute for attribute in definition.attributes}
        given, values = dict(common), {}
        with self._cell("attributes") as cell:
            if not isinstance(cell, dict | None):
                raise ValueError(f"{literals.quoted(cell)} is not a dict such as {{'axis': 1}}")
            for escaped, value in (cell or {}).items():
                key = str(escaped).removesuffix(_ESCAPE)
                if value is None:
                    continue
                if key in known:
                    given[key] = literals.as_attribute(known[key], value)
                elif any(key == parameter.name for parameter in definition.inputs):
                    values[key] = literals.as_numbers(value)
                else:
                    file.unknown_attributes.add(key)
            cases.all_attributes(definition, given)  # none may be lacking
        return given, values

    def _shapes(self, side: str, parameters: Sequence[Parameter]) -> list[list[Shape | None]]:
        with self._cell(f"{side}_shapes") as cell:
            if side == "output" and (cell is None or isinstance(cell, str)):  # a word asks for inference
                return [[None] for _ in parameters]
            entries = cell if isinstance(cell, tuple) else () if cell is None else (cell,)
            if parameters and literals.is_shape(entries) and cell is not None:  # one bare shape
                entries = (entries,)
            if len(parameters) == 1 and parameters[0].presence is Presence.DYNAMIC and len(entries) > 1:
                entries = (entries,)
            if len(entries) > len(parameters):
                has = count(len(parameters), side)
                raise ValueError(f"it has {count(len(entries), 'shape')}, and the operator has {has}")
            entries += (None,) * (len(parameters) - len(entries))
            return [_shapes_of(parameter, entry, side) for parameter, entry in zip(parameters, entries, strict=True)]

    def _spread(self, column: str, length: int, convert: Callable[[object], _Value]) -> list[list[_Value]]:
        """For each parameter, the entries of its tensors, or none. The last entry serves all further parameters."""
        with self._cell(column) as cell:
            entries = (cell if isinstance(cell, tuple) else (cell,)) or (None,)
            nested = [entry if isinstance(entry, tuple) else (entry,) for entry in entries]
            converted = [[convert(part) for part in entry if part is not None] for entry in nested]
            return [_nth(converted, index) for index in range(length)]

    def _types(
        self, definition: Definition, shapes: Sequence[Sequence[object]], values: Mapping[str, object]
    ) -> list[list[ElementType]]:
        """A type that is not stated is that of the first variant that fits the others.

        So is that of an input whose values are given, if no variant has its type: rows often repeat their first there.
        """
        stated = [
            *self._spread("input_dtypes", len(definition.inputs), literals.as_type),
            *self._spread("output_dtypes", len(definition.outputs), literals.as_type),
        ]
        stated = [types if present else [] for types, present in zip(stated, shapes, strict=True)]
        loose = [[] if one.name in values else types for one, types in zip(definition.parameters, stated, strict=True)]
        for choice in (stated, loose):
            variant = cases.first_variant_with(definition, [types[0] if types else None for types in choice])
            if variant is not None:
                return [types or [one.types[variant]] for one, types in zip(definition.parameters, choice, strict=True)]
        return [types or [one.types[0]] for one, types in zip(definition.parameters, stated, strict=True)]

    def _ranges(self, length: int) -> list[list[tuple[Number, ...]]]:
        with self._cell("input_data_ranges") as cell:
            entries = cell if isinstance(cell, tuple) and _is_nested(cell) else (cell,)
            nested = [entry if _is_nested(entry) else (entry,) for entry in entries]
            converted = [list(map(literals.as_range, entry)) for entry in nested]
            return [_nth(converted, index) for index in range(length)]


def _is_nested(value: object) -> bool:
    return isinstance(value, tuple) and any(isinstance(part, tuple) for part in value)


def _nth(entries: Sequence[_Value], index: int) -> _Value:
    return entries[min(index, len(entries) - 1)]


def _shapes_of(parameter: Parameter, entry: object, side: str) -> list[Shape | None]:
    if entry is None:
        if parameter.presence is not Presence.REQUIRED:
            return []
        if side == "input":
            raise ValueError(f"it has no shape for the input {parameter.name}, which is required")
        return [None]
    if parameter.presence is Presence.DYNAMIC and isinstance(entry, tuple) and _is_nested(entry):
        return list(map(literals.as_shape, entry))
    return [literals.as_shape(entry)]


def _shape_for(shape: Shape | None, values: Sequence[Number] | None) -> Shape | None:
    """One value fills a tensor. A list of another length than the tensor's decides its shape."""
    if shape is None or values is None or len(values) in (1, math.prod(shape)):
        return shape
    return (len(values),)


def _is_for(device: Device, chips: Sequence[str]) -> bool:
    """A minus sign leaves a chip out."""
    own = {device.name.lower(), device.soc.lower()}
    if device.arch == 3510:
        own |= {"ascend950", "ascend910_95", "ascend910d"}
    kept = {chip for chip in chips if not chip.startswith("-")} - {"none"}
    return not own & {chip[1:] for chip in chips if chip.startswith("-")} and bool(not kept or own & kept)
