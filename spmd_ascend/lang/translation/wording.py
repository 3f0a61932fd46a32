"""How a kernel is refused, in Python's terms and at Python's lines."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Container, Iterator, Sequence

from host_runtime.findings import Detail, Finding, Location

_PYTHON_WORDS = {
    r"\bAscendC::": "ac.",
    "::": ".",
    r"\b(?:_Float16|half)\b(?= *[,>*'])": "float16",
    r"\b__bf16\b": "bfloat16",
    r"\b(u?int\d+|bfloat16)_t\b": r"\1",
    r"the __aicore__ function": "the scalar unit's function",
    r"the __simt_callee__ function": "the SIMT function",
    r"the __simd_callee__ function": "the register function",
    r", and may call only .*": ", which cannot run there",
    r"\b__(sim[td]_vf)__\b": r"@\1",
    r"an extern __ubuf__ array": "ac.dynamic_ubuf",
    r"call to (?:implicitly-)?deleted (?:copy )?constructor of '(.*?)'": r"an \1 cannot be returned, or put in a tuple",
    r"__mix__\(0, 1\) in place of __vector__": "@ac.vector_kernel(mix=True)",
    r"\b__(launch_bounds|maxnreg|schedmode)__\b": r"\1",
    r"(\w)<([^<>]*)>": r"\1[\2]",
}


class Refusal(Exception):
    """Whoever raises it need not know the line, which `located` adds. `stack` then has the calls that led there.

    It `is_aftermath` if an earlier refusal may be its only cause.
    """

    def __init__(self, message: str, hint: str = "", *, kind: str = "compile", is_aftermath: bool = False) -> None:
        super().__init__(message)
        self.message, self.hint, self.kind, self.is_aftermath = message, hint, kind, is_aftermath
        self.stack: list[Location] = []

    def called_from(self, calls: Sequence[Location]) -> Refusal:
        refusal = Refusal(self.message, self.hint, kind=self.kind)
        refusal.stack = [*self.stack, *calls]
        return refusal

    def to_finding(self) -> Finding:
        hints = [Detail(f"help: {self.hint}")] if self.hint else []
        return Finding(self.kind, self.message, [Detail("", self.stack), *hints])


@contextlib.contextmanager
def located(location: Location) -> Iterator[None]:
    """A refusal gets this line, unless it has a more exact one."""
    try:
        yield
    except Refusal as refusal:
        refusal.stack = refusal.stack or [location]
        raise


def python_words(message: str) -> str:
    """For the sentences of the compiler's rules and of the API's own assertions."""
    for pattern, replacement in _PYTHON_WORDS.items():
        message = re.sub(pattern, replacement, message)
    return message


def in_python_terms(finding: Finding, python_files: Container[str]) -> Finding:
    """What the compiler says of the generated text, without its notes on C++."""
    lines = [location for location in finding.locations if location.file in python_files]
    return dataclasses.replace(finding, message=python_words(finding.message), details=[Detail("", lines)])
