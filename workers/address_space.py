"""Where device and pinned memory lie. One sparse file holds both, and an address is GM_BASE plus a file offset.

Every worker maps GM at the same address, so pointers that are stored in GM, and the host's atomic instructions,
work across actors. Linux itself uses none of these addresses: it puts executables above 0x5500_0000_0000, and libraries
near the top, or below 0x3B00_0000_0000 if the stack has no limit.
"""

MAX_DEVICES = 16
DEVICE_SPAN = 1 << 40

GM_BASE = 0x3C00_0000_0000
GM_SPAN = (MAX_DEVICES + 1) * DEVICE_SPAN
"""Each device's addresses in turn, and then those of the runtime's own tables."""

PAGE_BYTES = 2 << 20
"""Kernels can reach GM in pages of this size, like the huge pages of the hardware."""

STATES_OFFSET = DEVICE_SPAN // 2 - PAGE_BYTES
"""A device's allocations lie below this. Under check, the byte that far from each says if that was ever written.

At a round distance, the two would keep evicting each other from the first cache of AMD's processors.
"""

PINNED_BASE = GM_BASE + GM_SPAN
PINNED_SPAN = 1 << 40

MARKS_BASE = 0x5000_0000_0000
"""A worker on a cluster keeps a bit here for each byte of GM that it has stored, and then a flag for each page."""
