"""From what Python and clang call a type, to the type."""

from __future__ import annotations

import re
import typing
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from spmd_ascend.bindings import dtypes
from spmd_ascend.lang import memory
from spmd_ascend.lang.device_names import DeviceConstant, DeviceName
from spmd_ascend.lang.translation import types
from spmd_ascend.lang.translation.clang_questions import Answer
from spmd_ascend.lang.translation.types import ApiType, Array, Field, Memory, Pointer, Record, Scalar, TupleType, Type
from spmd_ascend.lang.translation.unit import Unit, question
from spmd_ascend.lang.translation.values import Value
from spmd_ascend.lang.translation.wording import Refusal

_PYTHON_TYPES: dict[object, Type] = {bool: types.PYTHON_BOOL, int: types.PYTHON_INT, float: types.PYTHON_FLOAT}
_POINTERS: dict[object, Memory] = {memory.gm: "gm", memory.ubuf: "ubuf"}
_DTYPE_NAMES = {cpp: name for name, cpp in dtypes.NUMBERS.items()}

# Clang spells out what each alias stands for. These are the manual's names again, the longer patterns first.
_MANUALS_NAMES = {
    "spmd::Pair<_Float16>": "half2",
    "spmd::Pair<__bf16>": "bfloat16x2_t",
    "spmd::Pair<fp8_e4m3fn_t>": "float8_e4m3x2_t",
    "spmd::Pair<fp8_e5m2_t>": "float8_e5m2x2_t",
    "spmd::Pair<hifloat8_t>": "hifloat8x2_t",
    r"\bstd::tuple\b": "AscendC::Std::tuple",
    r"\bstd::integral_constant\b": "AscendC::Std::integral_constant",
    r"\b_Float16\b": "half",
    r"\b__bf16\b": "bfloat16_t",
    r"\bunsigned long(?: long)?\b": "uint64_t",
    r"\bunsigned int\b": "uint32_t",
    r"\bunsigned short\b": "uint16_t",
    r"\bunsigned char\b": "uint8_t",
    r"\blong(?: long)?\b": "int64_t",
    r"\bint\b": "int32_t",
    r"\bshort\b": "int16_t",
    r"\b(?:signed )?char\b": "int8_t",
}


def of_answer(answer: Answer, pointed_at: Memory = "gm") -> Type:
    """Clang does not keep `__gm__` and `__ubuf__`, so the caller says where a pointer points."""
    name = answer.type
    for pattern, manuals in _MANUALS_NAMES.items():
        name = re.sub(pattern, manuals, name)
    return _parsed(re.sub(r" ?\(&\)| ?&+$", "", name), answer.is_enum, pointed_at)


def _parsed(name: str, is_enum: bool, pointed_at: Memory) -> Type:
    if array := re.fullmatch(r"(.*?)\[(\d+)\]((?:\[\d+\])*)", name):
        return Array(_parsed(array[1] + array[3], is_enum, pointed_at), int(array[2]), "local")
    if pointer := re.fullmatch(r"(.*?) ?\*(?:const)?", name):
        element = pointer[1]
        is_const, is_volatile = element.startswith("const "), "volatile " in element
        return Pointer(_parsed(element, False, pointed_at), pointed_at, is_const, is_volatile)
    name = name.removeprefix("const ").removeprefix("volatile ")
    if name == "bfloat16_t":
        import ml_dtypes

        return Scalar(np.dtype(ml_dtypes.bfloat16))
    if name in _DTYPE_NAMES:
        return Scalar(np.dtype(_DTYPE_NAMES[name]))
    return types.Void() if name == "void" else ApiType(name, is_enum, name)


def of_python(unit: Unit, named: object) -> Type | None:
    """None if it is not a type."""
    origin, arguments = typing.get_origin(named), typing.get_args(named)
    if origin is typing.Annotated:
        noted = [note for note in arguments if isinstance(note, np.dtype)]
        return of_python(unit, noted[0] if noted else arguments[0])
    if origin in _POINTERS:
        return Pointer(element_type(unit, arguments[0]), _POINTERS[origin])
    if isinstance(named, DeviceName):
        is_type = named._entry.kind in ("type", "enum")
        answer = unit.ask(f"*static_cast<{spelling(unit, named)}*>(nullptr)") if is_type else None
        return spelled_as(of_answer(answer), spelling(unit, named)) if answer and answer.type else None
    if isinstance(named, type) and named in _PYTHON_TYPES:
        return _PYTHON_TYPES[named]
    if isinstance(named, np.dtype):
        return of_dtype(unit, named)
    is_numpys = isinstance(named, type) and issubclass(named, np.generic)
    is_abstract = is_numpys and named in (np.generic, np.number, np.integer, np.floating, np.void)
    return of_dtype(unit, np.dtype(typing.cast(Any, named))) if is_numpys and not is_abstract else None


def element_type(unit: Unit, named: object) -> Type:
    """As in NumPy, an element that is called `int` or `float` has 64 bits."""
    type_ = of_python(unit, named)
    if type_ is None:
        raise Refusal(f"{named!r} is not a type of the device", "name one of NumPy's, such as np.float32")
    return Scalar(type_.dtype) if isinstance(type_, Scalar) else type_


def spelled_as(type_: Type, cpp: str) -> Type:
    return replace(type_, cpp=cpp) if isinstance(type_, ApiType) else type_


def of_dtype(unit: Unit, dtype: np.dtype[Any]) -> Type:
    if dtype.subdtype:
        return array_type(of_dtype(unit, dtype.base), dtype.shape, "local")
    if dtype.names:
        return _record(unit, dtype)
    if dtype.name in dtypes.BYTE_FLOATS:
        return ApiType(dtypes.BYTE_FLOATS[dtype.name], False, dtypes.BYTE_FLOATS[dtype.name])
    if not dtypes.number_in_cpp(dtype):
        raise Refusal(f"the device has no type for NumPy's {dtype}")
    return Scalar(dtype)


def array_type(element: Type, shape: Sequence[int], lying_in: Memory) -> Type:
    for length in reversed(shape):
        element = Array(element, length, lying_in)
    return element


def _record(unit: Unit, dtype: np.dtype[Any]) -> Record:
    """The struct has the dtype's own layout, so that it can lie in an array."""
    members = [(member, dtype[member]) for member in dtype.names or ()]
    is_aligned = dtype == np.dtype([(member, _aligned(type_)) for member, type_ in members], align=True)
    if not is_aligned and dtype != np.dtype(members):
        raise Refusal("the fields of a record must be in order, with no gaps but those of align=True")
    name = unit.record_names.get(dtype, "Record")
    wanted = "".join(word.capitalize() for word in name.split("_")) if name.isupper() else name
    symbol = unit.file.symbol(dtype, wanted, is_users=False)
    fields = {
        member: Field(unit.file.symbol(member, member, symbol), of_dtype(unit, type_)) for member, type_ in members
    }

    def lines(_: str) -> Iterator[str]:
        yield f"struct {'' if is_aligned else '__attribute__((packed)) '}{symbol} {{"
        yield from (f"    {types.declaration(field.type, field.cpp)};" for field in fields.values())
        yield "};"

    return Record(dtype, unit.file.defined(dtype, wanted, lines, is_users=False), fields)


def _aligned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy aligns a record inside another only if that was made with align=True."""
    if dtype.subdtype:
        return np.dtype((_aligned(dtype.base), dtype.shape))
    return np.dtype([(name, _aligned(dtype[name])) for name in dtype.names], align=True) if dtype.names else dtype


def tuple_type(unit: Unit, items: Sequence[Type]) -> TupleType:
    def lines(symbol: str) -> list[str]:
        return [f"struct {symbol} {{", *(f"    {item.cpp} item{index};" for index, item in enumerate(items)), "};"]

    key = TupleType, *(item.cpp for item in items)
    return TupleType(tuple(items), unit.file.defined(key, "Tuple", lines, is_users=False))


def spelling(unit: Unit, name: DeviceName) -> str:
    """Its C++, with its template arguments."""
    unit.headers.update(filter(None, (name._entry.header, name._entry.second_header)))
    text = name._entry.spelling
    for step in name._steps:
        if isinstance(step, str):
            text += f"::{step}"
            continue
        listed = template_arguments(unit, step)
        has_objects = any(isinstance(argument, DeviceConstant) for argument in step)
        if has_objects and name._entry.kind == "type" and not unit.ask(f"sizeof({text}{listed})").type:
            listed = template_arguments(unit, step, "&")  # a class may take the address of its config
        text += listed
    return text


def template_arguments(unit: Unit, arguments: Sequence[object], before_objects: str = "") -> str:
    texts = [(before_objects if isinstance(item, DeviceConstant) else "") + _constant(unit, item) for item in arguments]
    return f"<{', '.join(texts)}>" if arguments else ""


def _constant(unit: Unit, value: object) -> str:
    """The C++ for a type or a value that is known at compile time."""
    if isinstance(value, Value):
        return value.text
    if isinstance(value, DeviceName):
        return spelling(unit, value)
    if isinstance(value, DeviceConstant):
        return constexpr_object(unit, value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return repr(float(value))
    if isinstance(value, tuple | list):
        return f"{{{', '.join(_constant(unit, item) for item in value)}}}"
    return element_type(unit, value).cpp


def constexpr_object(unit: Unit, made: DeviceConstant) -> str:
    type_, braces = spelling(unit, made.type), _constant(unit, made.arguments)
    value = f"{maker(unit, made.type, made.fields, 'constexpr')}({braces[1:-1]})" if made.fields else type_ + braces
    if not (answer := unit.ask(value)).type:
        raise Refusal(f"{made!r} is not an object that the API can make")
    if answer.conversions:
        raise Refusal(f"a number in {made!r} does not fit in {of_answer(Answer(answer.conversions[0][1]))}")
    wanted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", made.type._path[-1]).upper()
    initialiser = f" = {value}" if made.fields else braces
    return unit.file.defined(value, wanted, lambda name: [f"constexpr {type_} {name}{initialiser};"], False)


def maker(unit: Unit, struct: DeviceName, fields: tuple[str, ...], specifier: Literal["inline", "constexpr"]) -> str:
    """A function that takes these fields, and returns the struct with them set and the others at their defaults."""
    cpp = spelling(unit, struct)
    owner = ApiType(cpp, False, cpp)
    made, *found = unit.ask_each([question(f"{cpp}{{}}"), *(question(f"a0.{name}", [owner]) for name in fields)])
    if not made.type:
        raise Refusal(f"{struct!r} takes its arguments only in order")
    parameters, stores = [], []
    for name, answer in zip(fields, found, strict=True):
        if not answer.type or answer.type.startswith("const "):
            raise Refusal(f"{struct!r} has no field '{name}' that can be set")
        if isinstance(type_ := of_answer(answer), Array):
            parameters.append(f"const {types.declaration(type_, f'(&{name})')}")
            stores.append(f"    for (int32_t i = 0; i < {type_.length}; ++i) made.{name}[i] = {name}[i];")
        else:
            parameters.append(f"{type_.cpp} {name}")
            stores.append(f"    made.{name} = {name};")

    def lines(symbol: str) -> list[str]:
        head = f"__callee__ {specifier} {cpp} {symbol}({', '.join(parameters)})"
        return [head, "{", f"    {cpp} made{{}};", *stores, "    return made;", "}"]

    return unit.file.defined((cpp, fields, specifier), f"Make{struct._path[-1]}", lines, is_users=False)
