"""Fills the templates."""

from __future__ import annotations

import functools
from collections.abc import Callable

import jinja2
from markupsafe import Markup

from host_runtime import findings
from host_runtime.profiling.report import percentage
from spmd_ascend.reports.page import buffers, nodes, orders, profiles, sweeps
from spmd_ascend.reports.page.findings import FindingsView, sides_of
from spmd_ascend.reports.page.limits import Limits
from spmd_ascend.reports.page.sources import Sources
from spmd_ascend.reports.results import Results

_MAX_TEXT = 5000


def _shown(value: object) -> object:
    """Each value on its way into a page. Characters that would not show, or would turn the text round, are escapes."""
    if isinstance(value, float):
        return f"{value:.3f}"
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = "\n".join(map(findings.visible, value[:_MAX_TEXT].split("\n")))
    return text if len(value) <= _MAX_TEXT else f"{text} … ({len(value) - _MAX_TEXT:,} more characters)"


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"buffer_view": buffers.view_of, "box_width": orders.BOX_WIDTH, "count": findings.count}
    environment.filters |= {"digits": "{:,}".format, "percentage": percentage, "sides": sides_of}
    environment.filters["short_name"] = findings.short_name
    return environment


def body_of(results: Results, id_prefix: str, limits: Limits, is_alone: bool = True) -> Markup:
    """All the views that the results have. One that `is_alone` on its page has the title and the links to its parts."""
    cards = FindingsView(results.findings, id_prefix, limits)
    drawings = [drawing for drawing in results.drawings if drawing.bars]
    drawings.sort(key=lambda drawing: not any(map(cards.card_of, drawing.findings)))
    order_views = [orders.view_of(drawing, cards, limits.bars) for drawing in drawings[: limits.orders]]
    rendered = (
        templates()
        .get_template("body.html")
        .render(
            results=results,
            prefix=id_prefix,
            limits=limits,
            is_alone=is_alone,
            sources=Sources(id_prefix, limits.source_lines),
            findings=cards,
            orders=order_views,
            first_marks=orders.first_marks(order_views),
            order_count=len(drawings),
            sweep=sweeps.view_of(results.sweep, cards, limits) if results.sweep else None,
            kernels=profiles.views_of(results.profiles or (), limits),
            nodes=nodes.views_of(results.launches),
        )
    )
    return Markup(rendered)


def within(most_bytes: int, render: Callable[[Limits], str], limits: Limits) -> str:
    """Lowers the limits until the text fits, or until they are all 1."""
    while len((text := render(limits)).encode()) > most_bytes and max(limits) > 1:
        limits = limits.divided(3)
    return text
