"""What a checked run looks for."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

KINDS = (
    *("gm-race", "ub-race", "pipe-race", "stream-race", "cache-line", "out-of-bounds", "use-after-free"),
    *("uninitialized", "misaligned", "truncated-copy", "deadlock", "leftover-state", "overlap"),
    *("event-id", "overflow", "portability"),
)


def matches(kernel: str, pattern: str) -> bool:
    plain = kernel.partition("<")[0]
    return any(fnmatch.fnmatchcase(name, pattern) for name in (kernel, plain, plain.rpartition("::")[2]))


@dataclass(frozen=True)
class CheckOptions:
    """If `kinds` or `kernels` is empty, it leaves nothing out. `kernels` are shell patterns.

    With `keeps_all`, no finding is left out as a repeat or a result of another, which a baseline might hide.
    """

    kinds: frozenset[str] = frozenset()
    kernels: tuple[str, ...] = ()
    keeps_all: bool = False

    @classmethod
    def parse(cls, kinds: list[str], kernels: list[str]) -> CheckOptions:
        chosen = [kind.strip() for listed in kinds for kind in listed.split(",")]
        for kind in chosen:
            if kind not in KINDS:
                close = difflib.get_close_matches(kind, KINDS, n=1)
                advice = f"did you mean {close[0]}?" if close else f"the kinds are {', '.join(KINDS)}"
                raise ValueError(f"there is no kind of finding named {kind!r}: {advice}")
        return cls(frozenset(chosen), tuple(kernels))

    def unmatched(self, kernels: Sequence[str]) -> str | None:
        """The error for a pattern that matches no kernel. Such a typo would make every run look clean."""
        for pattern in self.kernels:
            if not any(matches(kernel, pattern) for kernel in kernels):
                return f"no kernel matches {pattern!r} (there are: {', '.join(kernels) or 'none'})"
        return None
