"""Seeds and states of the devices' default generators."""

from __future__ import annotations

from collections.abc import Iterable

import torch

from spmd_ascend.torch_device import random_numbers
from spmd_ascend.torch_device.npu.devices import DeviceLike, device_count, index_of


def _generator(device: DeviceLike = None) -> torch.Generator:
    return random_numbers.default_generator(index_of(device))


def manual_seed(seed: int) -> None:
    _generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    random_numbers.seed_all(int(seed))


def seed() -> None:
    _generator().seed()


def seed_all() -> None:
    manual_seed_all(_generator().seed())


def initial_seed() -> int:
    return int(_generator().initial_seed())


def get_rng_state(device: DeviceLike = "npu") -> torch.Tensor:
    return _generator(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = "npu") -> None:
    _generator(device).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
