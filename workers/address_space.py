"""The addresses that workers/abi.py declares, for the modules that do not yet import them from there."""

from workers.abi import (
    DEVICE_SPAN,
    GM_BASE,
    GM_SPAN,
    MARKS_BASE,
    MAX_DEVICES,
    PAGE_BYTES,
    PINNED_BASE,
    PINNED_SPAN,
    STATES_OFFSET,
)

__all__ = [
    "DEVICE_SPAN",
    "GM_BASE",
    "GM_SPAN",
    "MARKS_BASE",
    "MAX_DEVICES",
    "PAGE_BYTES",
    "PINNED_BASE",
    "PINNED_SPAN",
    "STATES_OFFSET",
]
