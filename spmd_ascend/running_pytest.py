"""What the pytest plugin and the runtimes know of each other. Every pytest run imports this, so it imports nothing."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Session:
    """The first fields are the --ascend options. `checks` is whether one of them turns the checks on.

    `refusal` says what is wrong with SPMD_ASCEND, once that is known.
    """

    device: str | None
    backend: str
    workers: int | None
    seed: int | None
    checks: bool
    refusal: str | None = None


session: Session | None = None
"""Set while pytest runs."""
