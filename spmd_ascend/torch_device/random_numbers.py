"""The devices' generators. Each has the state of a CPU's generator, so its numbers are not those of a chip."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

_defaults: dict[int, torch.Generator] = {}

_seed_for_all: int | None = None
"""For the generators that have not been made yet."""


def default_generator(device_index: int) -> torch.Generator:
    if device_index not in _defaults:
        generator = torch.Generator(torch.device("npu", device_index))
        if _seed_for_all is not None:
            generator.manual_seed(_seed_for_all)
        _defaults.setdefault(device_index, generator)
    return _defaults[device_index]


def seed_all(seed: int) -> None:
    global _seed_for_all
    _seed_for_all = seed
    for generator in list(_defaults.values()):
        generator.manual_seed(seed)


@contextlib.contextmanager
def lent_to(borrower: torch.Generator, generator: torch.Generator) -> Iterator[None]:
    """Within the block, that generator of the CPU draws the numbers of the npu's `generator`."""
    own = borrower.get_state()
    borrower.set_state(generator.get_state())
    try:
        yield
    finally:
        generator.set_state(borrower.get_state())
        borrower.set_state(own)
