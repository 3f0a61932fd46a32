"""What the framework learns from a kernel's text before it compiles it, and what it leaves out.

Method: the text's macros are expanded, but for those of the tiling keys. What is left shows the kernel's template
parameters, the lists of its instances, and the keys that it tests.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from host_runtime.findings import Location
from spmd_ascend.compiler.frontend import compile_to_ir, function_heads
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.tokens import MARKER, Token, closing, replaced, tokenize
from spmd_ascend.compiler.frontend.users_part import Lines, path_in
from spmd_ascend.operators.template_keys import TemplateLists, number_in

_KEPT = "spmd_kept_"
_KEY_MACRO = re.compile(
    r"(?<!#define )\b(?:ASCENDC_TPL_(?:\w+_DECL|\w*SEL|INPUT|OUTPUT)|TILING_KEY_IS|TILING_KEY_LIST)\b"
)


class KernelText:
    def __init__(self, source: Source) -> None:
        part = source.reading.device
        self._text = ""
        if _KEY_MACRO.search(part.text):
            kept = _KEY_MACRO.sub(lambda macro: _KEPT + macro[0], part.text)
            expanded = compile_to_ir.run(source.request, part, kept, ["-E", "-w"]).stdout
            self._text = _users_text(expanded.decode(errors="replace"), set(part.named)).replace(_KEPT, "")
        self._tokens = tokenize(self._text)
        self.lists = TemplateLists(self._tokens)

    def location_of(self, macro: str) -> list[Location]:
        """That of its first use, if it has one."""
        return [Lines(self._text).at(token.start) for token in self._tokens if token.text == macro][:1]

    def tested_keys(self) -> set[int]:
        """It is empty if the kernel tests none, or one whose value the text does not show."""
        keys: list[int | None] = []
        for index, token in enumerate(self._tokens):
            if token.text in ("TILING_KEY_IS", "TILING_KEY_LIST") and (last := closing(self._tokens, index + 1)):
                keys += map(number_in, function_heads.items(self._tokens[index + 2 : last]))
        return set() if None in keys else {key for key in keys if key is not None}

    def which_are_types(self, kernel: str) -> list[bool]:
        """For each template parameter of the kernel. It is empty if the kernel is no template."""
        for head in function_heads.heads(self._text):
            if head.name == kernel and not head.is_in_class and (parameters := _template_parameters(head.tokens)):
                return [parameter[0].text in ("typename", "class") for parameter in parameters]
        return []


def _users_text(expanded: str, users_files: set[str]) -> str:
    markers = list(re.finditer(MARKER, expanded, re.MULTILINE))
    ends = [*(marker.start() for marker in markers[1:]), len(expanded)]
    stretches = zip(markers, ends, strict=True)
    return "".join(expanded[marker.start() : end] for marker, end in stretches if path_in(marker) in users_files)


def _template_parameters(head: Sequence[Token]) -> list[list[Token]]:
    words = [token.text for token in head]
    if "template" not in words:
        return []
    opening = words.index("template") + 1
    return function_heads.items(head[opening + 1 : function_heads.closing_angle(head, opening)])


def parameter_names(text: str, kernel: str) -> list[str]:
    """They need not be those of the definition."""
    for head in function_heads.heads(text):
        if head.name == kernel and head.body and not head.is_in_class:
            return [parameter[-1].text for parameter in head.parameters]
    return []


def without_launchers(text: str) -> str:
    """Many a kernel's file ends in a host function with <<<...>>>, from the sample that it began as.

    The vendor's build compiles only device code, so such a function need not be valid. It becomes a declaration.
    """
    if "<<<" not in text:
        return text
    edits = []
    for head in function_heads.heads(text):
        if head.body and "<<<" in (body := text[head.body.start : head.end.end]) and _is_for_the_host(head):
            kept_lines = [line if line.startswith("#") else "" for line in body.split("\n")]
            edits.append((head.body.start, head.end.end, ";" + "\n".join(kept_lines)))
    return replaced(text, edits)


def _is_for_the_host(head: function_heads.Head) -> bool:
    return head.specifiers.isdisjoint({"__global__", "__aicore__", "__vector__", "aicore"})


def with_one_kernel(text: str, kernel: str) -> str:
    """Only the operator's own kernel is ever launched. Shipped ones call other __global__ functions as plain ones."""
    if text.count("__global__") < 2:
        return text
    heads = [head for head in function_heads.heads(text) if {"__global__", "__aicore__"} <= head.specifiers]
    if all(head.name != kernel for head in heads):
        return text
    words = [token for head in heads if head.name != kernel for token in head.tokens if token.text == "__global__"]
    return replaced(text, [(word.start, word.end, " " * len(word.text)) for word in words])
