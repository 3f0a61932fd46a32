"""What the functions of one kernel share while they are translated."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import numpy as np

from host_runtime.device import Device
from spmd_ascend.lang.translation import clang_questions, cpp_file, types
from spmd_ascend.lang.translation.clang_questions import Question
from spmd_ascend.lang.translation.cpp_file import CppFile
from spmd_ascend.lang.translation.values import MAX_TABLE_ELEMENTS, LargeArray, fingerprint

ASSERT_HEADER, PRINTF_HEADER = "utils/debug/asc_assert.h", "utils/debug/asc_printf.h"


class Space(enum.Enum):
    """Where code runs. Each value is its name in a message."""

    SCALAR = "a vector kernel's scalar code"
    THREAD = "a SIMT thread"
    REGISTERS = "a SIMD vector function"


@functools.cache
def _support_functions() -> dict[str, str]:
    _, *functions = Path(__file__).with_name("support.h").read_text().strip().split("\n\n")
    return {re.findall(r"inline \w+ (\w+)\(", text)[0]: text for text in functions}


def _reference(type_: types.Type, name: str) -> str:
    is_table = isinstance(type_, types.Array) and type_.memory == "constant"
    return f"{'const ' if is_table else ''}{types.declaration(type_, f'(&{name})')}"


def question(expression: str, operands: Sequence[types.Type] = (), number: str = "0") -> Question:
    """In the expression, a0, a1 and so on are variables of the types in `operands`."""
    parameters = ", ".join(_reference(type_, f"a{index}") for index, type_ in enumerate(operands))
    return Question(parameters, cpp_file.without_line_marks(expression), number)


class Unit:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.file = CppFile()
        self.headers: set[str] = set()
        self.record_names: dict[object, str] = {}
        """The variables in which Python holds structured dtypes. Their structs are named after those."""
        self.reads: dict[Hashable, tuple[Callable[[], object], object]] = {}
        """How to read each constant again, and the fingerprint of what that gave."""

    def read(self, key: Hashable, get: Callable[[], object]) -> object:
        """Reads a constant from Python, and notes it so that a later change is noticed."""

        def current() -> object:
            value = get()
            if isinstance(value, np.ndarray) and value.size > MAX_TABLE_ELEMENTS:
                return LargeArray(value.dtype, value.shape)
            return value

        value = current()
        self.reads[key] = current, fingerprint(value)
        return value

    def support(self, name: str) -> str:
        """The symbol of a function in support.h."""
        if "assert(" in _support_functions()[name]:
            self.headers.add(ASSERT_HEADER)

        def lines(symbol: str) -> list[str]:
            def own_name(call: re.Match[str]) -> str:
                if call[0] not in _support_functions():
                    return call[0]
                return symbol if call[0] == name else self.support(call[0])

            return re.sub(r"\w+(?=\()", own_name, _support_functions()[name]).splitlines()

        return self.file.defined(("support", name), name, lines, is_users=False)

    def ask(self, expression: str, operands: Sequence[types.Type] = (), number: str = "0") -> clang_questions.Answer:
        return self.ask_each([question(expression, operands, number)])[0]

    def ask_each(self, questions: Sequence[Question]) -> list[clang_questions.Answer]:
        """Definitions get the same names in every kernel's questions, so that kernels share answers."""
        text = " ".join(part for asked in questions for part in asked)
        definitions = cpp_file.exported_text(self.file.needed_by(text).values())
        symbols = list(dict.fromkeys(re.findall(cpp_file.SYMBOL, definitions + text)))
        names = {symbol: f"spmd_name{index}" for index, symbol in enumerate(symbols)}
        named = tuple(Question(*(cpp_file.with_names(part, names) for part in asked)) for asked in questions)
        return [
            answer._replace(type=re.sub(r"spmd_name(\d+)", lambda name: symbols[int(name[1])], answer.type))
            for answer in clang_questions.answers(self.device, cpp_file.with_names(definitions, names), named)
        ]
