"""What the pytest plugin and the runtimes know of each other. Every pytest run imports this, so it imports nothing."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Session:
    """The first fields are the --ascend options. `checks` is whether one of them turns the checks on.

    `refusal` says what is wrong with SPMD_ASCEND, once that is known. `has_runtime` is whether there has been one whose
    findings fail tests, as bindings/blame.py has it.
    """

    device: str | None = None
    backend: str = "ray"
    workers: int | None = None
    seed: int | None = None
    checks: bool = False
    refusal: str | None = None
    was_refused: bool = False
    """Whether something has needed a runtime, and got that refusal."""
    has_runtime: bool = False


session: Session | None = None
"""Set while pytest runs."""
