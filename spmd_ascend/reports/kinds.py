"""What each kind of finding means, for readers who have not seen the manual."""

from __future__ import annotations

FAILED_BY = "spmd-ascend: failed by "
"""With a kind, it starts the last line of an executable that a finding has failed. ctest is made to look for that."""

MEANINGS = {
    "gm-race": "Two blocks or threads access the same bytes of global memory (GM) in no defined order, and one writes.",
    "ub-race": "Two threads access the same bytes of the Unified Buffer (UB) in no defined order, and one writes.",
    "pipe-race": "The pipes of one core access the same bytes in no defined order, and one writes.",
    "stream-race": "Two streams, or a stream and the host, access the same bytes in no defined order, and one writes.",
    "cache-line": "A core's cache may lose a store, or give an old value.",
    "out-of-bounds": "An access leaves the memory that its pointer came from.",
    "use-after-free": "Memory is used after it was freed, or freed while it may still be in use.",
    "uninitialized": "A value that was never written is used.",
    "misaligned": "An address is not aligned as its instruction needs.",
    "truncated-copy": "DataCopy drops what does not fill 32 bytes.",
    "deadlock": "A wait can never end, or may not.",
    "leftover-state": "A mode, a flag, a tensor or some memory is left behind.",
    "overlap": "The operands of a vector operation overlap in a way that is not allowed.",
    "event-id": "The id of a flag is shared, reserved or used up.",
    "overflow": "A count or an offset was narrowed, or has wrapped.",
    "portability": "The code runs here, and would not build or work on the chosen chip.",
    "acl": "A call of the runtime was refused, or is doubtful.",
    "tiling": "An operator's host side has refused a call, or has planned one that cannot be launched.",
    "wrong-value": "An operator's output is not what the reference gives.",
    "unstable-value": "An operator's output depends on the order in which its work runs.",
    "reference": "The reference has failed, so the operator could not be compared with it.",
    "launch": "A launch was refused.",
    "assert": "A kernel has stopped itself.",
    "fault": "A kernel was stopped by a fault.",
    "crash": "The host program has crashed.",
    "timeout": "The work did not end in time.",
    "compile": "The compiler objects to the source.",
    "unsupported": "The program needs something that is not emulated.",
}


def meaning_of(kind: str) -> str:
    return MEANINGS.get(kind, f"A finding of the kind {kind}.")
