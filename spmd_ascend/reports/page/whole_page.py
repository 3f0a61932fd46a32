"""The page of one command, or of one run of pytest."""

from __future__ import annotations

from spmd_ascend.reports.page import rendering
from spmd_ascend.reports.page.limits import Limits
from spmd_ascend.reports.results import Results

MAX_BYTES = 9_000_000


def text_of(results: Results) -> str:
    def render(limits: Limits) -> str:
        body = rendering.body_of(results, "", limits)
        return rendering.templates().get_template("page.html").render(title=results.title, body=body)

    return rendering.within(MAX_BYTES, render, Limits())
