"""Shows findings, outcomes and profiles in a notebook, as the page does."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from host_runtime.findings import Finding

if TYPE_CHECKING:
    from host_runtime.profiling.kernels import KernelProfile
    from spmd_ascend.seed_sweep.overview import Overview

_MAX_BYTES = 1_000_000


def html_of(
    findings: Sequence[Finding], profiles: Sequence[KernelProfile] | None = None, sweep: Overview | None = None
) -> str:
    from spmd_ascend.reports.page import limits, rendering  # their libraries are slow to import
    from spmd_ascend.reports.results import Judged, Results

    judged = [Judged(finding, fails=finding.level == "error") for finding in findings]
    is_of_findings = profiles is None and sweep is None
    results = Results("", "", False, was_checked=is_of_findings, findings=judged, profiles=profiles, sweep=sweep)
    id_prefix = f"n{os.urandom(4).hex()}-"  # all the outputs of a notebook are in one document

    def render(within: limits.Limits) -> str:
        body = rendering.body_of(results, id_prefix, within._replace(source_lines=0), is_alone=False)
        return rendering.templates().get_template("cell.html").render(body=body)

    return rendering.within(_MAX_BYTES, render, limits.Limits())


class Findings(list[Finding]):
    """A list that a notebook shows as a report."""

    def _repr_html_(self) -> str | None:
        return html_of(self) if self else None


def show_single_findings() -> None:
    Finding.html_renderer = lambda finding: html_of([finding])
