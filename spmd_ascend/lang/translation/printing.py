"""`print` and `assert`, through the device's printf."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from spmd_ascend.lang.translation import conversions, cpp_file, operators, types, values
from spmd_ascend.lang.translation.calls import Call
from spmd_ascend.lang.translation.scope import Scope
from spmd_ascend.lang.translation.types import Pointer, Scalar
from spmd_ascend.lang.translation.unit import ASSERT_HEADER, PRINTF_HEADER
from spmd_ascend.lang.translation.values import Constant, Operand, Precedence, Text, Value
from spmd_ascend.lang.translation.wording import Refusal

_FORMAT = re.compile(r"(?P<align>[<>]?)(?P<flags>[+ ]?#?0?)(?P<width>\d*)(?P<precision>\.\d+)?(?P<kind>[dxXfeEg]?)")
_SIGNIFICANT_BITS = {"half": 11, "bfloat16_t": 8, "float": 24, "double": 53}


def emit_print(scope: Scope, call: Call) -> None:
    texts = {"sep": " ", "end": "\n"}
    for name, given in call.keywords.items():
        if name in texts and isinstance(given, Constant) and isinstance(given.value, str):
            texts[name] = given.value
        elif name != "flush" and not values.is_none(given):
            raise Refusal(f"print cannot take this `{name}` on the device", "`sep` and `end` may be constant strings")
    message = _Message(scope, call.arguments, texts["sep"], texts["end"])
    scope.unit.headers.add(PRINTF_HEADER)
    scope.emit(f"printf({message.exported});", compiled=f"printf({message.compiled});")


def emit_assert(scope: Scope, node: ast.Assert, test: Operand, said: Operand | None) -> None:
    """The emulator's report has the Python text of the test, and a constant message. Any other message is printed."""
    condition = conversions.converted(scope.unit, test, types.BOOL).text
    exported = f"({condition})" if "," in condition else condition  # as assert is a macro
    reported, printing = ast.unparse(node.test), ""
    if said is not None:
        message = _Message(scope, [said])
        exported += f", {message.exported}"
        if isinstance(said, Constant):
            reported += f": {said.value}"
        else:
            printing = f"printf({message.compiled}); "
    failure = f'{cpp_file.line_mark(node.lineno)}__assert_fail({cpp_file.string_literal(reported)}, "", 0, "");'
    scope.unit.headers.add(ASSERT_HEADER)
    scope.emit(f"assert({exported});", compiled=f"if (!({condition})) {{ {printing}{failure} }}")


class _Message:
    """The emulator prints a float with no format as Python does. printf has no such format, so an export has %f."""

    def __init__(self, scope: Scope, operands: Sequence[Operand], separator: str = " ", end: str = "\n") -> None:
        self._scope = scope
        self._exported: list[tuple[str, str]] = []
        self._compiled: list[tuple[str, str]] = []
        self._add_all(operands, separator)
        self._add_text(end)

    @property
    def exported(self) -> str:
        """The arguments for printf."""
        return _arguments(self._exported)

    @property
    def compiled(self) -> str:
        return _arguments(self._compiled)

    def _add_piece(self, format_: str, argument: str = "") -> None:
        self._exported.append((format_, argument))
        self._compiled.append((format_, argument))

    def _add_text(self, text: str) -> None:
        self._add_piece(text.replace("%", "%%").replace("\0", "\\0"))

    def _add_all(self, operands: Sequence[Operand], separator: str) -> None:
        for index, operand in enumerate(operands):
            self._add_text(separator if index else "")
            self._add(operand, "")

    def _add(self, operand: Operand, format_: str) -> None:
        if isinstance(operand, Constant):
            show = (lambda value: format(value, format_)) if format_ else str
            self._add_text(str(operators.computed(show, operand.value).value))
        elif isinstance(operand, Text) and not format_:
            for part in operand.parts:
                self._add(*part)
        elif (items := values.items_of(operand)) and not format_:
            self._add_text("(")
            self._add_all(items, ", ")
            self._add_text(",)" if len(items) == 1 else ")")
        else:
            self._add_value(conversions.as_value(self._scope.unit, operand), format_)

    def _add_value(self, value: Value, format_: str) -> None:
        type_, parts = value.type, _FORMAT.fullmatch(format_)
        if isinstance(type_, Pointer) and not format_:
            return self._add_piece("%p", value.text)
        if not isinstance(type_, Scalar):
            raise Refusal(f"a {type_} cannot be printed", "print its elements, or use ac.DumpTensor for a tensor")
        is_float_format = parts and (parts["precision"] or parts["kind"] in tuple("feEg"))
        if not parts or (type_.is_float and parts["kind"] in tuple("dxX")):
            raise Refusal(f"the device cannot print {type_} in the format '{format_}'")
        start = f"%{'-' if parts['align'] == '<' else ''}{parts['flags']}{parts['width']}"
        if type_.is_bool and not format_:
            return self._add_piece("%s", f'{value.within(Precedence.OR)} ? "True" : "False"')
        if not type_.is_float and not is_float_format:
            kind = parts["kind"] if parts["kind"] in ("x", "X") else "u" if type_.is_unsigned else "d"
            return self._add_piece(f"{start}{'l' if type_.bits == 64 else ''}{kind}", value.text)
        is_wide = type_.bits == 64 or (type_.bits == 32 and type_.is_integer)
        number = conversions.converted(self._scope.unit, value, types.FLOAT64 if is_wide else types.FLOAT32).text
        if is_float_format or parts["flags"]:
            return self._add_piece(f"{start}{parts['precision'] or ''}{parts['kind'] or 'g'}", number)
        self._exported.append((f"{start}f", number))
        return self._compiled.append((f"{start}s", f"spmd_float_text({number}, {_SIGNIFICANT_BITS[type_.cpp]}).text"))


def _arguments(pieces: Sequence[tuple[str, str]]) -> str:
    format_ = cpp_file.string_literal("".join(format_ for format_, _ in pieces))
    return ", ".join([format_, *(argument for _, argument in pieces if argument)])
